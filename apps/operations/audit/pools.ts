// A pool against its pages and the holds in its backorder queue.
import type { Hold, Pool, PoolKey } from '../../../processors/matching/index.js';
import { groupBy } from '../../../src/collections.js';
import { difference, type Suspicion } from './findings.js';
import type { Examine } from './sweep.js';

/** A listing is a time of this many characters, the SN, and perhaps a line break and the supplier. */
export const LISTING_TIME_LENGTH = 9;

export const levelIdOf = ({ isbn, condition, warehouse }: PoolKey) => `${isbn}/${condition}/${warehouse}`;
export const poolIdOf = ({ isbn, condition, grade, warehouse }: PoolKey) =>
  `${isbn}/${condition}${grade ? `:${grade}` : ''}/${warehouse}`;
export const poolOfPage = (pageId: string) => pageId.slice(0, pageId.lastIndexOf('/'));
export const snOfListing = (listing: string) => listing.slice(LISTING_TIME_LENGTH).split('\n', 1)[0] ?? '';

interface PageOutline {
  _id: string;
  count: number;
  first: string;
}

export const examinePools: Examine = async (snapshot, ids) => {
  const pools = [...(await snapshot.byId<Pool>('pools', ids, { pages: 1, backorders: 1, isbn: 1 })).values()];
  const pageIds = pools.flatMap(({ _id, pages }) => pages.map(({ number }) => `${_id}/${number}`));
  const outline = { count: { $size: '$listings' }, first: { $first: '$listings' } };
  const stored = await snapshot.byId<PageOutline>('pages', pageIds, outline);
  const pagesOf = groupBy(stored.values(), (page) => poolOfPage(page._id));
  const holdIds = pools.flatMap(({ backorders }) => backorders.map(({ holdId }) => holdId));
  const holds = await snapshot.byId<Pick<Hold, '_id' | 'waitingFor'>>('holds', holdIds, { waitingFor: 1 });

  return pools.flatMap(({ _id: subject, isbn, pages, backorders }) => {
    const words = ({ _id, count, first }: PageOutline) => `${_id} (${count} from ${snOfListing(first ?? '')})`;
    const directory = pages.map((page) => words({ ...page, _id: `${subject}/${page.number}` }));
    const differs = difference('its directory', directory, 'MongoDB', (pagesOf.get(subject) ?? []).map(words));
    const suspicions: Suspicion[] = differs
      ? [{ kind: 'pool-pages', subject, detail: `Of its pages, ${differs}.` }]
      : [];
    for (const { holdId } of backorders) {
      if (holds.get(holdId)?.waitingFor.includes(isbn)) continue;
      suspicions.push({ kind: 'backorder-queue', subject, detail: `Its queue has ${holdId}, which does not wait.` });
    }
    return suspicions;
  });
};

/** Matching never reads a page that its pool's directory lacks. */
export const examinePages: Examine = async (snapshot, ids) => {
  const pageIds = [...(await snapshot.byId('pages', ids, { _id: 1 })).keys()];
  const pools = await snapshot.byId<Pick<Pool, '_id' | 'pages'>>('pools', pageIds.map(poolOfPage), { pages: 1 });
  const known = new Set([...pools.values()].flatMap(({ _id, pages }) => pages.map(({ number }) => `${_id}/${number}`)));
  return pageIds
    .filter((id) => !known.has(id))
    .map((id) => ({ kind: 'pool-pages', subject: poolOfPage(id), detail: `Its directory lacks page ${id}.` }));
};
