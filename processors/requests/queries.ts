// What people and procedures ask about requests.
import type { Db, Filter } from 'mongodb';
import { chunked } from '../../src/collections.js';
import { untilLogged } from '../../src/mongo/logged.js';
import { iso } from '../../src/time.js';
import { isAtRest, isRestingState, REQUEST_STATES, type Request } from './request.js';
import { fromStored, type StoredRequest } from './stored.js';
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
  await untilLogged(db, [requestId]);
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
