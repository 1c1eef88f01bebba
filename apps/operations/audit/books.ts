// A book against its pages, and against the holds and requests that it names.
import type { BookRecord, Hold, PartitionRecord, PoolKey } from '../../../processors/matching/index.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import { requestsById, type Snapshot } from './context.js';
import { difference, type Suspicion } from './findings.js';
import type { Examine } from './sweep.js';

/** A listing is a time of this many characters, the SN, and perhaps a line break and the supplier. */
export const LISTING_TIME_LENGTH = 9;

type Place = PoolKey & { isbn: string };

export const levelIdOf = ({ isbn, condition, warehouse }: Place) => `${isbn}/${condition}/${warehouse}`;
export const poolIdOf = ({ isbn, condition, grade, warehouse }: Place) =>
  `${isbn}/${condition}${grade ? `:${grade}` : ''}/${warehouse}`;
/** Of the id of a level, a pool or a page. */
export const isbnIn = (id: string) => id.slice(0, id.indexOf('/'));
export const snOfListing = (listing: string) => listing.slice(LISTING_TIME_LENGTH).split('\n', 1)[0] ?? '';

const partitionsIn = (snapshot: Snapshot) => snapshot.aggregate<PartitionRecord>('partitions', []);

/** The books whose documents may list copies that were reserved in the last moment. */
export async function unsavedBooks(snapshot: Snapshot): Promise<Set<string>> {
  return new Set((await partitionsIn(snapshot)).flatMap(({ unsaved }) => unsaved));
}

export const examineBooks: Examine = async (snapshot, ids) => {
  const books = [...(await snapshot.byId<BookRecord>('books', ids)).values()];
  return [
    ...(await judgePages(snapshot, books)),
    ...(await judgeQueues(snapshot, books)),
    ...(await judgeClaims(snapshot, books)),
  ];
};

type Outline = BookRecord['pools'][number]['pages'][number];

async function judgePages(snapshot: Snapshot, books: BookRecord[]): Promise<Suspicion[]> {
  const pageIds = books.flatMap(({ pools }) => pools.flatMap(({ pages }) => pages.map(({ id }) => id)));
  const outline = {
    id: '$_id',
    count: { $size: '$listings' },
    first: { $first: '$listings' },
    last: { $last: '$listings' },
  };
  const stored = await snapshot.byId<Outline & { _id: string }>('pages', pageIds, outline);
  const words = ({ id, count, first = '', last = '' }: Outline) =>
    `${id} (${count}, ${snOfListing(first)} to ${snOfListing(last)})`;
  return books.flatMap(({ _id: isbn, pools }) =>
    pools.flatMap((pool): Suspicion[] => {
      const { pages, free, available } = pool;
      const subject = poolIdOf({ ...pool, isbn });
      const found = pages.flatMap(({ id }) => stored.get(id) ?? []);
      const differs = difference('its directory', pages.map(words), 'MongoDB', found.map(words));
      if (differs) return [{ kind: 'pool-pages', subject, detail: `Of its pages, ${differs}.` }];
      const listed = free.length + sumOf(pages, ({ count }) => count);
      const detail = `It lists ${listed} copies, and counts ${available}.`;
      return listed === available ? [] : [{ kind: 'pool-count', subject, detail }];
    }),
  );
}

async function judgeQueues(snapshot: Snapshot, books: BookRecord[]): Promise<Suspicion[]> {
  const entries = books.flatMap(({ _id: isbn, partition, backorders }) =>
    backorders.map(({ requestId, attempt }) => ({ isbn, holdId: `${requestId}/${attempt}/${partition}` })),
  );
  const holdIds = entries.map(({ holdId }) => holdId);
  const holds = await snapshot.byId<Pick<Hold, '_id' | 'waitingFor'>>('holds', holdIds, { waitingFor: 1 });
  return entries
    .filter(({ isbn, holdId }) => !holds.get(holdId)?.waitingFor.includes(isbn))
    .map(({ isbn, holdId }) => ({
      kind: 'backorder-queue',
      subject: isbn,
      detail: `Its queue has ${holdId}, which does not wait.`,
    }));
}

/** A claim that nobody withdraws would keep other requests waiting for good. */
async function judgeClaims(snapshot: Snapshot, books: BookRecord[]): Promise<Suspicion[]> {
  const partitions = await partitionsIn(snapshot);
  const unsaved = new Set(partitions.flatMap((partition) => partition.unsaved));
  const newer = groupBy(
    partitions.flatMap((partition) => partition.claims),
    ({ isbn }) => isbn,
  );
  const claims = books.flatMap((book) => (unsaved.has(book._id) ? (newer.get(book._id) ?? []) : book.claims));
  const requests = await requestsById(
    snapshot,
    claims.map(({ requestId }) => requestId),
  );
  return claims
    .filter(({ requestId, isbn }) => !requests.get(requestId)?.acquisition?.lines.some((line) => line.isbn === isbn))
    .map(({ requestId, isbn }) => {
      const detail = `It has a claim of ${requestId}, which is not asking for it.`;
      return { kind: 'orphan-claim', subject: isbn, detail, mayBeInFlight: true };
    });
}

/** Matching never reads a page that its book lacks. */
export const examinePages: Examine = async (snapshot, ids) => {
  const pageIds = [...(await snapshot.byId('pages', ids, { _id: 1 })).keys()];
  const books = await snapshot.byId<BookRecord>('books', pageIds.map(isbnIn), { 'pools.pages.id': 1 });
  const known = new Set(
    [...books.values()].flatMap(({ pools }) => pools.flatMap(({ pages }) => pages.map(({ id }) => id))),
  );
  return pageIds
    .filter((id) => !known.has(id))
    .map((id) => ({ kind: 'pool-pages', subject: isbnIn(id), detail: `Its directory lacks page ${id}.` }));
};
