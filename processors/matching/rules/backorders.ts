// Lines that wait for stock. Each level has one queue for all its grades, and an entry that nothing suits is passed over.
import { required } from '../../../src/collections.js';
import { lineKey } from '../../../src/contract/line-key.js';
import type { Line, Match } from '../../../src/contract/types.js';
import { warehousesOf, type Backorder, type Hold } from '../records.js';
import type { StockContext } from './context.js';
import type { LoadedPool } from './loaded-pool.js';
import { takePicked, type Taken } from './offers.js';
import type { Stock } from './stock.js';

export const BACKORDERS_PER_POOL = 5_000;

function queuesOf(stock: Stock, place: Hold | Match, isbn: string, warehouses = warehousesOf(place)): LoadedPool[] {
  return warehouses.map((warehouse) =>
    stock.loadedPool(stock.poolIdFor({ warehouse, condition: place.condition }, isbn)),
  );
}

function setQueue(stock: Stock, queue: LoadedPool, backorders: Backorder[]): void {
  queue.setBackorders(backorders);
  stock.changedLevels.add(queue.pool._id);
}

/** A request that was accepted before has some room of its own, since a full queue would cost it all its copies. */
export function hasRoomInQueues(stock: Stock, match: Match, { isbn }: Line): boolean {
  return queuesOf(stock, match, isbn).every(
    ({ backorders }) => backorders.length < BACKORDERS_PER_POOL * (match.round > 1 ? 2 : 1),
  );
}

export function joinQueues(
  { stock }: StockContext,
  match: Match,
  hold: Hold,
  { isbn, grades }: Line,
  missing: number,
): void {
  const { supplier, warehouses, startedAt: since } = match;
  const entry = {
    holdId: hold._id,
    missing,
    supplier,
    since,
    ...(grades.length > 0 && { grades }),
    ...(warehouses.length > 1 && { warehouses }),
  };
  for (const queue of queuesOf(stock, match, isbn)) {
    // An attempt that asks again keeps its place before those that started later.
    const place = match.round > 1 ? queue.backorders.findIndex((other) => (other.since ?? 0) > since) : -1;
    setQueue(stock, queue, queue.backorders.toSpliced(place < 0 ? queue.backorders.length : place, 0, entry));
  }
  if (!hold.waitingFor.includes(isbn)) hold.waitingFor.push(isbn);
  stock.saveHold(hold);
}

export function leaveQueues({ stock }: StockContext, hold: Hold, isbns: string[]): void {
  for (const isbn of hold.waitingFor.filter((isbn) => isbns.includes(isbn))) {
    for (const queue of queuesOf(stock, hold, isbn)) {
      const others = queue.backorders.filter(({ holdId }) => holdId !== hold._id);
      if (others.length < queue.backorders.length) setQueue(stock, queue, others);
    }
    hold.waitingFor = hold.waitingFor.filter((other) => other !== isbn);
    stock.saveHold(hold);
  }
}

/** Runs whenever copies are put on sale, before any newer request can see them. */
export function serveBackorders(context: StockContext, levelId: string): void {
  const { stock } = context;
  const queue = stock.loadedPool(levelId);
  const { isbn, warehouse } = queue.pool;
  for (const entry of queue.backorders) {
    const { holdId, supplier, grades = [] } = entry;
    let { missing } = entry;
    const picked = stock.poolsFor(levelId, grades).flatMap((source) => {
      const sns = source.available > 0 ? source.peek(missing, supplier) : [];
      missing -= sns.length;
      return sns.length > 0 ? { source, sns } : [];
    });
    if (picked.length === 0) continue;
    const hold = required(stock.holds.get(holdId), 'hold of a backorder');
    const taken: Taken = { sns: [], origins: [] };
    takePicked(context, hold, picked, taken);
    context.reply({ kind: 'Allocated', requestId: hold.requestId, attempt: hold.attempt, isbn, grades, ...taken });
    const isIt = (other: Backorder) =>
      other.holdId === holdId && lineKey({ isbn, ...other }) === lineKey({ isbn, grades });
    for (const each of queuesOf(stock, hold, isbn, entry.warehouses ?? [warehouse])) {
      setQueue(
        stock,
        each,
        each.backorders.flatMap((other) => (!isIt(other) ? other : missing > 0 ? { ...other, missing } : [])),
      );
    }
    if (!queue.backorders.some((other) => other.holdId === holdId))
      hold.waitingFor = hold.waitingFor.filter((other) => other !== isbn);
  }
}
