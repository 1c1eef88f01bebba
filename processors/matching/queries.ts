// What people and procedures ask about stock. Every query but `findSimilarCopies` uses an index.
import type { ClientSession, Db } from 'mongodb';
import { chunked } from '../../src/collections.js';
import { IDS_PER_QUERY } from '../../src/mongo/store.js';
import { iso } from '../../src/time.js';
import type { Copy, Hold, Movement } from './records.js';
import type { Holding } from './rules/stock.js';
import { HAS_SN, HELD, QUARANTINED, stockReader } from './stock-reader.js';

export { recordVersionOf } from './rules/operations.js';

/** The known ones of these copies, by SN. */
export async function findCopies(db: Db, sns: string[]): Promise<Map<string, Copy>> {
  const copies = new Map<string, Copy>();
  for (const some of chunked(sns, IDS_PER_QUERY)) {
    for await (const copy of db.collection<Copy>('copies').find({ _id: { $in: some } })) copies.set(copy._id, copy);
  }
  return copies;
}

/** The copies that have one of these SNs, if case and leading zeros do not count. Each call reads every copy. */
export function findSimilarCopies(db: Db, sns: string[]): AsyncIterable<Pick<Copy, '_id' | 'isbn'>> {
  const collation = { locale: 'en', strength: 2, numericOrdering: true };
  return db.collection<Copy>('copies').find({ _id: { $in: sns } }, { collation, projection: { isbn: 1 } });
}

export function findMovements(db: Db, sns: string[]): Promise<Movement[]> {
  return db
    .collection<Movement>('movements')
    .find({ sn: { $in: sns } })
    .toArray();
}

/** For each of these copies that is held, shipped or quarantined, its place in a hold. */
export async function findHoldings(db: Db, sns: string[]): Promise<Map<string, Holding>> {
  const holds = await stockReader(db).findHolds(sns);
  return new Map(holds.flatMap((hold) => hold.copies.map((copy) => [copy.sn, { hold, copy }])));
}

/** The three places that keep a copy's story. A release moves part of it, so the session should be a snapshot. */
export async function findCopyHistory(db: Db, sn: string, session: ClientSession) {
  const copy = await db.collection<Copy>('copies').findOne({ _id: sn }, { session });
  if (!copy) return null;
  const projection = { requestId: 1, attempt: 1, copies: { $elemMatch: { sn } } };
  const hold = await db
    .collection<Hold>('holds')
    .findOne({ 'copies.sn': { $eq: sn, ...HAS_SN } }, { session, projection });
  const held = hold?.copies[0];
  const movements = await db.collection<Movement>('movements').find({ sn }, { session }).toArray();
  return { copy, holding: held ? { ...held, requestId: hold.requestId, attempt: hold.attempt } : null, movements };
}

/** The requests that hold copies of a book which have not left, oldest first. */
export async function findHoldersOf(db: Db, isbn: string) {
  const filter = { ...HELD, copies: { $elemMatch: { isbn, status: 'held' } } };
  const holds = db.collection<Hold>('holds').find(filter, { hint: 'live', sort: { startedAt: 1 } });
  return holds
    .map(({ requestId, startedAt, copies }) => ({
      requestId,
      since: iso(startedAt),
      sns: copies.filter((copy) => copy.isbn === isbn && copy.status === 'held').map(({ sn }) => sn),
    }))
    .toArray();
}

export interface QuarantinedCopy {
  sn: string;
  isbn: string;
  requestId: string;
  packageId: string | null;
  since: string;
}

/** The copies that a shipment should have had and did not: how many, and those that have waited longest. */
export async function findQuarantined(db: Db, limit: number): Promise<{ count: number; oldest: QuarantinedCopy[] }> {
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
      since: iso(leftAt ?? reservedAt),
    })),
  };
}
