// How many copies of some books are free, held and awaited.
import type { ClientSession, Db } from 'mongodb';
import { sumOf } from '../../src/collections.js';
import type { Level } from '../../src/contract/level.js';
import { poolIdOf, snOf, type Pool, type PoolKey } from './records.js';
import { HELD, stockReader } from './stock-reader.js';

const NEXT_SNS_SHOWN = 8;

type Tally = Level & { nextSns: string[] };

/** In the order of the books, then by warehouse, and the best of `grades` first. A book that was never stocked has none. */
export async function findLevels(db: Db, isbns: string[], grades: readonly string[]): Promise<Level[]> {
  const rank = ({ grade }: Level) => (grade !== null && grades.includes(grade) ? grades.indexOf(grade) : grades.length);
  return (await tally(db, isbns))
    .map(({ nextSns, ...level }) => level)
    .sort(
      (one, other) =>
        isbns.indexOf(one.isbn) - isbns.indexOf(other.isbn) ||
        one.warehouse.localeCompare(other.warehouse, 'en') ||
        other.condition.localeCompare(one.condition, 'en') ||
        rank(one) - rank(other),
    );
}

/** The levels of one book, each with the copies that go next. */
export const findPools = (db: Db, isbn: string) => tally(db, [isbn]);

function tally(db: Db, isbns: string[]): Promise<Tally[]> {
  return db.client.withSession({ snapshot: true }, async (session) => {
    // "0" is the character after "/".
    const $or = isbns.map((isbn) => ({ _id: { $gt: `${isbn}/`, $lt: `${isbn}0` } }));
    const pools = await db.collection<Pool>('pools').find({ $or }, { session }).toArray();
    const taken = await stockReader(db, session).findHolders(pools.flatMap(({ head }) => head.map(snOf)));
    const levels = new Map<string, Tally>();
    const levelOf = ({ isbn, warehouse, condition, grade = null }: PoolKey) => {
      const id = poolIdOf({ isbn, warehouse, condition, grade });
      const empty = { isbn, warehouse, condition, grade, available: 0, held: 0, backordered: 0, nextSns: [] };
      const level = levels.get(id) ?? empty;
      levels.set(id, level);
      return level;
    };
    for (const pool of pools) {
      const free = pool.head.map(snOf).filter((sn) => !taken.has(sn));
      const available = free.length + sumOf(pool.pages, ({ count }) => count);
      // The pool without a grade exists beside graded ones even if it never had a copy.
      if (available > 0 || !pool.grades)
        Object.assign(levelOf(pool), { available, nextSns: free.slice(0, NEXT_SNS_SHOWN) });
      for (const { warehouses = [pool.warehouse], grades = [], missing } of pool.backorders) {
        if (warehouses[0] === pool.warehouse) levelOf({ ...pool, grade: grades[0] }).backordered += missing;
      }
    }
    for (const { _id, held } of await countHeld(db, isbns, session)) levelOf(_id).held = held;
    return [...levels.values()];
  });
}

/** Goes through the holds that are live. An index by ISBN would cost every reservation a key for each of its lines. */
function countHeld(db: Db, isbns: string[], session: ClientSession) {
  const ofBooks = { ...HELD, 'copies.isbn': { $in: isbns } };
  const _id = { isbn: '$isbn', warehouse: '$warehouse', condition: '$condition', grade: { $ifNull: ['$grade', null] } };
  const pipeline = [
    { $match: ofBooks },
    { $unwind: '$copies' },
    { $match: ofBooks },
    { $lookup: { from: 'copies', localField: 'copies.sn', foreignField: '_id', as: 'copy' } },
    { $replaceWith: { $first: '$copy' } },
    { $group: { _id, held: { $sum: 1 } } },
  ];
  return db
    .collection('holds')
    .aggregate<{ _id: PoolKey; held: number }>(pipeline, { session, hint: 'live' })
    .toArray();
}
