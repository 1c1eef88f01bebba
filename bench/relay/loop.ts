// What the relay and PostgreSQL behind Kafka share: read commands in batches, commit each batch, and publish its outbox.
import { setTimeout as delay } from 'node:timers/promises';
import { range, required } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import type { CommandRecord } from '../../src/contract/types.js';
import type { Deployment } from '../../src/deployment.js';
import { Bell } from '../../src/engine/clock.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer, type WrittenRecord } from '../../src/kafka/writer.js';
import { eventFor, logRowFor, type Reserved } from './records.js';

/** One batch is encoded while the database works on the other. */
const LANES = 2;
const REQUESTS_PER_BATCH = 250;
const LOG_INTERVAL_MS = 100;

/** Gives the outbox entry that must be committed with these requests. */
export type ToOutbox = (reserved: Reserved[]) => { _id: string; records: Buffer };

export interface Database {
  /** Gives a function that commits one batch at a time. */
  openLane(): Promise<(batch: CommandRecord[], toOutbox: ToOutbox) => Promise<void>>;
  clearOutbox(ids: string[]): Promise<unknown>;
}

export async function serve({ gateway, topics, layout }: Deployment, database: Database): Promise<void> {
  const codec = await gateway.registry.codecFor(['commands', 'events', 'log'], topics);
  const waiting: CommandRecord[] = [];
  const unpublished: { _id: string; rows: WrittenRecord[] }[] = [];
  const arrival = new Bell();
  const recordFor = (topic: string, key: string, value: Buffer) => ({
    topic,
    partition: partitionOf(key, layout.partitions),
    key,
    value,
  });

  async function keepCommitting(): Promise<never> {
    const [commit, writer] = [await database.openLane(), new Writer(gateway.kafka)];
    for (;;) {
      while (waiting.length === 0) await arrival.wait();
      const batch = waiting.splice(0, REQUESTS_PER_BATCH);
      const _id = required(batch[0], 'request').requestId;
      const [events, rows]: [ReturnType<typeof recordFor>[], ReturnType<typeof recordFor>[]] = [[], []];
      await commit(batch, (reserved) => {
        const at = Date.now();
        for (const request of reserved) {
          const { requestId, lines } = request;
          events.push(recordFor(topics.events, requestId, codec.encode('events', eventFor(request, at))));
          for (const { isbn, sns, origins } of lines) {
            let index = 0;
            for (const sn of sns) {
              const row = logRowFor(requestId, sn, isbn, at, origins?.[index++]);
              rows.push(recordFor(topics.log, isbn, codec.encode('log', row)));
            }
          }
        }
        return { _id, records: Buffer.concat([...events, ...rows].map(({ value }) => value)) };
      });
      await writer.send(events);
      unpublished.push({ _id, rows });
    }
  }

  /** Apart from the lanes, since only the events are timed. */
  async function keepLogging(): Promise<never> {
    const writer = new Writer(gateway.kafka);
    for (;;) {
      await delay(LOG_INTERVAL_MS);
      const entries = unpublished.splice(0);
      if (entries.length === 0) continue;
      await writer.send(entries.flatMap(({ rows }) => rows));
      await database.clearOutbox(entries.map(({ _id }) => _id));
    }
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
  await Promise.all([keepReading(), keepLogging(), ...range(LANES).map(keepCommitting)]);
}
