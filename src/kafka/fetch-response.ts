// Decodes the answer to a fetch. kafkajs overflows the stack on a batch of some 130,000 records, finds its codecs in a
// table that it shares with the host of our client, and takes any record whose key is four zero bytes for a marker.
import type { IncomingRecord } from '../engine/ports.js';
import { decompress } from './compression.js';
import { Decoder, type Answers } from './kafkajs.js';

const MAGIC = 2;
const CODEC = 0x07;
const APPEND_TIME = 0x08;
const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;
/** The first offset and the length. */
const BATCH_PREFIX_BYTES = 12;

/** Confluent's serializers can put here what they otherwise put before the value: a zero and an id, or a one and a GUID. */
const SCHEMA_HEADER = Buffer.from('__value_schema_id');
const SCHEMA_HEADER_BYTES = [5, 17];
const TRACE_HEADER = Buffer.from('traceparent');
const OPENING_BRACE = 0x7b;

export interface RecordBatch {
  /** The offset after its last record, which compaction may have removed. */
  end: number;
  records: IncomingRecord[];
  /** False for a transaction's marker, and for the records of an aborted one. */
  isCommitted: boolean;
}

export interface FetchedPartition {
  partition: number;
  errorCode: number;
  /** Decodes them. */
  batches(): Promise<RecordBatch[]>;
}

interface Abort {
  producerId: bigint;
  firstOffset: number;
}

/** For versions 4 to 11, and a fetch without a session. */
export function partitionsFetched({ version, bytes }: Answers['Fetch']): FetchedPartition[] {
  const input = new Decoder(bytes);
  input.forward(version >= 7 ? 10 : 4); // throttle time; the session's error code and id
  const readPartition = (): FetchedPartition => {
    const [partition, errorCode] = [input.readInt32(), input.readInt16()];
    input.forward(version >= 5 ? 24 : 16); // high watermark and last stable offset; first offset
    const aborts = input.readArray(() => ({ producerId: input.readInt64(), firstOffset: Number(input.readInt64()) }));
    if (version >= 11) input.forward(4); // preferred replica
    const records = input.readBytes() ?? Buffer.alloc(0);
    return { partition, errorCode, batches: () => readBatches(new Decoder(records), aborts) };
  };
  return input.readArray(() => (input.readString(), input.readArray(readPartition))).flat();
}

async function readBatches(input: Decoder, aborts: Abort[]): Promise<RecordBatch[]> {
  const ahead = aborts.toSorted((one, other) => other.firstOffset - one.firstOffset);
  const aborting = new Set<bigint>();
  const batches: RecordBatch[] = [];
  while (input.canReadBytes(BATCH_PREFIX_BYTES)) {
    const [firstOffset, length] = [Number(input.readInt64()), input.readInt32()];
    // The broker cuts the last batch off at the size that was asked for.
    if (!input.canReadBytes(length)) break;
    const { end, records, attributes, producerId } = await readBatch(
      new Decoder(input.readBytes(length)!),
      firstOffset,
    );
    for (let next; (next = ahead.at(-1)) && next.firstOffset < end; ahead.pop()) aborting.add(next.producerId);
    if (attributes & CONTROL) aborting.delete(producerId);
    const isCommitted = !(attributes & CONTROL) && !(attributes & TRANSACTIONAL && aborting.has(producerId));
    batches.push({ end, records, isCommitted });
  }
  return batches;
}

async function readBatch(batch: Decoder, firstOffset: number) {
  batch.forward(4); // leader epoch
  if (batch.readInt8() !== MAGIC) throw new Error(`Record ${firstOffset} has a format from before Kafka 0.11.`);
  batch.forward(4); // checksum
  const [attributes, end] = [batch.readInt16(), firstOffset + batch.readInt32() + 1];
  const [firstTime, lastTime, producerId] = [Number(batch.readInt64()), Number(batch.readInt64()), batch.readInt64()];
  batch.forward(6); // producer epoch and sequence
  const length = batch.readInt32();
  const input =
    attributes & CODEC && length > 0 ? new Decoder(await decompress(attributes & CODEC, batch.readAll())) : batch;
  const records = Array.from({ length }, (): IncomingRecord => {
    input.readVarInt(); // length
    input.forward(1); // attributes
    const createdAt = firstTime + input.readVarLong().toNumber();
    const [offset, key] = [firstOffset + input.readVarInt(), input.readVarIntBytes()];
    return { offset, timestamp: attributes & APPEND_TIME ? lastTime : createdAt, key, ...readValue(input) };
  });
  return { end, records, attributes, producerId };
}

/** A schema that a header names is put before the value, where a dead letter keeps it too. JSON needs none. */
function readValue(input: Decoder): Pick<IncomingRecord, 'value' | 'traceparent'> {
  const value = input.readVarIntBytes();
  let schema: Buffer | null = null;
  let traceparent: string | undefined;
  for (let headers = input.readVarInt(); headers > 0; headers--) {
    const [name, content] = [input.readVarIntBytes(), input.readVarIntBytes()];
    if (name?.equals(SCHEMA_HEADER)) schema = content;
    if (name?.equals(TRACE_HEADER)) traceparent = content?.toString();
  }
  const isNamed =
    schema && value && value[0] !== OPENING_BRACE && schema.length === SCHEMA_HEADER_BYTES[schema[0] ?? -1];
  return { value: isNamed ? Buffer.concat([schema!, value]) : value, ...(traceparent && { traceparent }) };
}
