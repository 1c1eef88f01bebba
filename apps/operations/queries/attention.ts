// Work that waits for a person. Every query here names its index.
import type { Document } from 'mongodb';
import type { Package } from '../../../processors/dispatch/package.js';
import type { Hold } from '../../../processors/matching/records.js';
import type { Request, RequestState } from '../../../processors/requests/request.js';
import { range, sumOf } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { HAS_TIMER } from '../../../src/mongo/indexes.js';
import { requestCollection } from './request-view.js';

/** How long a step that takes milliseconds may take before it counts as stuck. */
const PATIENCE_MS = 5 * 60_000;
/** How long the warehouse may take to ship an order. */
const SHIPPING_PATIENCE_MS = 3 * 86_400_000;
const QUARANTINED = { 'copies.status': 'quarantined' };

type Source = Pick<Deployment, 'db' | 'config' | 'layout'>;

export interface StuckRequest {
  requestId: string;
  state: RequestState;
  since: string;
  /** What it is waiting for. */
  cause: string;
  packageId: string | null;
}

const WAITS_FOR: Partial<Record<RequestState, string>> = {
  matching: 'matching has not answered',
  'pending-merge': 'packing has not sealed its package',
  packed: 'the platform has not taken the order',
  ordered: 'the platform has not shipped the order',
  cancelling: 'its copies or its order are not released yet',
};

function stuckQueries({ config, layout }: Source, now: number): { filter: Document; hint: string; sort: string }[] {
  const packingWindow = Math.max(...Array.from(config.businessTypes.values(), (type) => type.packingWindowMs));
  const longerThan = (state: RequestState, allowed: number) => ({
    filter: { state, since: { $lt: now - allowed } },
    hint: 'byState',
    sort: 'since',
  });
  const overdue = {
    partition: { $in: range(layout.partitions) },
    dueAt: { ...HAS_TIMER, $lt: now - PATIENCE_MS },
    state: { $in: ['reserved', 'backordered'] satisfies RequestState[] },
  };
  return [
    longerThan('matching', PATIENCE_MS),
    longerThan('pending-merge', packingWindow + PATIENCE_MS),
    longerThan('packed', PATIENCE_MS),
    longerThan('ordered', SHIPPING_PATIENCE_MS),
    longerThan('cancelling', PATIENCE_MS),
    { filter: overdue, hint: 'timers', sort: 'dueAt' },
  ];
}

/** The requests that should have moved on by now: how many, and those that have waited longest. */
export async function findStuck(source: Source, limit: number): Promise<{ count: number; oldest: StuckRequest[] }> {
  const requests = requestCollection(source.db);
  const projection = { state: 1, since: 1, 'parts.status': 1, 'parts.packageId': 1 };
  const found = await Promise.all(
    stuckQueries(source, Date.now()).map(async ({ filter, hint, sort }) => {
      const first = await requests.find(filter, { hint, limit, projection }).sort(sort).toArray();
      return { first, count: first.length < limit ? first.length : await requests.countDocuments(filter, { hint }) };
    }),
  );
  const oldest = found.flatMap(({ first }) => first).sort((one, other) => one.since - other.since);
  return {
    count: sumOf(found, ({ count }) => count),
    oldest: await Promise.all(oldest.slice(0, limit).map((request) => explainStuck(source, request))),
  };
}

async function explainStuck({ db }: Source, { _id, state, since, parts }: Request): Promise<StuckRequest> {
  const packageId = parts.find(({ status }) => status === 'packed' || status === 'ordered')?.packageId ?? null;
  const parcel =
    packageId === null
      ? null
      : await db.collection<Package>('packages').findOne({ _id: packageId }, { projection: { lastFailure: 1 } });
  const waitsFor = WAITS_FOR[state] ?? 'its deadline has passed, and it has not expired';
  const cause = parcel?.lastFailure ? `${waitsFor}; the last call failed: ${parcel.lastFailure}` : waitsFor;
  return { requestId: _id, state, since: new Date(since).toISOString(), cause, packageId };
}

export interface QuarantinedCopy {
  sn: string;
  isbn: string;
  requestId: string;
  packageId: string | null;
  since: string;
}

/** The copies that a shipment should have had and did not: how many, and those that have waited longest. */
export async function findQuarantined(
  { db }: Pick<Source, 'db'>,
  limit: number,
): Promise<{ count: number; oldest: QuarantinedCopy[] }> {
  type Row = Pick<Hold, 'requestId'> & { copies: Hold['copies'][number] };
  const pipeline = [
    { $match: QUARANTINED },
    { $project: { requestId: 1, copies: 1 } },
    { $unwind: '$copies' },
    { $match: QUARANTINED },
    { $facet: { total: [{ $count: 'count' }], rows: [{ $sort: { 'copies.leftAt': 1 } }, { $limit: limit }] } },
  ];
  const found = await db
    .collection('holds')
    .aggregate<{ total: { count: number }[]; rows: Row[] }>(pipeline, { hint: 'quarantine' })
    .next();
  return {
    count: found?.total[0]?.count ?? 0,
    oldest: (found?.rows ?? []).map(({ requestId, copies: { sn, isbn, packageId, leftAt, reservedAt } }) => ({
      sn,
      isbn,
      requestId,
      packageId: packageId ?? null,
      since: new Date(leftAt ?? reservedAt).toISOString(),
    })),
  };
}

export function countUnresolved({ db }: Pick<Source, 'db'>, collection: 'deadLetters' | 'flags'): Promise<number> {
  return db.collection(collection).countDocuments({ resolvedAt: null }, { hint: 'unresolved' });
}
