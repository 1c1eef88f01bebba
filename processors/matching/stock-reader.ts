// What matching reads in a step, besides documents by their ids. Each query uses an index, which a test checks.
import type { ClientSession, Db } from 'mongodb';
import { chunked, required } from '../../src/collections.js';
import { IDS_PER_QUERY, ONE_ROUND_TRIP } from '../../src/mongo/store.js';
import type { Hold, Pool } from './records.js';

export interface Holder {
  holdId: string;
  fill: string;
}

export interface StockReader {
  /** The holds that contain any of these SNs. */
  findHolds(sns: string[]): Promise<Hold[]>;
  /** The holder of each of these SNs that has one. It is much cheaper than reading their holds. */
  findHolders(sns: string[]): Promise<Map<string, Holder>>;
  /** The ids of a partition's pools, in order, from after the one given. */
  listPools(partition: number, after: string, limit: number): Promise<string[]>;
}

/** Keeps an answer that is one document below MongoDB's limit, with the longest ids. */
const SNS_PER_ANSWER = 10_000;

export const HAS_SN = { $type: 'string' } as const;
export const HELD = { 'copies.status': 'held' };
export const QUARANTINED = { 'copies.status': 'quarantined' };

const holdsOf = (sns: string[]) => ({ 'copies.sn': { $in: sns, ...HAS_SN } });

export function stockReader(db: Db, session?: ClientSession): StockReader {
  return {
    async findHolds(sns) {
      const find = (chunk: string[]) =>
        db.collection<Hold>('holds').find(holdsOf(chunk), { batchSize: ONE_ROUND_TRIP, session });
      return (await Promise.all(chunked(sns, IDS_PER_QUERY).map((chunk) => find(chunk).toArray()))).flat();
    },

    async findHolders(sns) {
      const holders = new Map<string, Holder>();
      // The answer repeats a hold's id for each copy, and pools keep those ids for long, so they share one string.
      const byHoldId = new Map<string, Holder>();
      // The driver takes longer over each document than MongoDB does, so the answer comes as a few arrays.
      const queries = chunked(sns, SNS_PER_ANSWER).map(async (chunk) => {
        const groups = db
          .collection('holds')
          .aggregate<{ _id: string; sns: string[]; holdIds: string[] }>(
            [
              { $match: holdsOf(chunk) },
              { $project: { fill: 1, sn: '$copies.sn' } },
              { $unwind: '$sn' },
              { $match: { sn: { $in: chunk } } },
              { $group: { _id: '$fill', sns: { $push: '$sn' }, holdIds: { $push: '$_id' } } },
            ],
            { session },
          );
        for (const { _id: fill, sns, holdIds } of await groups.toArray()) {
          sns.forEach((sn, index) => {
            const holdId = required(holdIds[index], 'hold id');
            const holder = byHoldId.get(holdId) ?? { holdId, fill };
            byHoldId.set(holdId, holder);
            holders.set(sn, holder);
          });
        }
      });
      await Promise.all(queries);
      return holders;
    },

    async listPools(partition, after, limit) {
      const options = { projection: { _id: 1 }, sort: { _id: 1 }, limit, hint: 'byPartition', session } as const;
      const pools = db.collection<Pool>('pools').find({ partition, _id: { $gt: after } }, options);
      return (await pools.toArray()).map((pool) => pool._id);
    },
  };
}
