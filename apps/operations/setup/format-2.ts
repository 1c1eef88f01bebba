// What an upgrade from formats 1 and 2 does beside the processors' own migrations.
import type { Db } from 'mongodb';
import { findCopies, findCopiesOf, type BookRecord, type Movement } from '../../../processors/matching/index.js';
import {
  fromStored,
  toStored,
  REQUEST_STATES,
  hasEnded,
  type Request,
  type StoredRequest,
} from '../../../processors/requests/index.js';
import { groupBy, inBatches, range, required } from '../../../src/collections.js';
import { groupName, PROCESSORS } from '../../../src/contract/topics.js';
import { firstCheckpoint } from '../../../src/engine/checkpoint.js';
import { EMPTIED } from '../../../src/engine/dead-letters.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { offsetsOfGroup } from '../../../src/kafka/admin.js';
import { endTransactions } from '../../../src/mongo/abandoned.js';
import { obstacle } from '../../../src/obstacles.js';
import { listWarehouses } from '../../../src/warehouses.js';
import { DOCUMENTS_PER_WRITE, type Migration } from '../../../src/mongo/storage.js';
import { readCheckpoints } from '../../../src/mongo/store.js';
import { namesOf, note, type Site } from '../procedures/procedure.js';

const checkpointsOf = ({ db }: Site) => db.collection<Checkpoint & { epoch?: number }>('checkpoints');

/** They had no changelog. Only the offsets and counters that workers reported to Kafka give a restore away. */
export async function refuseRolledBack(site: Site): Promise<void> {
  const { db, gateway, config, layout } = site;
  const checkpoints = await readCheckpoints(db);
  for (const name of PROCESSORS) {
    const groupId = groupName(config.namespace, name);
    const reported = await offsetsOfGroup(gateway.kafka, groupId, namesOf(site)[name], range(layout.partitions));
    for (const { partition, inbox, counter } of checkpoints.filter(({ processor }) => processor === name)) {
      const { offset = 0, metadata } = reported.get(partition) ?? {};
      if (offset <= inbox.offset && Number(metadata ?? 0) <= counter) continue;
      throw new ActionNeeded(
        'The database is older than Kafka says. Run `outbound recover` with the release that wrote it, and then upgrade.',
      );
    }
  }
}

/** Their workers take over and commit only where `epoch` matches, so one that was paused can do neither again. */
export async function shutOutWorkers(site: Site): Promise<void> {
  await endTransactions(site.db, {});
  const { _id, ...first } = firstCheckpoint('operators', 0, site.layout.epoch);
  const { layout, step, logged, publishedBelow } = first;
  const update = { $set: { layout, step, logged, publishedBelow }, $unset: { epoch: true } } as const;
  await checkpointsOf(site).updateMany({}, update);
  await checkpointsOf(site).updateOne({ _id }, { $setOnInsert: first }, { upsert: true });
}

/** The topic has records if the deployment was upgraded before, and taken back. */
export async function beginChangelog(site: Site): Promise<void> {
  await checkpointsOf(site).updateMany({}, { $set: { logged: await site.topic.begin() } });
  await note(site, { eventEpoch: site.layout.epoch });
}

const OPEN = { state: { $in: REQUEST_STATES.filter((state) => !hasEnded(state)) } };
const requests = (db: Db) => db.collection<StoredRequest>('requests');

/** They stored no claims, and asked the requests instead. */
export const noteClaims: Migration = {
  format: 3,
  description: 'look among the open requests for copies that they may yet give back',
  count: (db) => requests(db).countDocuments(OPEN),
  async *run(db) {
    let count = 0;
    for await (const request of requests(db).find(OPEN).map(fromStored)) {
      if (request.acquisition) await claimFor(db, request);
      count++;
    }
    yield count;
  },
};

/** By the holds, since matching's answer may still be on its way. */
async function claimFor(db: Db, { _id: requestId, lines, acquisition }: Request): Promise<void> {
  const own = new Set(lines.flatMap(({ sns }) => sns));
  const sought = new Set(acquisition?.lines.map(({ isbn }) => isbn));
  const held = await findCopiesOf(db, requestId);
  const sns = held.flatMap(({ sn, isbn, status }) => (status === 'held' && sought.has(isbn) && !own.has(sn) ? sn : []));
  const copies = (await findCopies(db, sns)).values();
  const pools = groupBy(copies, ({ isbn, warehouse, condition, grade }) =>
    [isbn, warehouse, condition, grade].join('\n'),
  );
  const additions = Array.from(pools.values(), (some) => {
    const { isbn, warehouse, condition, grade = null } = required(some[0], 'copy');
    const claim = { isbn, requestId, warehouse, condition, grade, count: some.length };
    return { updateOne: { filter: { _id: isbn }, update: { $push: { claims: claim } } } };
  });
  const removal = { filter: { _id: { $in: [...sought] } }, update: { $pull: { claims: { requestId } } } };
  await db.collection<BookRecord>('books').bulkWrite([{ updateMany: removal }, ...additions]);
}

const RESOLVED = { resolvedAt: { $ne: null }, $or: [{ key: { $ne: null } }, { value: { $ne: null } }] };

export const emptyDeadLetters: Migration = {
  format: 3,
  description: 'drop the bytes of the dead letters that were replayed or dismissed',
  count: (db) => db.collection('deadLetters').countDocuments(RESOLVED),
  async *run(db) {
    yield (await db.collection('deadLetters').updateMany(RESOLVED, { $set: EMPTIED })).modifiedCount;
  },
};

const UNTAGGED = {
  operationId: { $ne: null },
  reason: { $ne: null },
  endedHold: { $ne: null },
  tags: { $exists: false },
};
const movements = (db: Db) => db.collection<Movement>('movements');

export const tagRemarks: Migration = {
  format: 3,
  description: 'tie the reasons for returns to their requests, and drop those of erased ones',
  count: (db) => movements(db).countDocuments(UNTAGGED),
  async *run(db) {
    for await (const batch of inBatches(movements(db).find(UNTAGGED, { hint: '_id_' }), DOCUMENTS_PER_WRITE)) {
      const holderOf = ({ endedHold }: Movement) => endedHold?.requestId ?? '';
      const erased = await requests(db).distinct('_id', { _id: { $in: batch.map(holderOf) }, erasedAt: { $ne: null } });
      const updates = batch.map((it) => {
        const $set = erased.includes(holderOf(it)) ? { reason: null } : { tags: [holderOf(it)] };
        return { updateOne: { filter: { _id: it._id }, update: { $set } } };
      });
      yield (await movements(db).bulkWrite(updates)).modifiedCount;
    }
  },
};

const BACKORDERED = { state: 'backordered' } as const;

/** One that waited under another spelling, or in just one of its warehouses, asks again once its warehouses are known. */
export const reviewBackorders: Migration = {
  format: 3,
  description: 'have backorders look at all their warehouses',
  count: (db) => requests(db).countDocuments(BACKORDERED),
  async *run(db) {
    const stored = new Set((await listWarehouses(db)).map(({ name }) => name));
    for await (const request of requests(db).find(BACKORDERED).map(fromStored)) {
      const { split, warehouses } = request.terms;
      const names = warehouses.filter((name) => !stored.has(name) || (!split && warehouses.length > 1));
      const obstacles = names.map((name) => obstacle('warehouse', name));
      await requests(db).replaceOne({ _id: request._id }, toStored({ ...request, obstacles }));
      yield 1;
    }
  },
};
