import { chunked, required, sumOf } from '../../../src/collections.js';
import { isFrom, isSamePool, snOf } from '../records.js';
import type { Backorder, BookRecord, Claim, Listing, Page, Pool, PoolKey, Wish } from '../records.js';

/** So many pools can each keep two pages of copies in their book's document. */
const FULL_POOLS = 20;
/** It bounds a book's document. With so many, a `fill: all` line waits for its turn. */
export const CLAIMS_PER_BOOK = 10_000;

export function outlineOf({ _id: id, listings }: Page): Pool['pages'][number] {
  return { id, count: listings.length, first: listings[0] as Listing, last: listings.at(-1) as Listing };
}

export function emptyBook(isbn: string, partition: number): BookRecord {
  return { _id: isbn, partition, pools: [], lastPage: 0, backorders: [], claims: [] };
}

/** One ISBN's stock in its owner's memory. It is the consumption set that matching picks from. */
export class Book {
  readonly isbn: string;
  readonly partition: number;
  /** The ungraded first and then the worst, which keeps the better ones for those who ask. */
  readonly pools: Pool[];
  backorders: Backorder[];
  claims: Claim[];
  isBlocked: boolean;
  /** Only what the holds and the partition can tell again may be saved `later`. */
  save: 'no' | 'later' | 'now' = 'no';
  /** The pools whose levels are to be published. */
  changed: Pool[] = [];
  /** The others are to be published again. */
  isSwept = false;
  /** Zero for a book that has never had a page. */
  lastPage: number;

  constructor(
    record: BookRecord,
    public isStored: boolean,
    /** Best first. */
    private readonly grades: readonly string[],
  ) {
    this.isbn = record._id;
    this.partition = record.partition;
    this.pools = record.pools;
    this.backorders = record.backorders;
    this.claims = record.claims;
    this.isBlocked = record.isBlocked ?? false;
    this.lastPage = record.lastPage;
    for (const pool of this.pools) pool.available = countOf(pool);
    this.sortPools();
  }

  /** Roughly what it takes of the heap. */
  get bytes(): number {
    const ofPool = ({ free, pages }: Pool) => 300 + free.length * (40 + (free[0]?.length ?? 0)) + 250 * pages.length;
    return 500 + sumOf(this.pools, ofPool) + 400 * this.backorders.length + 200 * this.claims.length;
  }

  /** In order of preference. */
  poolsFor({ warehouses, avoid, condition, grades }: Omit<Wish, 'supplier'>): Pool[] {
    const found: Pool[] = [];
    for (const warehouse of this.isBlocked ? [] : warehouses) {
      if (avoid?.includes(warehouse)) continue;
      for (let rank = 0; rank < (grades.length || 1); rank++) {
        const grade = grades[rank];
        for (const pool of this.pools) {
          const suits = pool.warehouse === warehouse && (grade === undefined || pool.grade === grade);
          if (suits && pool.condition === condition) found.push(pool);
        }
      }
    }
    return found;
  }

  /** It is made if it is new. */
  pool(key: PoolKey): Pool {
    for (const pool of this.pools) if (isSamePool(pool, key)) return pool;
    const { warehouse, condition, grade = null } = key;
    const pool = { warehouse, condition, grade, free: [], pages: [], available: 0, held: 0 };
    this.pools.push(pool);
    this.sortPools();
    this.save = 'now';
    return pool;
  }

  add(key: PoolKey, listing: Listing): void {
    const pool = this.pool(key);
    const at = placeOf(pool.free, listing);
    if (pool.free[at] !== listing) pool.free.splice(at, 0, listing);
    this.recount(pool, 'now');
  }

  remove(key: PoolKey, listing: Listing): void {
    const pool = this.pool(key);
    const at = placeOf(pool.free, listing);
    if (pool.free[at] === listing) pool.free.splice(at, 1);
    this.recount(pool, 'now');
  }

  /** Takes up to so many of the oldest copies. Those to `avoid` go last. */
  take(pool: Pool, count: number, supplier: string | null, avoid: ReadonlySet<string>): Listing[] {
    let taken: Listing[];
    if (supplier === null && avoid.size === 0) taken = pool.free.splice(0, count);
    else {
      const [welcome, avoided]: [Listing[], Listing[]] = [[], []];
      for (const listing of pool.free) {
        if (welcome.length === count) break;
        if (supplier === null || isFrom(listing, supplier))
          (avoid.has(snOf(listing)) ? avoided : welcome).push(listing);
      }
      taken = welcome.concat(avoided).slice(0, count);
      for (const listing of taken) pool.free.splice(placeOf(pool.free, listing), 1);
    }
    if (taken.length > 0) this.recount(pool, 'later');
    return taken;
  }

  /** A held copy has left, was found missing, or was let go. */
  countOut(key: PoolKey): void {
    this.pool(key).held--;
    this.save = 'now';
  }

  /** Claims are shared with the commit under way, so one that grows is replaced. */
  claim(requestId: string, key: PoolKey, count: number): void {
    const { isbn, claims } = this;
    const { warehouse, condition, grade = null } = key;
    const at = claims.findLastIndex((it) => it.requestId !== requestId || isSamePool(it, key));
    const own = claims[at];
    if (own?.requestId === requestId) claims[at] = { ...own, count: own.count + count };
    else if (claims.length < 2 * CLAIMS_PER_BOOK) claims.push({ isbn, requestId, warehouse, condition, grade, count });
  }

  setClaims(claims: Claim[]): void {
    this.claims = claims;
    if (this.save === 'no') this.save = 'later';
  }

  /** Notes that a pool's level has changed. */
  recount(pool: Pool, save: 'later' | 'now'): void {
    pool.available = countOf(pool);
    if (!this.changed.includes(pool)) this.changed.push(pool);
    if (this.save !== 'now') this.save = save;
  }

  /** Drops the listed copies that a hold has. `statusOf` gives nothing for a free one. */
  catchUp(statusOf: (sn: string) => string | undefined): void {
    for (const pool of this.pools) {
      const free = pool.free.filter((listing) => !statusOf(snOf(listing)));
      if (free.length === pool.free.length) continue;
      pool.held += pool.free.filter((listing) => statusOf(snOf(listing)) === 'held').length;
      pool.free = free;
      this.recount(pool, 'later');
    }
  }

  /** The page must be deleted in this step. */
  open({ _id, listings }: Page): void {
    const isIt = ({ id }: { id: string }) => id === _id;
    const pool = required(
      this.pools.find(({ pages }) => pages.some(isIt)),
      'pool of a page',
    );
    pool.pages = pool.pages.filter((page) => !isIt(page));
    pool.free = pool.free.concat(listings).sort();
    this.save = 'now';
  }

  /** What to store, sharing nothing that will change. The more pools there are, the fewer copies each keeps. */
  toRecords(pageSize: number): { record: BookRecord; pages: Page[] } {
    const { isbn, partition, backorders, claims } = this;
    const pages: Page[] = [];
    const kept = Math.ceil(pageSize / Math.ceil(this.pools.length / FULL_POOLS));
    for (const pool of this.pools) {
      if (pool.free.length < 2 * kept) continue;
      for (const listings of chunked(pool.free.splice(kept + (pool.free.length % kept)), pageSize)) {
        const page = { _id: `${isbn}/${++this.lastPage}`, listings };
        pages.push(page);
        pool.pages.push(outlineOf(page));
      }
    }
    const pools = this.pools.map((pool) => ({ ...pool, free: [...pool.free], pages: [...pool.pages] }));
    const record: BookRecord = {
      _id: isbn,
      partition,
      pools,
      lastPage: this.lastPage,
      backorders,
      claims: [...claims],
    };
    if (this.isBlocked) record.isBlocked = true;
    return { record, pages };
  }

  private sortPools(): void {
    const { grades } = this;
    const worth = ({ grade }: Pool) =>
      grade === null ? -2 : grades.includes(grade) ? grades.length - grades.indexOf(grade) : -1;
    if (this.pools.length > 1) this.pools.sort((one, other) => worth(one) - worth(other));
  }
}

function countOf({ free, pages }: Pool): number {
  return free.length + sumOf(pages, ({ count }) => count);
}

/** The pages to open so that a pool lists its oldest `count` that suit. `yieldOf` says how many of those a page has. */
export function pagesToOpen(
  { free, pages }: Pool,
  count: number,
  supplier: string | null,
  yieldOf: (page: Pool['pages'][number]) => number,
): Pool['pages'] {
  const suitable = supplier === null ? free : free.filter((listing) => isFrom(listing, supplier));
  const youngest = suitable[count - 1];
  const older = pages.filter(({ first }) => youngest === undefined || first < youngest);
  const chosen: Pool['pages'] = [];
  for (const page of older.sort((one, other) => (one.first < other.first ? -1 : 1))) {
    if (placeOf(suitable, page.first) >= count) break;
    const more = yieldOf(page);
    if (more > 0) chosen.push(page);
    count -= more;
  }
  return chosen;
}

/** Where a listing is or belongs among sorted ones. */
export function placeOf(sorted: Listing[], listing: Listing): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as Listing) >= listing) high = middle;
    else low = middle + 1;
  }
  return low;
}
