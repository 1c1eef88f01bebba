// What matching reads in a step, besides documents by their ids. Each query uses an index, which a test checks.
import type { Db } from 'mongodb';
import { chunked } from '../../src/collections.js';
import { IDS_PER_QUERY, ONE_ROUND_TRIP } from '../../src/mongo/store.js';
import { listWarehouses, type Warehouse } from '../../src/warehouses.js';
import type { BookRecord, Hold } from './records.js';

export interface StockReader {
  /** The holds that contain any of these SNs. */
  findHolds(sns: string[]): Promise<Hold[]>;
  /** The ISBNs of a partition, in order, from after the one given. */
  listBooks(partition: number, after: string, limit: number): Promise<string[]>;
  listWarehouses(): Promise<Warehouse[]>;
}

export const HAS_SN = { $type: 'string' } as const;
export const HELD = { 'copies.status': 'held' };
export const QUARANTINED = { 'copies.status': 'quarantined' };

export function stockReader(db: Db): StockReader {
  return {
    listWarehouses: () => listWarehouses(db),

    async findHolds(sns) {
      const find = ($in: string[]) =>
        db.collection<Hold>('holds').find({ 'copies.sn': { $in, ...HAS_SN } }, { batchSize: ONE_ROUND_TRIP });
      return (await Promise.all(chunked(sns, IDS_PER_QUERY).map((chunk) => find(chunk).toArray()))).flat();
    },

    async listBooks(partition, after, limit) {
      const options = { projection: { _id: 1 }, sort: { _id: 1 }, limit, hint: 'byPartition' } as const;
      const books = db.collection<BookRecord>('books').find({ partition, _id: { $gt: after } }, options);
      return (await books.toArray()).map((book) => book._id);
    },
  };
}
