import { chunked, required, sumOf } from '../../../src/collections.js';
import {
  backorderedIn,
  isFrom,
  latestTakers,
  pageIdOf,
  poolIdOf,
  REMEMBERED_TAKERS,
  snOf,
  supplierOf,
  type Backorder,
  type Listing,
  type Page,
  type Pool,
  type PoolKey,
} from '../records.js';
import { packed, packedSuppliers, type PoolSummary } from './cached-pool.js';

export const SMALLEST_HEAD = 32;
const LARGEST_HEAD = 2_048;
export const PAGE_SIZE = 512;

interface Segment {
  /** Null for the head. */
  number: number | null;
  first: Listing;
  count: number;
  /** Null while the page is not loaded. */
  listings: Listing[] | null;
  changed: boolean;
}

export interface PoolChanges {
  pool: Pool;
  pages: { id: string; page: Page | null; isNew: boolean }[];
}

export function emptyPool({ isbn, warehouse, condition, grade }: PoolKey, partition: number): Pool {
  return {
    _id: poolIdOf({ isbn, warehouse, condition, grade }),
    ...(grade && { grade }),
    isbn,
    warehouse,
    condition,
    partition,
    generation: 0,
    head: [],
    headSize: SMALLEST_HEAD,
    pages: [],
    lastPageNumber: 0,
    backorders: [],
    takers: [],
  };
}

/** A pool exactly as MongoDB has it, for the length of one step. Only the pages that the step needs are loaded. */
export class LoadedPool {
  backorders: Backorder[];
  grades: string[] | undefined;
  /** Oldest first. */
  takers: Set<string>;
  private readonly segments: [Segment, ...Segment[]];
  private rewrite = false;
  private readonly suppliers = new Map<string, string | null>();
  private readonly takenNow: string[] = [];
  private takenFromPages = false;
  private hasAllTakers: boolean;

  /** `takenBefore` are the copies of the head that are not free, and `takers` the latest of their `fill: all` holds. */
  constructor(
    readonly pool: Pool,
    private readonly takenBefore: readonly string[],
    takers: readonly string[],
  ) {
    const taken = new Set(takenBefore);
    const free = pool.head.filter((listing) => taken.size === 0 || !taken.has(snOf(listing)));
    this.segments = [
      { number: null, first: '', count: free.length, listings: free, changed: false },
      ...pool.pages.map((page) => ({ ...page, listings: null, changed: false })),
    ];
    this.backorders = pool.backorders;
    this.grades = pool.grades;
    this.takers = new Set(pool.takers.concat(takers));
    this.hasAllTakers = takenBefore.length <= REMEMBERED_TAKERS;
  }

  get available(): number {
    return sumOf(this.segments, (segment) => segment.count);
  }

  get backordered(): number {
    return backorderedIn({ warehouse: this.pool.warehouse, backorders: this.backorders });
  }

  /** Whether so many copies are there, and loaded. */
  canServe(count: number): boolean {
    let wanted = count;
    for (const segment of this.segments) {
      if (!segment.listings) return false;
      if ((wanted -= segment.count) <= 0) return true;
    }
    return false;
  }

  /** The pages to load before taking so many copies; with some to spare for the next head. */
  pagesForTaking(count: number): string[] {
    if (this.canServe(count)) return [];
    let wanted = count + this.nextHeadSize(count);
    return this.unloaded(this.segments.filter((segment) => (wanted -= segment.count) + segment.count > 0));
  }

  /** The page to load before adding or removing this listing. */
  pagesFor(listing: Listing): string[] {
    return this.unloaded([this.segmentFor(listing)]);
  }

  attach({ _id: pageId, listings }: Page): void {
    const segment = this.segments.find(({ number }) => number !== null && pageIdOf(this.pool._id, number) === pageId);
    required(segment, 'such page').listings = listings;
  }

  /** The oldest free SNs, or as many as there are, less those in `except`. */
  peek(count: number, supplier: string | null = null, except?: ReadonlySet<string>): string[] {
    const sns: string[] = [];
    for (const segment of this.segments) {
      if (sns.length === count) break;
      for (const listing of required(segment.listings, 'loaded page')) {
        if (sns.length === count) break;
        const sn = snOf(listing);
        if ((supplier !== null && !isFrom(listing, supplier)) || except?.has(sn)) continue;
        sns.push(sn);
        if (listing.includes('\n')) this.suppliers.set(sn, supplierOf(listing));
      }
    }
    return sns;
  }

  /** For an SN that `peek` returned. */
  supplierOf(sn: string): string | null {
    return this.suppliers.get(sn) ?? null;
  }

  /** Takes SNs as `peek` returned them. */
  take(sns: string[]): void {
    for (const sn of sns) this.takenNow.push(sn);
    let taken = 0;
    for (const segment of this.segments) {
      if (taken === sns.length) break;
      const listings = required(segment.listings, 'loaded page');
      // They come in the pool's order, so only the listings up to the last of them are looked at.
      const passed: Listing[] = [];
      let seen = 0;
      for (const listing of listings) {
        if (taken === sns.length) break;
        seen++;
        if (snOf(listing) === sns[taken]) taken++;
        else passed.push(listing);
      }
      if (passed.length === seen) continue;
      listings.splice(0, seen);
      if (passed.length > 0) segment.listings = passed.concat(listings);
      segment.count = passed.length + listings.length;
      if (segment.number !== null) this.rewrite = this.takenFromPages = segment.changed = true;
    }
  }

  addTaker(holdId: string): void {
    this.takers.add(holdId);
  }

  /** The taken copies of the head, for as long as `takers` may lack some of their holds. */
  get untraced(): readonly string[] {
    return this.hasAllTakers ? [] : this.takenBefore;
  }

  /** Takes the `fill: all` holds of the `untraced` copies. */
  completeTakers(holdIds: string[]): void {
    const forgotten = holdIds.filter((holdId) => !this.takers.has(holdId));
    this.takers = new Set([...this.pool.takers, ...forgotten, ...this.takers]);
    this.hasAllTakers = true;
  }

  add(listing: Listing): void {
    this.edit(listing, (listings, at) => listings.splice(at, 0, listing));
  }

  /** Also for a copy that leaves its hold without becoming free here, since the stored head may still list it. */
  remove(listing: Listing): void {
    this.edit(listing, (listings, at) => listings.splice(at, listings[at] === listing ? 1 : 0));
  }

  addGrade(grade: string): void {
    if (this.grades?.includes(grade)) return;
    this.grades = [...(this.grades ?? []), grade];
    this.rewrite = true;
  }

  setBackorders(backorders: Backorder[]): void {
    this.backorders = backorders;
    this.rewrite = true;
  }

  forgetTakers(isSettled: (holdId: string) => boolean): void {
    const settled = [...this.takers].filter(isSettled);
    for (const holdId of settled) this.takers.delete(holdId);
    this.rewrite ||= settled.length > 0;
  }

  /** Drops held copies from the stored head, so that the pool's next owner need not look up their holds. */
  tidy(): void {
    this.rewrite ||= this.takenBefore.length > 0;
  }

  /** Ends the step: what to remember, the free SNs of the head, and what to store unless the stored pool is still right. */
  close(): { summary: PoolSummary; offered: string[]; changes: PoolChanges | null } {
    const { available, backordered } = this;
    const changes = this.rewrite ? this.rebuild() : null;
    const { isbn, warehouse, condition, partition, generation, head } = changes?.pool ?? this.pool;
    // Which of several pools a line takes from is known only once they are read, so Redis cannot spare that.
    const isGraded = this.pool.grade ?? this.grades;
    const free = isGraded ? [] : changes ? head : (this.segments[0].listings ?? []);
    const offered = free.map(snOf);
    const suppliers = packedSuppliers(free);
    const [onOffer, takers] = [offered.length, latestTakers([...this.takers])];
    const taken = packed(changes ? [] : this.takenBefore.concat(this.takenNow));
    const summary = {
      isbn,
      warehouse,
      condition,
      partition,
      generation,
      onOffer,
      taken,
      available,
      backordered,
      takers,
      ...(suppliers && { suppliers }),
      ...(isGraded && { isGraded: true }),
    };
    return { summary, offered, changes };
  }

  private rebuild(): PoolChanges {
    const [first, ...rest] = this.segments;
    const headSize = this.takenFromPages ? this.nextHeadSize(this.takenNow.length) : this.pool.headSize;
    let head = first.listings ?? [];
    for (const segment of this.takenFromPages ? rest : []) {
      if (head.length >= headSize || !segment.listings) break;
      head = head.concat(segment.listings.splice(0, headSize - head.length));
      segment.changed = true;
    }
    // The slack keeps a run of releases from making a page each.
    if (head.length > 2 * headSize) {
      rest.unshift({ number: null, first: '', count: 0, listings: head.splice(headSize), changed: true });
    }

    const { _id: poolId, generation } = this.pool;
    let { lastPageNumber } = this.pool;
    const directory: Pool['pages'] = [];
    const pages: PoolChanges['pages'] = [];
    for (const { number, first, count, listings, changed } of rest) {
      if (number !== null && !changed) {
        directory.push({ number, first, count });
        continue;
      }
      const pieces = listings && listings.length > 2 * PAGE_SIZE ? chunked(listings, PAGE_SIZE) : [listings ?? []];
      pieces.forEach((piece, index) => {
        const kept = index === 0 ? number : null;
        const pageNumber = kept ?? ++lastPageNumber;
        const id = pageIdOf(poolId, pageNumber);
        if (piece[0] !== undefined) directory.push({ number: pageNumber, first: piece[0], count: piece.length });
        pages.push({ id, page: piece.length > 0 ? { _id: id, listings: piece } : null, isNew: kept === null });
      });
    }
    const takers = latestTakers([...this.takers]);
    const { backorders } = this;
    return {
      pool: {
        ...this.pool,
        generation: generation + 1,
        head,
        headSize,
        pages: directory,
        lastPageNumber,
        backorders,
        takers,
        ...(this.grades && { grades: this.grades }),
      },
      pages,
    };
  }

  private nextHeadSize(demand: number): number {
    return Math.min(Math.max(2 * this.pool.headSize, 4 * demand), LARGEST_HEAD);
  }

  private edit(listing: Listing, change: (listings: Listing[], at: number) => void): void {
    const segment = this.segmentFor(listing);
    const listings = required(segment.listings, 'loaded page');
    change(
      listings,
      firstIndex(listings, (other) => other >= listing),
    );
    segment.count = listings.length;
    this.rewrite = segment.changed = true;
  }

  private segmentFor(listing: Listing): Segment {
    return this.segments[firstIndex(this.segments, (segment) => segment.first > listing) - 1] ?? this.segments[0];
  }

  private unloaded(segments: Segment[]): string[] {
    return segments.flatMap(({ number, listings }) =>
      listings || number === null ? [] : pageIdOf(this.pool._id, number),
    );
  }
}

/** Binary search for the first item that has reached something, or the length when none has. */
function firstIndex<Item>(sorted: Item[], hasReached: (item: Item) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (hasReached(sorted[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}
