// Pages of requests, newest first, at a cost that does not depend on how many there are.
import { MaxKey, MinKey, type ClientSession, type Db, type Document, type IndexDescription, type Sort } from 'mongodb';
import { requests } from './queries.js';
import { REQUEST_STATES, type Request, type RequestState } from './request.js';
import { fromStored } from './stored.js';
import { BY_PAUSE } from './stuck.js';
import { summaryOf, type RequestSummary } from './view.js';

export interface RequestFilter {
  /** Without them, all but `unknown`. */
  states?: RequestState[];
  paused?: boolean;
  source?: string;
  businessType?: string;
  /** Any of those that it may draw on. */
  warehouse?: string;
  /** Bounds on the start of its present attempt. `until` is exclusive. */
  since?: number;
  until?: number;
  /** Bounds on when it entered its state. */
  enteredSince?: number;
  enteredUntil?: number;
  /** For the key that has an index. */
  metadata?: { key: string; value: string };
  /** Only among these. */
  ids?: string[];
}

/** Where a request stands in the list. */
export type Place = Pick<Request, 'startedAt' | '_id'>;

const ORDER = { startedAt: 1, _id: 1 } as const;
export const NEWEST_FIRST = { startedAt: -1, _id: -1 } as const;
const TERMS = ['terms.source', 'terms.businessType', 'terms.warehouse', 'terms.among'] as const;
const IS_PAUSED = BY_PAUSE.partialFilterExpression;
const FEW_ENOUGH_TO_SORT = 2_000;
const KNOWN_STATES = REQUEST_STATES.filter((state) => state !== 'unknown');

/**
 * One index serves every combination of state, source, business type, warehouse and time: it has a run for each
 * combination in use, and a page merges the heads of the runs that fit. Those that are paused, in one package, or
 * changed lately are few enough to sort.
 */
export function listIndexes(searchKey: string | null): IndexDescription[] {
  const byMetadata = {
    name: 'byMetadata',
    key: { 'terms.metadata.key': 1, 'terms.metadata.value': 1, ...ORDER },
    partialFilterExpression: { 'terms.metadata.key': searchKey },
  };
  return [
    { name: 'byTerms', key: { ...termsKey(() => 1), state: 1, ...ORDER } },
    ...(searchKey === null ? [] : [byMetadata]),
  ];
}

const termsKey = <Value>(valueOf: (field: string) => Value) =>
  Object.fromEntries(TERMS.map((field) => [field, valueOf(field)]));

export function canSearchMetadata(db: Db, key: string): Promise<boolean> {
  const isIt = ({ partialFilterExpression: filter }: IndexDescription) => filter?.['terms.metadata.key'] === key;
  return requests(db)
    .indexes()
    .then((indexes) => indexes.some(isIt));
}

/** `next` is the place to go on after, or null on the last page. */
export function pageOfRequests(db: Db, filter: RequestFilter, limit: number, after: Place | null = null) {
  // A request that changes its state moves to another run. In a snapshot it is in exactly one.
  return db.client.withSession({ snapshot: true }, async (session) => {
    const places: Place[] = [];
    for await (const { hint, run } of runsFor(db, filter, session)) {
      for (const { stretch, sort } of stretchesAfter(after)) {
        const options = { session, hint, sort, limit: limit + 1, projection: ORDER };
        const query = { $and: [run, stretch, ...conditionsOf(filter)] };
        places.push(...(await requests(db).find<Place>(query, options).toArray()));
      }
    }
    const page = places.sort(newestFirst).slice(0, limit);
    const summaries = new Map<string, RequestSummary>();
    for await (const stored of requests(db).find({ _id: { $in: page.map(({ _id }) => _id) } }, { session }))
      summaries.set(stored._id, summaryOf(fromStored(stored)));
    return {
      requests: page.flatMap(({ _id }) => summaries.get(_id) ?? []),
      next: places.length > limit ? (page.at(-1) ?? null) : null,
    };
  });
}

/** MongoDB orders text by its UTF-8 bytes. */
export function newestFirst(one: Place, other: Place): number {
  return other.startedAt - one.startedAt || Buffer.compare(Buffer.from(other._id), Buffer.from(one._id));
}

function stretchesAfter(place: Place | null): { stretch: Document; sort: Sort }[] {
  if (!place) return [{ stretch: {}, sort: NEWEST_FIRST }];
  const { startedAt, _id } = place;
  return [
    // MongoDB sorts in memory if the order names a field that is fixed.
    { stretch: { startedAt, _id: { $lt: _id } }, sort: { _id: -1 } },
    { stretch: { startedAt: { $lt: startedAt } }, sort: NEWEST_FIRST },
  ];
}

/** All but those on the terms, which choose the runs. */
export function conditionsOf(filter: RequestFilter) {
  const { states = KNOWN_STATES, paused, since, until, enteredSince, enteredUntil, metadata, ids } = filter;
  return [
    { state: { $in: states } },
    paused !== undefined && (paused ? IS_PAUSED : { paused: null }),
    since !== undefined && { startedAt: { $gte: since } },
    until !== undefined && { startedAt: { $lt: until } },
    enteredSince !== undefined && { since: { $gte: enteredSince } },
    // An attempt starts before it enters any state, which bounds the walk through the index.
    enteredUntil !== undefined && { since: { $lt: enteredUntil }, startedAt: { $lt: enteredUntil } },
    metadata && { 'terms.metadata.key': metadata.key, 'terms.metadata': { $elemMatch: metadata } },
    ids && { _id: { $in: ids } },
  ].filter((condition) => !!condition) as Document[];
}

export const termsOf = ({ source, businessType, warehouse }: RequestFilter): Document => ({
  ...(source !== undefined && { 'terms.source': source }),
  ...(businessType !== undefined && { 'terms.businessType': businessType }),
  ...(warehouse !== undefined && { $or: [{ 'terms.warehouse': warehouse }, { 'terms.warehouses': warehouse }] }),
});

async function narrowIndexFor(db: Db, filter: RequestFilter): Promise<string | null> {
  const { ids, metadata, paused, states = KNOWN_STATES, enteredSince, enteredUntil = Infinity } = filter;
  if (ids ?? metadata) return ids ? '_id_' : 'byMetadata';
  if (paused || enteredSince === undefined) return paused ? BY_PAUSE.name : null;
  const entered = { state: { $in: states }, since: { $gte: enteredSince, $lt: enteredUntil } };
  const count = await requests(db).countDocuments(entered, { hint: 'byState', limit: FEW_ENOUGH_TO_SORT });
  return count < FEW_ENOUGH_TO_SORT ? 'byState' : null;
}

async function* runsFor(db: Db, filter: RequestFilter, session: ClientSession) {
  const { source, businessType, warehouse } = filter;
  const narrow = await narrowIndexFor(db, filter);
  if (narrow) {
    yield { hint: narrow, run: termsOf(filter) };
    return;
  }
  const fits = (wanted: string | undefined, ...actual: unknown[]) => wanted === undefined || actual.includes(wanted);
  const keyAt = (terms: (field: string) => unknown, rest: MinKey | MaxKey) => ({
    ...termsKey(terms),
    state: rest,
    startedAt: rest,
    _id: rest,
  });
  let min = keyAt((field) => (field === 'terms.source' ? source : undefined) ?? new MinKey(), new MinKey());
  for (;;) {
    const key = await requests(db).findOne<Record<string, string | null>>(
      {},
      { session, hint: 'byTerms', min, returnKey: true },
    );
    if (!key || !fits(source, key['terms.source'])) return;
    const warehouses = key['terms.among']?.split('\n') ?? [key['terms.warehouse']];
    if (fits(businessType, key['terms.businessType']) && fits(warehouse, ...warehouses))
      yield { hint: 'byTerms', run: termsKey((field) => key[field]) };
    min = keyAt((field) => key[field], new MaxKey());
  }
}
