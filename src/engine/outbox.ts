import avro from 'avsc';
import { chunked } from '../collections.js';
import { sizeOf } from '../contract/record-size.js';
import type { Checkpoint, OutboxEntry, OutgoingRecord } from './ports.js';

const ENTRY_BYTES = 1_000_000;
/** Below the inboxes' max.message.bytes. The input limits keep every record under it. */
const RECORD_BYTES = 8_000_000;

// Part of the stored format.
const RECORDS = avro.Type.forSchema({
  type: 'array',
  items: {
    type: 'record',
    name: 'OutgoingRecord',
    fields: [
      { name: 'topic', type: 'string' },
      { name: 'partition', type: 'int' },
      { name: 'key', type: 'string' },
      { name: 'value', type: 'bytes' },
    ],
  },
});

/** How the ids of a commit's entries start. */
export const outboxPrefixOf = ({ _id, version }: Checkpoint) => `${_id}/${String(version).padStart(15, '0')}`;

export function toOutboxEntries(checkpoint: Checkpoint, records: OutgoingRecord[], at: number): OutboxEntry[] {
  const prefix = outboxPrefixOf(checkpoint);
  return chunked(records, ENTRY_BYTES, sizeOf).map((chunk, index) => {
    let bound = 16;
    for (const record of chunk) bound += sizeOf(record);
    // Once committed, a record that Kafka refuses would block the outbox for good.
    if (bound > RECORD_BYTES) throw new Error(`Invariant broken: a record of ${bound} bytes for ${chunk[0]?.topic}`);
    const buffer = Buffer.allocUnsafe(bound);
    return {
      _id: `${prefix}/${String(index).padStart(4, '0')}`,
      at,
      records: buffer.subarray(0, RECORDS.encode(chunk, buffer)),
    };
  });
}

export function recordsOf(entry: OutboxEntry): OutgoingRecord[] {
  return RECORDS.fromBuffer(entry.records) as OutgoingRecord[];
}
