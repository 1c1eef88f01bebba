// What people and procedures ask about requests.
import type { Db } from 'mongodb';
import { chunked } from '../../src/collections.js';
import type { Goal } from '../../src/contract/goals.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import type { Command } from '../../src/input/command.js';
import { DOCUMENTS_PER_WRITE } from '../../src/mongo/storage.js';
import { iso } from '../../src/time.js';
import { upgrade } from './format-1.js';
import { OUTCOME_FIELDS, outcomeOf } from './outcome.js';
import { isAtRest, REQUEST_STATES, REST_FIELDS, unknownRequest, type Request } from './request.js';
import type { Told } from './rules/restoring.js';
import { viewOf, type RequestView } from './view.js';

const IDS_PER_QUERY = 5_000;

export const requests = (db: Db) => db.collection<Request>('requests');

async function* byIds<Field extends keyof Request>(db: Db, ids: string[], fields?: Field[]) {
  const projection = fields && Object.fromEntries(fields.map((field) => [field, 1]));
  for (const some of chunked(ids, IDS_PER_QUERY)) {
    yield* await requests(db)
      .find<Pick<Request, Field | '_id'>>({ _id: { $in: some } }, { projection })
      .toArray();
  }
}

export async function loadRequests(db: Db, ids: string[]): Promise<Map<string, Request>> {
  const found = new Map<string, Request>();
  for await (const stored of byIds(db, ids)) found.set(stored._id, upgrade(stored));
  return found;
}

export async function findRequest(db: Db, requestId: string): Promise<RequestView | null> {
  const stored = await requests(db).findOne({ _id: requestId });
  return stored && viewOf(upgrade(stored));
}

/** The attempt of each of these requests that is still matching. */
export async function findMatching(db: Db, ids: string[]): Promise<Map<string, number>> {
  const attempts = new Map<string, number>();
  for await (const { _id, state, attempt } of byIds(db, ids, ['state', 'attempt']))
    if (state === 'matching') attempts.set(_id, attempt);
  return attempts;
}

export async function stillMoving(db: Db, ids: string[]): Promise<string[]> {
  const moving = new Set(ids);
  for await (const request of byIds(db, ids, [...REST_FIELDS])) if (isAtRest(request)) moving.delete(request._id);
  return [...moving];
}

/** Those of the requests that have a handled command whose wait is not over. */
export async function stillAwaited(db: Db, ids: string[], commands: Map<string, Command[]>, until: Goal | null) {
  const hasCancel = ids.some((id) => commands.get(id)?.some(({ kind }) => kind === 'Cancel'));
  const awaited = new Set(ids);
  for await (const request of byIds(db, ids, [...OUTCOME_FIELDS, ...(hasCancel ? ['timeline' as const] : [])])) {
    if (commands.get(request._id)?.every((command) => outcomeOf(request, command, until).isOver))
      awaited.delete(request._id);
  }
  return [...awaited];
}

/** The requests that changed their state last. */
export async function latestRequests(db: Db, limit: number) {
  const found = await requests(db)
    .find({ state: { $in: REQUEST_STATES } }, { projection: { state: 1, since: 1, attempt: 1 }, hint: 'byState' })
    .sort({ since: -1 })
    .limit(limit)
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
      const { _id, version: _, ...blank } = unknownRequest(requestId, partition, Date.now());
      return { updateOne: { filter: { _id }, update: { $max: { version }, $setOnInsert: blank }, upsert: true } };
    });
    await requests(db).bulkWrite(updates);
  }
}
