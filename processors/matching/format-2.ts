// Formats 1 and 2 kept a document for each pool, whose head could list held copies.
import type { Db } from 'mongodb';
import { groupBy, inBatches, required, sumOf } from '../../src/collections.js';
import type { Stored } from '../../src/engine/ports.js';
import type { Migration } from '../../src/mongo/storage.js';
import { listWarehouses, newWarehouse, WAREHOUSES, type Warehouse } from '../../src/warehouses.js';
import { PAGE_SIZE } from './book-cache.js';
import { snOf, type Backorder, type Listing, type Page, type PoolKey } from './records.js';
import { Book, emptyBook, outlineOf } from './rules/book.js';
import { HELD, stockReader } from './stock-reader.js';

interface OldPool extends PoolKey {
  _id: string;
  isbn: string;
  partition: number;
  head: Listing[];
  pages: { number: number }[];
  backorders: (Pick<Backorder, 'missing' | 'supplier'> & Partial<Backorder> & { holdId: string })[];
}

const LISTINGS_PER_BATCH = 20_000;
/** It lives only while the migration runs. */
const HELD_COUNTS = 'heldCounts';

const pools = (db: Db) => db.collection<OldPool>('pools');

/** The pools stay until every book is written, so a second run starts afresh. */
export const gatherBooks: Migration = {
  format: 3,
  description: 'gather the pools of each book in one document',
  count: (db) => pools(db).countDocuments(),
  async *run(db) {
    await countHeld(db);
    const weigh = (some: OldPool[]) => sumOf(some, ({ head, pages }) => 20 + head.length + 500 * pages.length);
    for await (const batch of inBatches(poolsByBook(db), LISTINGS_PER_BATCH, weigh)) {
      const books = await booksFrom(db, batch);
      await store(
        db,
        'pages',
        books.flatMap(({ pages }) => pages),
      );
      await store(
        db,
        'books',
        books.map(({ record }) => record),
      );
      yield batch.flat().length;
    }
    for (const name of ['pools', 'sweeps', HELD_COUNTS]) await db.dropCollection(name);
  },
};

async function store(db: Db, name: string, documents: Stored[]): Promise<void> {
  const writes = documents.map((it) => ({ replaceOne: { filter: { _id: it._id }, replacement: it, upsert: true } }));
  if (writes.length > 0) await db.collection<Stored>(name).bulkWrite(writes);
}

async function countHeld(db: Db): Promise<void> {
  const key = { isbn: '$isbn', warehouse: '$warehouse', condition: '$condition', grade: { $ifNull: ['$grade', null] } };
  const pipeline = [
    { $match: HELD },
    { $unwind: '$copies' },
    { $match: HELD },
    { $lookup: { from: 'copies', localField: 'copies.sn', foreignField: '_id', as: 'copy' } },
    { $replaceWith: { $first: '$copy' } },
    { $group: { _id: key, held: { $sum: 1 } } },
    { $group: { _id: '$_id.isbn', pools: { $push: { key: '$_id', held: '$held' } } } },
    { $out: HELD_COUNTS },
  ];
  await db
    .collection('holds')
    .aggregate(pipeline, { allowDiskUse: true, socketTimeoutMS: 0 } as object)
    .toArray();
}

/** The id of a pool starts with its ISBN. */
async function* poolsByBook(db: Db): AsyncGenerator<OldPool[]> {
  let ofBook: OldPool[] = [];
  for await (const pool of pools(db).find({}, { sort: { _id: 1 } })) {
    if (ofBook[0] && ofBook[0].isbn !== pool.isbn) yield ofBook.splice(0);
    ofBook = [...ofBook, pool];
  }
  if (ofBook.length > 0) yield ofBook;
}

async function booksFrom(db: Db, batch: OldPool[][]) {
  const all = batch.flat();
  const byId = async <Found extends { _id: string }>(name: string, $in: string[]) =>
    new Map(
      (await db.collection<{ _id: string }>(name).find<Found>({ _id: { $in } }).toArray()).map((it) => [it._id, it]),
    );
  const pageIdsOf = ({ _id, pages }: OldPool) => pages.map(({ number }) => `${_id}/${number}`);
  const pages = await byId<Page>('pages', all.flatMap(pageIdsOf));
  const counts = await byId<{ _id: string; pools: { key: PoolKey; held: number }[] }>(
    HELD_COUNTS,
    all.map(({ isbn }) => isbn),
  );
  const holds = await stockReader(db).findHolds(all.flatMap(({ head }) => head.map(snOf)));
  const taken = new Set(holds.flatMap(({ copies }) => copies.map(({ sn }) => sn)));
  return batch.map((olds) => {
    const { isbn, partition } = required(olds[0], 'pool');
    const book = new Book(
      { ...emptyBook(isbn, partition), lastPage: sumOf(olds, (old) => old.pages.length), backorders: queueOf(olds) },
      false,
      [],
    );
    for (const old of olds) {
      const pool = book.pool(old);
      pool.free = old.head.filter((listing) => !taken.has(snOf(listing)));
      pool.pages = pageIdsOf(old).map((id) => outlineOf(required(pages.get(id), 'page')));
      book.recount(pool, 'now');
    }
    for (const { key, held } of counts.get(isbn)?.pools ?? []) book.pool(key).held = held;
    return book.toRecords(PAGE_SIZE);
  });
}

/** Each warehouse had a queue, and keeps its order. A line that may draw on several stood in each. */
function queueOf(olds: OldPool[]): Backorder[] {
  const entries = olds.flatMap(({ warehouse, condition, backorders }) => {
    let turn = 0;
    return backorders.map(({ holdId, missing, supplier, grades = [], warehouses = [warehouse], since = 0 }) => {
      const pieces = holdId.split('/');
      const [requestId, attempt] = [pieces.slice(0, -2).join('/'), Number(pieces.at(-2))];
      const entry = { requestId, attempt, missing, since, warehouses, condition, grades, supplier };
      return { entry, turn: (turn = Math.max(turn, since)), key: [holdId, ...grades].join('\n') };
    });
  });
  entries.sort((one, other) => one.turn - other.turn);
  return Array.from(groupBy(entries, ({ key }) => key).values(), ([first]) => required(first, 'entry').entry);
}

async function unnamedWarehouses(db: Db): Promise<string[]> {
  const stored = new Set((await listWarehouses(db)).map(({ name }) => name));
  const mostFirst = [{ $group: { _id: '$warehouse', copies: { $count: {} } } }, { $sort: { copies: -1, _id: 1 } }];
  const found = await db.collection('copies').aggregate<Stored>(mostFirst).toArray();
  return found.map(({ _id }) => _id).filter((name) => !stored.has(name));
}

/** Of names that differ only in case or width, the one with most copies gets any further spelling. */
export const nameWarehouses: Migration = {
  format: 3,
  description: 'list the warehouses',
  count: async (db) => (await unnamedWarehouses(db)).length,
  async *run(db) {
    const warehouses = db.collection<Warehouse>(WAREHOUSES);
    for (const document of (await unnamedWarehouses(db)).map(newWarehouse)) {
      const hasTwin = await warehouses.findOne({ _id: document._id });
      await warehouses.insertOne(hasTwin ? { ...document, _id: `${document._id}\n${document.name}` } : document);
      yield 1;
    }
  },
};
