// Brings the restored database and what was published after its backup into one order.
import { findCopies, findHoldings, logRowOf } from '../../../processors/matching/index.js';
import { hasShipped, RESTORED, wasUndone, type RequestState, type Told } from '../../../processors/requests/index.js';
import { chunked } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Condition, LogRow, OutboundEvent } from '../../../src/contract/types.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { OutboxEntry } from '../../../src/engine/ports.js';
import { Writer } from '../../../src/kafka/writer.js';
import type { Handover } from '../procedures/epoch.js';
import type { Site } from '../procedures/procedure.js';

const BATCH = 1_000;

/** A recovery takes requests through states again. Upstream must not hear of those for an attempt that it saw end. */
export function isBehind(event: OutboundEvent, told: Told | undefined): boolean {
  if (!told || event.version <= told.version) return false;
  const isFinal = ({ state }: { state: string }) =>
    hasShipped(state as RequestState) || wasUndone(state as RequestState);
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

  const writer = new Writer(gateway.kafka);
  try {
    // Readers take a row for a repeat unless it raises its partition's sequence, so the older ones go first.
    for await (const entry of site.db.collection<OutboxEntry>('outbox').find().sort({ _id: 1 })) {
      const rows = recordsOf(entry).filter(({ topic }) => topic === 'log');
      await writer.send(rows.map((row) => ({ ...row, topic: gateway.names.log })));
    }
    for (const batch of chunked(moved.values(), BATCH)) {
      const sns = batch.map(({ sn }) => sn);
      const [copies, holdings] = await Promise.all([findCopies(site.db, sns), findHoldings(site.db, sns)]);
      const records = batch.map(({ sn, isbn, warehouse, condition }) => {
        const copy = copies.get(sn);
        const { hold = null, copy: held } = holdings.get(sn) ?? {};
        const status = copy ? (copy.writtenOff ? 'written-off' : (held?.status ?? 'available')) : 'unknown';
        const logged = copy ?? { _id: sn, isbn, warehouse, condition: condition as Condition, supplier: null };
        const particulars = { packageId: held?.packageId, reason: RESTORED };
        const value = codec.encode(
          'log',
          logRowOf(++handover.counter, Date.now(), 'rolled-back', status, logged, hold, particulars),
        );
        return { topic: gateway.names.log, partition: partitionOf(isbn, layout.partitions), key: isbn, value };
      });
      await writer.send(records);
    }
  } finally {
    await writer.close();
  }
  return moved.size;
}
