// Matching's collections, and how they are shared out over another number of partitions.
// Each pass leaves alone what is right already.
import type { Db } from 'mongodb';
import { inBatches, range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { BY_TAG, repartitionById, type Storage } from '../../src/mongo/storage.js';
import { gatherBooks, nameWarehouses } from './format-2.js';
import { holdIdOf, type Hold, type PartitionRecord } from './records.js';
import { HAS_SN, HELD, QUARANTINED } from './stock-reader.js';

const ATTEMPTS_PER_TRANSACTION = 100;

export const matchingStorage: Storage = {
  collections: {
    copies: [],
    holds: [
      // This is promise one. It is partial because two holds without copies would collide.
      { name: 'oneHolder', key: { 'copies.sn': 1 }, unique: true, partialFilterExpression: { 'copies.sn': HAS_SN } },
      { name: 'quarantine', key: { requestId: 1 }, partialFilterExpression: QUARANTINED },
      { name: 'live', key: { startedAt: 1 }, partialFilterExpression: HELD },
    ],
    books: [{ name: 'byPartition', key: { partition: 1, _id: 1 } }],
    pages: [],
    movements: [
      { name: 'bySn', key: { sn: 1, sequence: 1 } },
      { ...BY_TAG, sparse: true },
    ],
    operations: [],
    words: [],
    partitions: [],
    warehouses: [],
    blocks: [],
  },
  migrations: [gatherBooks, nameWarehouses],
  async repartition(db, partitions) {
    await moveHolds(db, partitions);
    await repartitionById('books')(db, partitions);
    await sweepLevelsNow(db, partitions);
  },
};

/** Makes the workers publish every stock level when they start. The unsaved books go to their partitions. */
export async function sweepLevelsNow(db: Db, partitions: number, { haveChanged = false } = {}): Promise<void> {
  const collection = db.collection<PartitionRecord>('partitions');
  const old = await collection.find().toArray();
  const hasNews = haveChanged || old.some((it) => it.hasNews);
  const updates = range(partitions).map((partition) => {
    const isHere = (isbn: string) => partitionOf(isbn, partitions) === partition;
    const unsaved = old.flatMap((it) => it.unsaved.filter(isHere));
    const claims = old.flatMap((it) => it.claims.filter(({ isbn }) => isHere(isbn)));
    const replacement = { unsaved, claims, sweepAt: Date.now(), after: '', hasNews };
    return { replaceOne: { filter: { _id: String(partition) }, replacement, upsert: true } };
  });
  await db.client.withSession((session) => session.withTransaction(() => collection.bulkWrite(updates, { session })));
}

async function moveHolds(db: Db, partitions: number): Promise<void> {
  const holds = db.collection<Hold>('holds');
  // The grouping ends before the first attempt comes out, so it never meets a hold that is written below.
  const attempts = holds.aggregate<{ ids: string[] }>(
    [{ $group: { _id: ['$requestId', '$attempt'], ids: { $push: '$_id' } } }],
    { allowDiskUse: true, batchSize: ATTEMPTS_PER_TRANSACTION },
  );
  for await (const batch of inBatches(attempts, ATTEMPTS_PER_TRANSACTION)) {
    const filter = { _id: { $in: batch.flatMap(({ ids }) => ids) } };
    const anew = cutAnew(await holds.find(filter, { sort: { _id: 1 } }).toArray(), partitions);
    await db.client.withSession((session) =>
      session.withTransaction(async () => {
        await holds.deleteMany(filter, { session });
        await holds.insertMany(anew, { session });
      }),
    );
  }
}

function cutAnew(holds: Hold[], partitions: number): Hold[] {
  const anew = new Map<string, Hold>();
  const holdFor = (old: Hold, isbn: string) => {
    const _id = holdIdOf(old, partitionOf(isbn, partitions));
    const hold = anew.get(_id) ?? { ...old, _id, copies: [], waitingFor: [] };
    anew.set(_id, hold);
    return hold;
  };
  for (const old of holds) {
    for (const copy of old.copies) holdFor(old, copy.isbn).copies.push(copy);
    for (const isbn of old.waitingFor) holdFor(old, isbn).waitingFor.push(isbn);
  }
  return [...anew.values()];
}
