// The requests that have a claim on a book.
import type { Db } from 'mongodb';
import { iso } from '../../src/time.js';
import { attemptOfHold, warehousesOf, type Hold, type Pool } from './records.js';
import { HELD } from './stock-reader.js';

/** Those that hold copies which have not left, oldest first. */
export async function findHoldersOf(db: Db, isbn: string) {
  const filter = { ...HELD, copies: { $elemMatch: { isbn, status: 'held' } } };
  const holds = db.collection<Hold>('holds').find(filter, { hint: 'live', sort: { startedAt: 1 } });
  return holds
    .map(({ requestId, startedAt, copies }) => ({
      requestId,
      since: iso(startedAt),
      sns: copies.filter((copy) => copy.isbn === isbn && copy.status === 'held').map(({ sn }) => sn),
    }))
    .toArray();
}

/** Those that wait for new stock, in the order of each warehouse's queue. */
export async function findWaitersFor(db: Db, isbn: string) {
  // "0" is the character after "/".
  const ofBook = { _id: { $gt: `${isbn}/`, $lt: `${isbn}0` } };
  const pools = db.collection<Pool>('pools').find(ofBook, { projection: { warehouse: 1, backorders: 1 } });
  return (await pools.toArray()).flatMap(({ warehouse, backorders }) =>
    backorders
      .map(({ holdId, missing, grades = [], warehouses }) => ({
        requestId: attemptOfHold(holdId).requestId,
        missing,
        grades,
        warehouses: warehousesOf({ warehouse, warehouses }),
      }))
      // One that may draw on several warehouses stands in the queue of each.
      .filter(({ warehouses }) => warehouses[0] === warehouse),
  );
}
