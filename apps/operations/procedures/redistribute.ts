// Shares the stored state out over another number of partitions. Each pass leaves alone what is right already.
import { attemptOfHold, holdIdOf, type Hold, type Pool, type Sweep } from '../../../processors/matching/records.js';
import { inBatches, range } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Timed } from '../../../src/engine/ports.js';
import type { Site } from './procedure.js';

const DOCUMENTS_PER_WRITE = 1_000;
const ATTEMPTS_PER_TRANSACTION = 100;

export async function redistribute(site: Site, partitions: number): Promise<void> {
  for (const name of ['requests', 'openPackages', 'packages']) {
    site.progress(`Moving ${name}`);
    const collection = site.db.collection<Timed>(name);
    for await (const batch of inBatches(collection.find({}, { projection: { _id: 1 } }), DOCUMENTS_PER_WRITE)) {
      await collection.bulkWrite(
        batch.map(({ _id }) => ({
          updateOne: { filter: { _id }, update: { $set: { partition: partitionOf(_id, partitions) } } },
        })),
      );
    }
  }
  site.progress('Moving holds');
  await moveHolds(site, partitions);
  site.progress('Moving pools');
  await movePools(site, partitions);
  await sweepLevelsNow(site, partitions);
}

/** Makes the workers publish every stock level when they start. */
export async function sweepLevelsNow({ db }: Site, partitions: number): Promise<void> {
  const dueAt = Date.now();
  await db.collection<Sweep>('sweeps').bulkWrite(
    range(partitions).map((partition) => ({
      replaceOne: { filter: { _id: String(partition) }, replacement: { partition, dueAt, after: '' }, upsert: true },
    })),
  );
}

async function movePools({ db }: Site, partitions: number): Promise<void> {
  const pools = db.collection<Pool>('pools');
  const found = pools.find({}, { projection: { isbn: 1, backorders: 1, takers: 1 } });
  for await (const batch of inBatches(found, DOCUMENTS_PER_WRITE)) {
    const updates = batch.map(({ _id, isbn, backorders, takers }) => {
      const partition = partitionOf(isbn, partitions);
      const moved = (holdId: string) => holdIdOf(attemptOfHold(holdId), partition);
      const $set = {
        partition,
        backorders: backorders.map((backorder) => ({ ...backorder, holdId: moved(backorder.holdId) })),
        takers: takers.map(moved),
      };
      return { updateOne: { filter: { _id }, update: { $set } } };
    });
    await pools.bulkWrite(updates);
  }
}

async function moveHolds({ client, db }: Site, partitions: number): Promise<void> {
  const holds = db.collection<Hold>('holds');
  // The grouping ends before the first attempt comes out, so it never meets a hold that is written below.
  const attempts = holds.aggregate<{ ids: string[] }>(
    [{ $group: { _id: ['$requestId', '$attempt'], ids: { $push: '$_id' } } }],
    { allowDiskUse: true, batchSize: ATTEMPTS_PER_TRANSACTION },
  );
  for await (const batch of inBatches(attempts, ATTEMPTS_PER_TRANSACTION)) {
    const filter = { _id: { $in: batch.flatMap(({ ids }) => ids) } };
    const anew = cutAnew(await holds.find(filter).toArray(), partitions);
    await client.withSession((session) =>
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
