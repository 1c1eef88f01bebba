// The keys of each request, in a collection that no step writes. It can be built again from the requests at any time.
import { MongoBulkWriteError, type Db, type IndexDescription } from 'mongodb';
import { chunked, inBatches } from '../../src/collections.js';
import { conditionsOf, NEWEST_FIRST, newestFirst, termsOf, type Place, type RequestFilter } from './listing.js';
import { loadRequests, requests } from './queries.js';
import { fits, keyFor, keysOf, type SearchTerms } from './search-keys.js';
import { fromStored } from './stored.js';
import { summaryOf, type RequestSummary } from './view.js';

const BATCH = 200;
/** After so many that do not fit the other filters, the caller gets a short page and a cursor. */
const MOST_EXAMINED = 10_000;
const DUPLICATE_KEY = 11000;

interface Entry extends Place {
  keys: string[];
  /** A cursor names an entry, so a caller who is tied to a source must meet no other's. */
  source: string | null;
  /** Rises with the request's version, also when a recovery takes that back. */
  rank: number;
}

export const BY_KEY = { name: 'byKey', key: { keys: 1, startedAt: 1, _id: 1, source: 1 } } satisfies IndexDescription;

const entries = (db: Db) => db.collection<Entry>('searchKeys');

export function idsAfter(db: Db, id: string): Promise<string[]> {
  const options = { projection: { _id: 1 }, sort: { _id: 1 }, limit: 5 * BATCH } as const;
  return requests(db)
    .find({ _id: { $gt: id } }, options)
    .map(({ _id }) => _id)
    .toArray();
}

/** An entry that is newer stays as it is. */
export async function indexRequests(db: Db, ids: string[], epoch: number, signal: AbortSignal): Promise<void> {
  for (const some of chunked([...new Set(ids)], BATCH)) {
    const writes = Array.from((await loadRequests(db, some)).values(), (request) => {
      const { _id, startedAt, version } = request;
      const replacement = {
        keys: keysOf(request),
        source: request.terms.source,
        startedAt,
        rank: epoch * 2 ** 32 + version,
      };
      return { replaceOne: { filter: { _id, rank: { $lte: replacement.rank } }, replacement, upsert: true } };
    });
    signal.throwIfAborted();
    try {
      if (writes.length > 0) await entries(db).bulkWrite(writes, { ordered: false });
    } catch (error) {
      const codes = error instanceof MongoBulkWriteError ? [error.writeErrors].flat().map(({ code }) => code) : [];
      if (codes.length === 0 || codes.some((code) => code !== DUPLICATE_KEY)) throw error;
    }
    signal.throwIfAborted();
  }
}

/** As `pageOfRequests`, among those that fit the terms. */
export async function searchRequests(
  db: Db,
  terms: SearchTerms,
  filter: RequestFilter,
  limit: number,
  after: Place | null = null,
) {
  const { since = -Infinity, until = Infinity, source } = filter;
  const found = entries(db).find<Place>(
    {
      keys: keyFor(terms) ?? '',
      ...(source !== undefined && { source }),
      startedAt: { $gte: since, $lte: Math.min(until, after?.startedAt ?? Infinity) },
    },
    { hint: BY_KEY.name, sort: NEWEST_FIRST, projection: { startedAt: 1 } },
  );
  const page: RequestSummary[] = [];
  let [examined, last] = [0, after];
  for await (const batch of inBatches(found, Math.min(BATCH, 2 * limit + 10))) {
    const places = batch.filter((place) => !after || newestFirst(after, place) < 0);
    const query = { $and: [{ _id: { $in: places.map(({ _id }) => _id) } }, termsOf(filter), ...conditionsOf(filter)] };
    const candidates = await requests(db).find(query, { hint: '_id_' }).map(fromStored).toArray();
    const byId = new Map(candidates.map((request) => [request._id, request]));
    for (const place of places) {
      const request = byId.get(place._id);
      const isHit = request && fits(request, terms);
      if ((isHit && page.length === limit) || examined++ === MOST_EXAMINED) return { requests: page, next: last };
      if (isHit) page.push(summaryOf(request));
      last = place;
    }
  }
  return { requests: page, next: null };
}
