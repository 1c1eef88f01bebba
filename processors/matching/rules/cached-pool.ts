import { latestTakers, snOf, supplierOf, type Listing, type PoolKey } from '../records.js';

/** Each SN after a line break, which no SN has. As a string apiece they take four times the memory. */
export type PackedSns = string;

export const packed = (sns: readonly string[], after: PackedSns = ''): PackedSns => [after, ...sns].join('\n');
export const unpacked = (sns: PackedSns): string[] => sns.split('\n').slice(1);

/** A tab, an SN, a line break and a supplier, for each listing that has one. Neither can hold those characters. */
export function packedSuppliers(listings: Listing[]): string {
  return listings
    .map((listing) => (listing.includes('\n') ? `\t${snOf(listing)}\n${supplierOf(listing)}` : ''))
    .join('');
}

/** What an owner remembers of a pool between steps. As the pool's only writer, it knows these to be exact. */
export interface PoolSummary extends PoolKey {
  partition: number;
  generation: number;
  /** How many copies Redis should have on offer: all the free ones of the head, or none. */
  onOffer: number;
  /** The copies that the stored head still lists, though they were taken. */
  taken: PackedSns;
  available: number;
  backordered: number;
  /** The latest `fill: all` holds to take from it. */
  takers: readonly string[];
  /** Of the copies on offer, for their log rows. */
  suppliers?: string;
  /** It has a grade, or pools with grades beside it. */
  isGraded?: boolean;
}

/** A pool for one step in which Redis offered all the copies that were asked for. MongoDB is not read for it. */
export class CachedPool {
  readonly grades = undefined;
  private used = 0;
  private readonly takers: string[] = [];

  constructor(
    readonly pool: PoolSummary,
    private readonly candidates: string[],
  ) {}

  get available(): number {
    return this.pool.available - this.used;
  }

  get backordered(): number {
    return this.pool.backordered;
  }

  peek(count: number): string[] {
    return this.candidates.slice(this.used, this.used + count);
  }

  supplierOf(sn: string): string | null {
    const { suppliers } = this.pool;
    const at = suppliers?.indexOf(`\t${sn}\n`) ?? -1;
    if (!suppliers || at < 0) return null;
    const end = suppliers.indexOf('\t', at + 1);
    return suppliers.slice(at + sn.length + 2, end < 0 ? undefined : end);
  }

  take(sns: string[]): void {
    this.used += sns.length;
  }

  addTaker(holdId: string): void {
    this.takers.push(holdId);
  }

  close(): PoolSummary {
    const { pool, available, candidates, used } = this;
    // Redis no longer offers candidates that were left over, so the pool must be read and offered afresh.
    const onOffer = used < candidates.length ? 0 : pool.onOffer - used;
    const taken = packed(candidates.slice(0, used), pool.taken);
    return { ...pool, onOffer, taken, available, takers: latestTakers(pool.takers.concat(this.takers)) };
  }
}
