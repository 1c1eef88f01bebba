// Finds out which copies of a stored head have been taken.
import { chunked } from '../../src/collections.js';
import { latestTakers, snOf, type Pool } from './records.js';
import { unpacked, type PoolSummary } from './rules/cached-pool.js';
import { LoadedPool } from './rules/loaded-pool.js';
import type { Holder, StockReader } from './stock-reader.js';

/** What one look-up finds is let go before the next, which bounds memory after a takeover. */
const LISTINGS_PER_LOOK_UP = 20_000;

export interface StoredPool {
  pool: Pool;
  /** What the owner remembers of it. */
  summary: PoolSummary | undefined;
}

/** MongoDB fetches a hold for each taken copy that it is asked about, so it is asked only what the owner has forgotten. */
export async function loadedPoolsFor(
  stored: StoredPool[],
  stock: Pick<StockReader, 'findHolders'>,
): Promise<LoadedPool[]> {
  const loadedPools: LoadedPool[] = [];
  const unknown: Pool[] = [];
  for (const { pool, summary } of stored) {
    if (summary?.generation === pool.generation)
      loadedPools.push(new LoadedPool(pool, unpacked(summary.taken), summary.takers));
    else unknown.push(pool);
  }
  // A hold has copies of one partition, so fewer are fetched twice when the pools of a partition go together.
  unknown.sort((one, other) => one.partition - other.partition);
  for (const pools of chunked(unknown, LISTINGS_PER_LOOK_UP, (pool) => pool.head.length)) {
    const heads = pools.map((pool) => ({ pool, sns: pool.head.map(snOf) }));
    const listed = heads.flatMap(({ sns }) => sns);
    const holders = listed.length > 0 ? await stock.findHolders(listed) : new Map<string, Holder>();
    for (const { pool, sns } of heads) {
      const taken = sns.filter((sn) => holders.has(sn));
      // All the takers of all these heads would not fit into memory, and only a pool that falls short needs them.
      loadedPools.push(new LoadedPool(pool, taken, latestTakers(takersOf(taken, holders))));
    }
  }
  return loadedPools;
}

/** A pool is opened with its latest takers. When it falls short, any holder of its head may be the rival that matters. */
export async function recallTakers(loadedPools: LoadedPool[], stock: Pick<StockReader, 'findHolders'>): Promise<void> {
  const incomplete = loadedPools.filter(({ untraced }) => untraced.length > 0);
  for (const some of chunked(incomplete, LISTINGS_PER_LOOK_UP, ({ untraced }) => untraced.length)) {
    const holders = await stock.findHolders(some.flatMap(({ untraced }) => untraced));
    for (const loaded of some) loaded.completeTakers(takersOf(loaded.untraced, holders));
  }
}

function takersOf(sns: readonly string[], holders: Map<string, Holder>): string[] {
  const takers = new Set<string>();
  for (const sn of sns) {
    const holder = holders.get(sn);
    if (holder?.fill === 'all') takers.add(holder.holdId);
  }
  return [...takers];
}
