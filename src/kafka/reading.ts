import { TopicReader } from './reader.js';
import type { Gateway } from './gateway.js';
import type { Cursor, IncomingRecord } from '../engine/ports.js';

/** The records of one partition, from a cursor to its present end. Rejects with ActionNeeded when some are gone. */
export async function* recordsFrom(gateway: Gateway, topic: string, cursor: Cursor): AsyncGenerator<IncomingRecord> {
  const end = (await gateway.offsets(topic, 'end')).get(cursor.partition) ?? 0;
  if (end === 0 && cursor.offset === 0) return;
  const reader = new TopicReader(gateway.kafka, topic, [cursor]);
  try {
    // The first read compares the cursor with the topic, so it is made even when there is nothing new.
    let { offset } = cursor;
    do {
      for (const { records, next } of await reader.read()) {
        yield* records.filter((record) => record.offset < end);
        offset = next.offset;
      }
    } while (offset < end);
  } finally {
    await reader.close();
  }
}
