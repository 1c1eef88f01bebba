// How many copies of a book are free, held and awaited: as published, and as people ask.
import type { Db } from 'mongodb';
import { sumOf } from '../../src/collections.js';
import type { Level } from '../../src/contract/level.js';
import type { Outgoing, Step } from '../../src/engine/processor.js';
import { untilLogged } from '../../src/mongo/logged.js';
import { isSameLevel, isSamePool, snOf, type Backorder, type BookRecord } from './records.js';
import type { Book } from './rules/book.js';

const NEXT_SNS_SHOWN = 8;

const books = (db: Db) => db.collection<BookRecord>('books');

/** A line that waits counts once, under its first warehouse and its first grade. */
function poolOf({ warehouses: [warehouse = ''], condition, grades }: Backorder) {
  return { warehouse, condition, grade: grades[0] ?? null };
}

/** One record for each warehouse and condition that has changed, however often it did. */
export function levelsOf(book: Book, step: Step): Outgoing[] {
  const { isbn, partition, pools, changed, backorders, isBlocked } = book;
  const due = book.isSwept ? pools : changed;
  const levels = due.filter((pool) => due.find((other) => isSameLevel(other, pool)) === pool);
  return levels.map((level) => {
    const { warehouse, condition } = level;
    const grades: Record<string, number> = {};
    let available = 0;
    for (const pool of pools) {
      if (!isSameLevel(pool, level)) continue;
      const free = isBlocked ? 0 : pool.available;
      available += free;
      if (pool.grade !== null) grades[pool.grade] = free;
    }
    const backordered = sumOf(backorders, (entry) => (isSameLevel(poolOf(entry), level) ? entry.missing : 0));
    const version = step.nextNumber(partition);
    const republished = !changed.some((pool) => isSameLevel(pool, level));
    const value = { isbn, warehouse, condition, available, grades, backordered, version, at: step.now, republished };
    return { to: 'levels', key: `${isbn}/${condition}/${warehouse}`, value };
  });
}

/** In the order of the books, then by warehouse, and the best of `grades` first. A book that was never stocked has none. */
export async function findLevels(db: Db, isbns: string[], grades: readonly string[]): Promise<Level[]> {
  const rank = ({ grade }: Level) => (grade !== null && grades.includes(grade) ? grades.indexOf(grade) : grades.length);
  const places = new Map(isbns.map((isbn, place) => [isbn, place]));
  return (await findPools(db, isbns))
    .map(({ nextSns, ...level }) => level)
    .sort(
      (one, other) =>
        places.get(one.isbn)! - places.get(other.isbn)! ||
        one.warehouse.localeCompare(other.warehouse, 'en') ||
        other.condition.localeCompare(one.condition, 'en') ||
        rank(one) - rank(other),
    );
}

/** The levels of some books, each with the copies that go next. */
export async function findPools(db: Db, isbns: string[]): Promise<(Level & { nextSns: string[] })[]> {
  const projection = { claims: 0, 'pools.pages': 0, 'pools.free': { $slice: NEXT_SNS_SHOWN } };
  const found = await books(db)
    .find({ _id: { $in: isbns } }, { projection })
    .toArray();
  await untilLogged(db, isbns);
  return found.flatMap(({ _id: isbn, pools, backorders, isBlocked }) => {
    // A backorder leaves an ungraded pool beside graded ones, even if that never had a copy.
    const isShown = (pool: (typeof pools)[number]) =>
      pool.grade ?? (pool.available + pool.held > 0 || !pools.some((other) => other.grade && isSameLevel(other, pool)));
    const levels = pools
      .filter(isShown)
      .map(({ free, pages, ...pool }) => ({ isbn, ...pool, backordered: 0, nextSns: free.map(snOf) }))
      .map((level) => (isBlocked ? { ...level, available: 0, nextSns: [] } : level));
    for (const entry of backorders.filter(({ missing }) => missing > 0)) {
      const level = levels.find((other) => isSamePool(other, poolOf(entry)));
      if (level) level.backordered += entry.missing;
      else levels.push({ isbn, ...poolOf(entry), available: 0, held: 0, backordered: entry.missing, nextSns: [] });
    }
    return levels;
  });
}

/** The requests that wait for new stock, in the order of the queue. */
export async function findWaitersFor(db: Db, isbn: string) {
  const { backorders = [] } = (await books(db).findOne({ _id: isbn }, { projection: { backorders: 1 } })) ?? {};
  return backorders.map(({ requestId, missing, grades, warehouses }) => ({ requestId, missing, grades, warehouses }));
}
