// What people and procedures ask about requests.
import type { Db, Filter } from 'mongodb';
import { chunked } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { DOCUMENTS_PER_WRITE } from '../../src/mongo/storage.js';
import { iso } from '../../src/time.js';
import { isAtRest, isRestingState, REQUEST_STATES, unknownRequest, type Request } from './request.js';
import type { Told } from './rules/restoring.js';
import { fromStored, toStored, type StoredRequest } from './stored.js';
import { viewOf, type RequestView } from './view.js';

const IDS_PER_QUERY = 5_000;

export const requests = (db: Db) => db.collection<StoredRequest>('requests');

async function* byIds(db: Db, ids: string[], filter: Filter<StoredRequest> = {}) {
  for (const some of chunked(ids, IDS_PER_QUERY))
    yield* await requests(db)
      .find({ _id: { $in: some }, ...filter }, { hint: '_id_' })
      .map(fromStored)
      .toArray();
}

export async function loadRequests(db: Db, ids: string[]): Promise<Map<string, Request>> {
  const found = new Map<string, Request>();
  for await (const request of byIds(db, ids)) found.set(request._id, request);
  return found;
}

export async function findRequest(db: Db, requestId: string): Promise<RequestView | null> {
  const stored = await requests(db).findOne({ _id: requestId });
  return stored && viewOf(fromStored(stored));
}

export async function stillMoving(db: Db, ids: string[]): Promise<string[]> {
  const moving = new Set(ids);
  const mayRest = { state: { $in: REQUEST_STATES.filter(isRestingState) } };
  for await (const request of byIds(db, ids, mayRest)) if (isAtRest(request)) moving.delete(request._id);
  return [...moving];
}

/** The requests that changed their state last. */
export async function latestRequests(db: Db, limit: number) {
  const found = await requests(db)
    .find({ state: { $in: REQUEST_STATES } }, { hint: 'byState' })
    .sort({ since: -1 })
    .limit(limit)
    .map(fromStored)
    .toArray();
  return found.map(({ _id, state, attempt, since }) => ({ requestId: _id, state, attempt, since: iso(since) }));
}

/** When a request last changed its state. */
export async function lastChange(db: Db): Promise<number | null> {
  const options = { sort: { since: -1 }, projection: { since: 1 } } as const;
  return (await requests(db).findOne({ state: { $ne: 'unknown' } }, options))?.since ?? null;
}

/** The ids of the requests that wait for the end of a recovery. It reads them all. */
export function inRecovery(db: Db): Promise<string[]> {
  return requests(db)
    .find({ recovery: { $type: 'string' } }, { projection: { _id: 1 } })
    .map(({ _id }) => _id)
    .toArray();
}

/** The next event of each request then has a higher version than any that upstream has seen. */
export async function raiseVersions(db: Db, partitions: number, told: Map<string, Told>): Promise<void> {
  for (const batch of chunked(told, DOCUMENTS_PER_WRITE)) {
    const updates = batch.map(([requestId, { version }]) => {
      const partition = partitionOf(requestId, partitions);
      const { _id, version: _, ...blank } = toStored(unknownRequest(requestId, partition, Date.now()));
      return { updateOne: { filter: { _id }, update: { $max: { version }, $setOnInsert: blank }, upsert: true } };
    });
    await requests(db).bulkWrite(updates);
  }
}
