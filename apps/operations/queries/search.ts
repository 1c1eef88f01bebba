// One text, looked up as everything that it could name. Every look-up uses an index.
import type { Db } from 'mongodb';
import { snOf, type Hold, type Pool } from '../../../processors/matching/records.js';
import { REQUEST_STATES } from '../../../processors/requests/request.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import { BadInput } from '../../../src/input/bad-input.js';
import { parseIsbn } from '../../../src/input/isbn.js';
import { holdsOf } from '../../../src/mongo/store.js';
import { findPackage, type PackageView } from './package-view.js';
import { findRequest, iso, requestCollection } from './request-view.js';
import { traceCopy } from './trace.js';

const NEXT_SNS_SHOWN = 8;

/** A text can name several things at once, such as request 1001 and copy 1001. No result has an address. */
export async function search(db: Db, text: string) {
  const id = text.trim();
  const [request, copy, book, parcel] = await Promise.all([
    findRequest(db, id),
    traceCopy(db, id),
    findBook(db, id),
    findPackage(db, id),
  ]);
  return { request, copy, book, package: parcel && summarise(parcel) };
}

/** The requests that changed their state last. */
export async function latestRequests(db: Db, limit: number) {
  const found = await requestCollection(db)
    .find({ state: { $in: REQUEST_STATES } }, { projection: { state: 1, since: 1, attempt: 1 }, hint: 'byState' })
    .sort({ since: -1 })
    .limit(limit)
    .toArray();
  return found.map(({ _id, state, attempt, since }) => ({ requestId: _id, state, attempt, since: iso(since) }));
}

async function findBook(db: Db, text: string) {
  let isbn: string;
  try {
    isbn = parseIsbn(text);
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
  // "0" is the character after "/".
  const pools = await db
    .collection<Pool>('pools')
    .find({ _id: { $gt: `${isbn}/`, $lt: `${isbn}0` } })
    .toArray();
  return { isbn, pools: await Promise.all(pools.map((pool) => describePool(db, pool))) };
}

async function describePool(db: Db, { warehouse, condition, head, pages, backorders }: Pool) {
  const listed = head.map(snOf);
  const holds = await db
    .collection<Hold>('holds')
    .find(holdsOf(listed), { projection: { 'copies.sn': 1 } })
    .toArray();
  const held = new Set(holds.flatMap(({ copies }) => copies.map(({ sn }) => sn)));
  const free = listed.filter((sn) => !held.has(sn));
  return {
    warehouse,
    condition,
    available: free.length + sumOf(pages, ({ count }) => count),
    backordered: sumOf(backorders, ({ missing }) => missing),
    nextSns: free.slice(0, NEXT_SNS_SHOWN),
  };
}

function summarise({ parts, shipments, ...facts }: PackageView) {
  return {
    ...facts,
    trackingNumbers: shipments.flatMap(({ trackingNumber }) => trackingNumber ?? []),
    requests: Array.from(
      groupBy(parts, (part) => part.requestId),
      ([requestId, own]) => ({ requestId, sns: own.flatMap(({ copies }) => copies.flatMap(({ sns }) => sns)) }),
    ),
  };
}
