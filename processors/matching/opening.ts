// Finds out which copies of a stored head are still free.
import { chunked } from '../../src/collections.js';
import type { Holder, StateReader } from '../../src/runtime/ports.js';
import { latestTakers, snOf, type Listing, type Pool } from './records.js';
import { Shelf } from './shelf.js';
import type { PoolSummary } from './window.js';

/** The holds that one look-up finds are let go before the next is read, which bounds memory after a takeover. */
const LISTINGS_PER_LOOK_UP = 20_000;

export interface StoredPool {
  pool: Pool;
  /** What the owner remembers of it. */
  summary: PoolSummary | undefined;
}

export async function shelvesFor(stored: StoredPool[], state: StateReader): Promise<Shelf[]> {
  const shelves: Shelf[] = [];
  const unknown: Pool[] = [];
  const guesses: Guess[] = [];
  for (const { pool, summary } of stored) {
    if (summary?.generation !== pool.generation) unknown.push(pool);
    else if (summary.held === 0) shelves.push(new Shelf(pool, [...pool.head], summary.takers));
    else guesses.push({ pool, free: pool.head.slice(summary.held), takers: summary.takers });
  }
  const [checked, read] = await Promise.all([checkGuesses(guesses, state), readHeads(unknown, state)]);
  return shelves.concat(checked, read);
}

interface Guess {
  pool: Pool;
  free: Listing[];
  takers: readonly string[];
}

/**
 * Asking about a held copy fetches its hold, while asking about a free one only misses in an index.
 * The owner knows how many of a head are held, and they are nearly always the first. If the rest are free, they are.
 */
async function checkGuesses(guesses: Guess[], state: StateReader): Promise<Shelf[]> {
  const holders = await holdersOf(
    guesses.flatMap(({ free }) => free),
    state,
  );
  const shelves: Shelf[] = [];
  const wrong: Pool[] = [];
  for (const { pool, free, takers } of guesses) {
    if (free.some((listing) => holders.has(snOf(listing)))) wrong.push(pool);
    else shelves.push(new Shelf(pool, free, takers));
  }
  return shelves.concat(await readHeads(wrong, state));
}

async function readHeads(pools: Pool[], state: StateReader): Promise<Shelf[]> {
  // A hold has copies of one partition, so fewer are fetched twice when pools of one partition go together.
  const inOrder = pools.toSorted((one, other) => one.partition - other.partition);
  const shelves: Shelf[] = [];
  for (const some of chunked(inOrder, LISTINGS_PER_LOOK_UP, (pool) => pool.head.length)) {
    const holders = await holdersOf(
      some.flatMap((pool) => pool.head),
      state,
    );
    for (const pool of some) {
      const free: Listing[] = [];
      const takers: string[] = [];
      for (const listing of pool.head) {
        const holder = holders.get(snOf(listing));
        if (!holder) free.push(listing);
        else if (holder.fill === 'all') takers.push(holder.holdId);
      }
      shelves.push(new Shelf(pool, free, latestTakers(takers)));
    }
  }
  return shelves;
}

async function holdersOf(listings: Listing[], state: StateReader): Promise<Map<string, Holder>> {
  return listings.length === 0 ? new Map() : state.findHolders(listings.map(snOf));
}
