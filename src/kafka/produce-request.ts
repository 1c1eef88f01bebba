// Encodes Kafka's produce request in one buffer. kafkajs allocates several for each record,
// which made it the largest cost of a worker that logs a row for every copy.
import { crc32c } from '@node-rs/crc32';
import { groupBy, sumOf } from '../collections.js';
import { sizeOf } from '../contract/record-size.js';

export interface KeyAndValue {
  key: string | Buffer | null;
  value: Buffer | null;
}

/** The records of one request for one partition. */
export interface Batch {
  topic: string;
  partition: number;
  messages: KeyAndValue[];
}

const ALL_REPLICAS = -1;
const TIMEOUT_MS = 30_000;
const NONE = -1;
const MAGIC = 2;
const BATCH_OVERHEAD_BYTES = 80;

/** From version 3, of Kafka 0.11, to the last that kafkajs has. It is answered once every replica in sync has the batches. */
export function encodeProduceRequest(batches: Batch[], timestamp: number): Buffer {
  const bound = sumOf(batches, ({ topic, messages }) => topic.length + BATCH_OVERHEAD_BYTES + sumOf(messages, sizeOf));
  const bytes = Buffer.allocUnsafe(bound + BATCH_OVERHEAD_BYTES);
  const byTopic = groupBy(batches, (batch) => batch.topic);
  let at = bytes.writeInt16BE(NONE, 0); // transactional id
  at = bytes.writeInt16BE(ALL_REPLICAS, at);
  at = bytes.writeInt32BE(TIMEOUT_MS, at);
  at = bytes.writeInt32BE(byTopic.size, at);
  for (const [topic, ofTopic] of byTopic) {
    at = bytes.writeInt16BE(topic.length, at);
    at += bytes.write(topic, at, 'ascii');
    at = bytes.writeInt32BE(ofTopic.length, at);
    for (const { partition, messages } of ofTopic) {
      const sizeAt = bytes.writeInt32BE(partition, at);
      at = writeBatch(bytes, sizeAt + 4, messages, BigInt(timestamp));
      bytes.writeInt32BE(at - sizeAt - 4, sizeAt);
    }
  }
  return bytes.subarray(0, at);
}

/** Uncompressed, and from no producer in particular. Each of these writers returns the position after what it wrote. */
function writeBatch(bytes: Buffer, start: number, records: KeyAndValue[], timestamp: bigint): number {
  const lengthAt = bytes.writeBigInt64BE(0n, start); // base offset
  let at = bytes.writeInt32BE(0, lengthAt + 4); // leader epoch
  const checksumAt = bytes.writeInt8(MAGIC, at);
  at = bytes.writeInt16BE(0, checksumAt + 4); // attributes
  at = bytes.writeInt32BE(records.length - 1, at); // last offset delta
  at = bytes.writeBigInt64BE(timestamp, at); // first
  at = bytes.writeBigInt64BE(timestamp, at); // and latest
  at = bytes.writeBigInt64BE(BigInt(NONE), at); // producer id
  at = bytes.writeInt16BE(0, at); // producer epoch
  at = bytes.writeInt32BE(0, at); // base sequence
  at = bytes.writeInt32BE(records.length, at);
  records.forEach((record, index) => (at = writeRecord(bytes, at, record, index)));
  bytes.writeInt32BE(at - lengthAt - 4, lengthAt);
  bytes.writeUInt32BE(crc32c(bytes.subarray(checksumAt + 4, at)), checksumAt);
  return at;
}

function writeRecord(bytes: Buffer, start: number, { key, value }: KeyAndValue, offsetDelta: number): number {
  const keyLength = key === null ? NONE : Buffer.byteLength(key);
  const valueLength = value?.length ?? NONE;
  const fields = varintSize(offsetDelta) + varintSize(keyLength) + varintSize(valueLength);
  let at = writeVarint(bytes, start, 3 + fields + Math.max(keyLength, 0) + Math.max(valueLength, 0));
  bytes[at++] = 0; // attributes
  bytes[at++] = 0; // timestamp delta
  at = writeVarint(bytes, writeVarint(bytes, at, offsetDelta), keyLength);
  if (key !== null) at += typeof key === 'string' ? bytes.write(key, at) : key.copy(bytes, at);
  at = writeVarint(bytes, at, valueLength);
  if (value) bytes.set(value, at);
  at += Math.max(valueLength, 0);
  bytes[at++] = 0; // headers
  return at;
}

const zigzag = (number: number) => (number << 1) ^ (number >> 31);

function varintSize(number: number): number {
  return Math.ceil((32 - Math.clz32(zigzag(number) | 1)) / 7);
}

function writeVarint(bytes: Buffer, start: number, number: number): number {
  let at = start;
  let rest = zigzag(number);
  for (; rest > 0x7f; rest >>>= 7) bytes[at++] = (rest & 0x7f) | 0x80;
  bytes[at++] = rest;
  return at;
}
