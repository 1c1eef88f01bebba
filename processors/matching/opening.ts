// Finds out which copies of a stored head have been taken.
import { chunked } from '../../src/collections.js';
import type { Holder, StateReader } from '../../src/runtime/ports.js';
import { latestTakers, snOf, type Pool } from './records.js';
import { Shelf } from './shelf.js';
import type { PoolSummary } from './window.js';

/** What one look-up finds is let go before the next, which bounds memory after a takeover. */
const LISTINGS_PER_LOOK_UP = 20_000;

export interface StoredPool {
  pool: Pool;
  /** What the owner remembers of it. */
  summary: PoolSummary | undefined;
}

/** MongoDB fetches a hold for each taken copy that it is asked about, so it is asked only what the owner has forgotten. */
export async function shelvesFor(stored: StoredPool[], state: StateReader): Promise<Shelf[]> {
  const shelves: Shelf[] = [];
  const unknown: Pool[] = [];
  for (const { pool, summary } of stored) {
    if (summary?.generation === pool.generation) shelves.push(new Shelf(pool, summary.taken, summary.takers));
    else unknown.push(pool);
  }
  // A hold has copies of one partition, so fewer are fetched twice when the pools of a partition go together.
  unknown.sort((one, other) => one.partition - other.partition);
  for (const pools of chunked(unknown, LISTINGS_PER_LOOK_UP, (pool) => pool.head.length)) {
    const listed = pools.flatMap((pool) => pool.head.map(snOf));
    const holders = listed.length > 0 ? await state.findHolders(listed) : new Map<string, Holder>();
    for (const pool of pools) shelves.push(shelfOf(pool, holders));
  }
  return shelves;
}

function shelfOf(pool: Pool, holders: Map<string, Holder>): Shelf {
  const taken: string[] = [];
  const takers = new Set<string>();
  for (const sn of pool.head.map(snOf)) {
    const holder = holders.get(sn);
    if (holder) taken.push(sn);
    if (holder?.fill === 'all') takers.add(holder.holdId);
  }
  return new Shelf(pool, taken, latestTakers([...takers]));
}
