import { latestTakers, type PoolKey } from './records.js';

/** What an owner remembers of a pool between steps. As the pool's only writer, it knows these to be exact. */
export interface PoolSummary extends PoolKey {
  partition: number;
  generation: number;
  /** The free copies in the head, which are the ones that Redis can offer. */
  inHead: number;
  /** The copies that the stored head still lists, though they were taken. */
  held: number;
  available: number;
  backordered: number;
  /** The latest `fill: all` holds to take from it. */
  takers: readonly string[];
}

/** A pool for one step in which Redis offered all the copies that were asked for. MongoDB is not read for it. */
export class Window {
  private taken = 0;
  private readonly takers: string[] = [];

  constructor(
    readonly pool: PoolSummary,
    private readonly candidates: string[],
  ) {}

  get available(): number {
    return this.pool.available - this.taken;
  }

  get backordered(): number {
    return this.pool.backordered;
  }

  peek(count: number): string[] {
    return this.candidates.slice(this.taken, this.taken + count);
  }

  take(sns: string[]): void {
    this.taken += sns.length;
  }

  addTaker(holdId: string): void {
    this.takers.push(holdId);
  }

  /** Null when candidates were left over: Redis no longer offers them, so the pool must be read again. */
  close(): PoolSummary | null {
    if (this.taken < this.candidates.length) return null;
    const { pool, taken, available } = this;
    const takers = latestTakers(pool.takers.concat(this.takers));
    return { ...pool, inHead: pool.inHead - taken, held: pool.held + taken, available, takers };
  }
}
