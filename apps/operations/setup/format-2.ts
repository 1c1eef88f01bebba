// The one migration that needs two processors' data. Formats 1 and 2 stored no claims, and asked the requests instead.
import type { Db } from 'mongodb';
import { findCopies, findCopiesOf, type BookRecord } from '../../../processors/matching/index.js';
import {
  fromStored,
  REQUEST_STATES,
  hasEnded,
  type Request,
  type StoredRequest,
} from '../../../processors/requests/index.js';
import type { Migration } from '../../../src/mongo/storage.js';

const OPEN = { state: { $in: REQUEST_STATES.filter((state) => !hasEnded(state)) } };
const requests = (db: Db) => db.collection<StoredRequest>('requests');

export const noteClaims: Migration = {
  format: 3,
  description: 'look among the open requests for copies that they may yet give back',
  count: (db) => requests(db).countDocuments(OPEN),
  async *run(db) {
    let count = 0;
    for await (const request of requests(db).find(OPEN).map(fromStored)) {
      if (request.acquisition) await claimFor(db, request);
      count++;
    }
    yield count;
  },
};

/** By the holds, since matching's answer may still be on its way. */
async function claimFor(db: Db, { _id: requestId, lines, acquisition }: Request): Promise<void> {
  const own = new Set(lines.flatMap(({ sns }) => sns));
  const sought = new Set(acquisition?.lines.map(({ isbn }) => isbn));
  const held = await findCopiesOf(db, requestId);
  const sns = held.flatMap(({ sn, isbn, status }) => (status === 'held' && sought.has(isbn) && !own.has(sn) ? sn : []));
  const additions = Array.from((await findCopies(db, sns)).values(), ({ isbn, warehouse, condition, grade = null }) => {
    const claim = { isbn, requestId, warehouse, condition, grade, count: 1 };
    return { updateOne: { filter: { _id: isbn }, update: { $push: { claims: claim } } } };
  });
  const removal = { filter: { _id: { $in: [...sought] } }, update: { $pull: { claims: { requestId } } } };
  await db.collection<BookRecord>('books').bulkWrite([{ updateMany: removal }, ...additions]);
}
