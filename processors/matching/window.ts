import type { PoolKey } from './records.js';

/** What an owner remembers of a pool between steps. As the pool's only writer, it knows these to be exact. */
export interface PoolSummary extends PoolKey {
  partition: number;
  generation: number;
  /** The free copies in the head, which are the ones that Redis can offer. */
  inHead: number;
  available: number;
  backordered: number;
}

/** A pool for one step in which Redis offered all the copies that were asked for. MongoDB is not read for it. */
export class Window {
  private taken = 0;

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

  /** Null when candidates were left over: Redis no longer offers them, so the pool must be read again. */
  close(): PoolSummary | null {
    if (this.taken < this.candidates.length) return null;
    return { ...this.pool, inHead: this.pool.inHead - this.taken, available: this.available };
  }
}
