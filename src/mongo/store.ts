import type { Document as Bson, Filter, FindOptions } from 'mongodb';
import { chunked, required } from '../collections.js';
import type { ProcessorName } from '../contract/topics.js';
import type { Collection, Holder, Lease, OutboxEntry, Store, Stored, Timed } from '../engine/ports.js';
import type { Mongo } from './connect.js';
import { HAS_SN, HAS_TIMER, type CollectionName } from './indexes.js';
import { takeLease } from './lease.js';

/** Keeps a query far below MongoDB's limit on a command. */
const IDS_PER_QUERY = 20_000;
/** Keeps an answer that is one document below MongoDB's limit, with the longest ids. */
const SNS_PER_ANSWER = 10_000;
/** Without it, the first reply stops at 101 documents. */
const ONE_ROUND_TRIP = 1_000_000;

/** Every read of the processors. Each uses an index, which a test checks. */
export class MongoStore implements Store {
  constructor(private readonly mongo: Mongo) {}

  takeOver(processor: ProcessorName, partitions: number[], epoch: number): Promise<Lease> {
    return takeLease(this.mongo, processor, partitions, epoch);
  }

  async find<Document extends Stored>(collection: Collection, ids: string[], fields?: string[]): Promise<Document[]> {
    const queries = chunked(ids, IDS_PER_QUERY).map((chunk) =>
      this.query<Document>(collection, { _id: { $in: chunk } }, projecting(fields)),
    );
    return (await Promise.all(queries)).flat();
  }

  async findHolds<Document extends Stored>(sns: string[]): Promise<Document[]> {
    const queries = chunked(sns, IDS_PER_QUERY).map((chunk) => this.query<Document>('holds', holdsOf(chunk), {}));
    return (await Promise.all(queries)).flat();
  }

  async findHolders(sns: string[]): Promise<Map<string, Holder>> {
    const holders = new Map<string, Holder>();
    // The answer repeats a hold's id for each copy, and pools keep those ids for long, so they share one string.
    const byHoldId = new Map<string, Holder>();
    // The driver takes longer over each document than MongoDB does, so the answer comes as a few arrays.
    const queries = chunked(sns, SNS_PER_ANSWER).map(async (chunk) => {
      const groups = this.mongo.db
        .collection('holds')
        .aggregate<{ _id: string; sns: string[]; holdIds: string[] }>([
          { $match: holdsOf(chunk) },
          { $project: { fill: 1, sn: '$copies.sn' } },
          { $unwind: '$sn' },
          { $match: { sn: { $in: chunk } } },
          { $group: { _id: '$fill', sns: { $push: '$sn' }, holdIds: { $push: '$_id' } } },
        ]);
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
  }

  async listPools(partition: number, after: string, limit: number): Promise<string[]> {
    const options = { projection: { _id: 1 }, sort: { _id: 1 }, limit, hint: 'byPartition' } as const;
    return (await this.query('pools', { partition, _id: { $gt: after } }, options)).map((pool) => pool._id);
  }

  nextTimers(collection: Collection, partitions: number[], limit: number): Promise<(Timed & { dueAt: number })[]> {
    const options = { projection: { partition: 1, dueAt: 1 }, sort: { dueAt: 1 }, limit, hint: 'timers' } as const;
    return this.query(collection, { partition: { $in: partitions }, dueAt: HAS_TIMER }, options);
  }

  readOutbox(checkpointId: string): Promise<OutboxEntry[]> {
    // "0" is the character after "/".
    return this.query('outbox', { _id: { $gt: `${checkpointId}/`, $lt: `${checkpointId}0` } }, { sort: { _id: 1 } });
  }

  async clearOutbox(ids: string[]): Promise<void> {
    // A delete that is lost in a failover only repeats some records.
    await this.mongo.db.collection<Stored>('outbox').deleteMany({ _id: { $in: ids } }, { writeConcern: { w: 1 } });
  }

  private query<Document extends Stored>(name: CollectionName, filter: Filter<Stored>, options: FindOptions) {
    return this.mongo.db
      .collection<Stored>(name)
      .find<Document>(filter, { batchSize: ONE_ROUND_TRIP, ...options })
      .toArray();
  }
}

/** The filter for the holds that contain any of these SNs. */
export function holdsOf(sns: string[]): Bson {
  return { 'copies.sn': { $in: sns, ...HAS_SN } };
}

function projecting(fields: string[] | undefined): FindOptions {
  return fields ? { projection: Object.fromEntries(fields.map((field) => [field, 1])) } : {};
}
