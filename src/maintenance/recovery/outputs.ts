// Brings the restored database and what was published after its backup into one order.
import type { Copy, Hold } from '../../../processors/matching/records.js';
import { unknownRequest, type Request } from '../../../processors/requests/request.js';
import { chunked } from '../../collections.js';
import { partitionOf } from '../../contract/partitioner.js';
import type { LogRow } from '../../contract/types.js';
import { Writer } from '../../kafka/writer.js';
import { MongoStore } from '../../mongo/store.js';
import { firstCheckpoint } from '../../runtime/checkpoint.js';
import type { Handover } from '../epoch.js';
import type { Site } from '../procedure.js';
import type { Told } from './evidence.js';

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

/** Logs, for each copy that moved after the backup, where the restored database has it. Returns how many there were. */
export async function rollBackLog(site: Site, { epoch, checkpoints }: Handover, since: number): Promise<number> {
  const { gateway, layout } = site;
  const counters = new Map(
    checkpoints.flatMap((it) => (it.processor === 'matching' ? [[it.partition, it.counter]] : [])),
  );
  const moved = new Map<string, Pick<LogRow, 'sn' | 'isbn' | 'warehouse' | 'condition'>>();
  for await (const { values } of await gateway.tail('log', { from: since, follow: false })) {
    for (const { sn, isbn, warehouse, condition, sequence } of values) {
      const isLater = sequence > (counters.get(partitionOf(isbn, layout.partitions)) ?? 0);
      if (isLater) moved.set(sn, { sn, isbn, warehouse, condition });
    }
  }

  // No step is ever given an epoch's first number, and all that follow are higher.
  const sequence = firstCheckpoint('matching', 0, epoch).counter;
  const codec = await gateway.registry.codecFor(['log'], gateway.names);
  const store = new MongoStore(site);
  const writer = new Writer(gateway.kafka);
  try {
    for (const batch of chunked(moved.values(), BATCH)) {
      const sns = batch.map(({ sn }) => sn);
      const copies = new Map((await store.find<Copy>('copies', sns)).map((copy) => [copy._id, copy]));
      const holds = await store.findHolds<Hold>(sns);
      const holdings = new Map(holds.flatMap((hold) => hold.copies.map((held) => [held.sn, { hold, held }])));
      const records = batch.map(({ sn, isbn, warehouse, condition }) => {
        const copy = copies.get(sn);
        const { hold, held } = holdings.get(sn) ?? {};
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
          reason: 'database-restored',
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
