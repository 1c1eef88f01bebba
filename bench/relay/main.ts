// The service with everything taken out but the trips through Kafka and one commit. It keeps no stock, checks nothing and makes
// its SNs up. It commits each request, with its SNs under a unique index and its log rows, and then publishes.
import { setTimeout as delay } from 'node:timers/promises';
import type { ClientSession } from 'mongodb';
import { range, required } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import type { CommandRecord } from '../../src/contract/types.js';
import { openDeployment } from '../../src/deployment.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer, type WrittenRecord } from '../../src/kafka/writer.js';
import { DURABLE } from '../../src/mongo/lease.js';
import { Bell } from '../../src/engine/clock.js';
import { eventFor, logRowFor, RELAYED } from './records.js';

/** One batch is encoded while MongoDB works on the other. */
const LANES = 2;
const REQUESTS_PER_BATCH = 250;
const LOG_INTERVAL_MS = 100;

const { client, db, gateway, topics, layout } = await openDeployment(loadConfig());
const codec = await gateway.registry.codecFor(['commands', 'events', 'log'], topics);
const requests = db.collection(RELAYED);
const outbox = db.collection<{ _id: string }>('outbox');
await requests.createIndex({ sns: 1 }, { unique: true });

const waiting: CommandRecord[] = [];
const unpublished: { _id: string; rows: WrittenRecord[] }[] = [];
const arrival = new Bell();
const serials = new Map<string, number>();

function nextSn(isbn: string): string {
  const serial = (serials.get(isbn) ?? 0) + 1;
  serials.set(isbn, serial);
  return `${isbn}-${serial}`;
}

function recordFor(topic: string, key: string, value: Buffer) {
  return { topic, partition: partitionOf(key, layout.partitions), key, value };
}

async function relay(batch: CommandRecord[], session: ClientSession, writer: Writer): Promise<void> {
  const at = Date.now();
  const rows: (WrittenRecord & { value: Buffer })[] = [];
  const events: WrittenRecord[] = [];
  const documents = batch.map(({ requestId, address, lines: asked }) => {
    const lines = required(asked, 'lines').map(({ isbn, quantity }) => {
      const sns = range(quantity).map(() => nextSn(isbn));
      for (const sn of sns)
        rows.push(recordFor(topics.log, isbn, codec.encode('log', logRowFor(requestId, sn, isbn, at))));
      return { isbn, quantity, sns, shortage: null, grades: [] };
    });
    events.push(recordFor(topics.events, requestId, codec.encode('events', eventFor(requestId, lines, at))));
    const [isbns, quantities] = [lines.map((line) => line.isbn), lines.map((line) => line.quantity)];
    return { _id: requestId, address, isbns, quantities, sns: lines.flatMap((line) => line.sns), at };
  });
  const entry = { _id: required(batch[0], 'request').requestId, records: Buffer.concat(rows.map((row) => row.value)) };

  session.startTransaction(DURABLE);
  await client.bulkWrite<Record<string, { _id: string }>>(
    [
      ...documents.map((document) => ({ name: 'insertOne', namespace: requests.namespace, document }) as const),
      { name: 'insertOne', namespace: outbox.namespace, document: entry },
    ],
    { session },
  );
  await session.commitTransaction();
  await writer.send(events);
  unpublished.push({ _id: entry._id, rows });
}

/** Apart from the lanes, since only the events are timed. */
async function keepLogging(): Promise<never> {
  const writer = new Writer(gateway.kafka);
  for (;;) {
    await delay(LOG_INTERVAL_MS);
    const entries = unpublished.splice(0);
    if (entries.length === 0) continue;
    await writer.send(entries.flatMap(({ rows }) => rows));
    await outbox.deleteMany({ _id: { $in: entries.map(({ _id }) => _id) } }, { writeConcern: { w: 1 } });
  }
}

async function keepRelaying(): Promise<never> {
  const [session, writer] = [client.startSession(), new Writer(gateway.kafka)];
  for (;;) await (waiting.length > 0 ? relay(waiting.splice(0, REQUESTS_PER_BATCH), session, writer) : arrival.wait());
}

async function keepReading(): Promise<never> {
  const cursors = range(layout.partitions).map((partition) => ({ partition, offset: 0, stamp: null }));
  const reader = new TopicReader(gateway.kafka, topics.commands, cursors);
  for (;;) {
    for (const { records } of await reader.read())
      for (const { value } of records) waiting.push(await codec.decode('commands', value));
    arrival.ring();
  }
}

process.on('disconnect', () => process.exit());
process.send?.('started');
await Promise.all([keepReading(), keepLogging(), ...range(LANES).map(keepRelaying)]);
