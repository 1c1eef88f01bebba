// Brings the restored database and what was published after its backup into one order.
import type { Copy, Hold } from '../../../processors/matching/records.js';
import {
  hasShipped,
  unknownRequest,
  wasUndone,
  type Request,
  type RequestState,
} from '../../../processors/requests/request.js';
import { chunked } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { LogRow, OutboundEvent } from '../../../src/contract/types.js';
import { Writer } from '../../../src/kafka/writer.js';
import { MongoStore } from '../../../src/mongo/store.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { OutboxEntry } from '../../../src/engine/ports.js';
import type { Handover } from '../procedures/epoch.js';
import type { Site } from '../procedures/procedure.js';
import type { Told } from './evidence.js';
import { RESTORED } from './rewrite.js';

const BATCH = 1_000;

/** The next event of each request then has a higher version than any that upstream has seen. */
export async function raiseVersions({ db, layout }: Site, told: Map<string, Told>): Promise<void> {
  for (const batch of chunked(told, BATCH)) {
    const updates = batch.map(([requestId, { version }]) => {
      const partition = partitionOf(requestId, layout.partitions);
      const { _id, version: _, ...blank } = unknownRequest(requestId, partition, Date.now());
      return { updateOne: { filter: { _id }, update: { $max: { version }, $setOnInsert: blank }, upsert: true } };
    });
    await db.collection<Request>('requests').bulkWrite(updates);
  }
}

/** A recovery takes requests through states again. Upstream must not hear of those for an attempt that it saw end. */
export function isBehind(event: OutboundEvent, told: Told | undefined): boolean {
  if (!told || event.version <= told.version) return false;
  const isFinal = ({ state }: Told) => hasShipped(state as RequestState) || wasUndone(state as RequestState);
  return event.attempt < told.attempt || (event.attempt === told.attempt && isFinal(told) && !isFinal(event));
}

/** Logs, for each copy that moved after the backup, where the restored database has it. Returns how many there were. */
export async function rollBackLog(site: Site, handover: Handover, since: number): Promise<number> {
  const { gateway, layout } = site;
  const counters = new Map(
    handover.checkpoints.flatMap((it) => (it.processor === 'matching' ? [[it.partition, it.counter]] : [])),
  );
  const moved = new Map<string, Pick<LogRow, 'sn' | 'isbn' | 'warehouse' | 'condition'>>();
  for await (const { values } of await gateway.tail('log', { from: since, follow: false })) {
    for (const { sn, isbn, warehouse, condition, sequence } of values) {
      const isLater = sequence > (counters.get(partitionOf(isbn, layout.partitions)) ?? 0);
      if (isLater) moved.set(sn, { sn, isbn, warehouse, condition });
    }
  }

  const codec = await gateway.registry.codecFor(['log'], gateway.names);
  const store = new MongoStore(site);
  const writer = new Writer(gateway.kafka);
  try {
    // Readers take a row for a repeat unless it raises its partition's sequence, so the older ones go first.
    for await (const entry of site.db.collection<OutboxEntry>('outbox').find().sort({ _id: 1 })) {
      const rows = recordsOf(entry).filter(({ topic }) => topic === 'log');
      await writer.send(rows.map((row) => ({ ...row, topic: gateway.names.log })));
    }
    for (const batch of chunked(moved.values(), BATCH)) {
      const sns = batch.map(({ sn }) => sn);
      const copies = new Map((await store.find<Copy>('copies', sns)).map((copy) => [copy._id, copy]));
      const holds = await store.findHolds<Hold>(sns);
      const holdings = new Map(holds.flatMap((hold) => hold.copies.map((held) => [held.sn, { hold, held }])));
      const records = batch.map(({ sn, isbn, warehouse, condition }) => {
        const copy = copies.get(sn);
        const { hold, held } = holdings.get(sn) ?? {};
        const sequence = ++handover.counter;
        const value = codec.encode('log', {
          logId: `${sn}/${sequence}`,
          sn,
          isbn,
          sequence,
          at: Date.now(),
          movement: 'rolled-back',
          status: copy ? (copy.writtenOff ? 'written-off' : (held?.status ?? 'available')) : 'unknown',
          warehouse: copy?.warehouse ?? warehouse,
          condition: copy?.condition ?? condition,
          supplier: copy?.supplier ?? null,
          requestId: hold?.requestId ?? null,
          attempt: hold?.attempt ?? null,
          businessType: hold?.businessType ?? null,
          source: hold?.source ?? null,
          packageId: held?.packageId ?? null,
          trackingNumber: null,
          operationId: null,
          reason: RESTORED,
        });
        return { topic: gateway.names.log, partition: partitionOf(isbn, layout.partitions), key: isbn, value };
      });
      await writer.send(records);
    }
  } finally {
    await writer.close();
  }
  return moved.size;
}
