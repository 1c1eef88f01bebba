import type { Db, Filter, FindOptions } from 'mongodb';
import { chunked } from '../collections.js';
import type { Checkpoint, Lane, Lease, OutboxEntry, Owner, StepPart, Store, Stored, Timed } from '../engine/ports.js';
import type { Mongo } from './connect.js';
import { takeLease } from './lease.js';
import { HAS_TIMER } from './storage.js';

/** Keeps a query far below MongoDB's limit on a command. */
export const IDS_PER_QUERY = 20_000;

/** Without it, the first reply stops at 101 documents. */
export const ONE_ROUND_TRIP = 1_000_000;

/** Only what a majority has, so nothing that a failover can undo. */
export function atOneMoment<Document extends Stored>(db: Db, name: string, options?: FindOptions): Promise<Document[]> {
  return db.client.withSession({ snapshot: true }, (session) =>
    db
      .collection<Stored>(name)
      .find<Document>({}, { ...options, sort: { _id: 1 }, session })
      .toArray(),
  );
}

export const ALL_BUT_SESSION = { projection: { session: 0 }, hint: '_id_' };

export function readCheckpoints(db: Db): Promise<Checkpoint[]> {
  return db.collection<Checkpoint>('checkpoints').find({}, ALL_BUT_SESSION).toArray();
}

/** Every read of the engine. Each uses an index, which a test checks. */
export class MongoStore implements Store {
  constructor(private readonly mongo: Mongo) {}

  takeOver(owner: Owner, partitions: number[], epoch: number): Promise<Lease> {
    return takeLease(this.mongo, owner, partitions, epoch);
  }

  async find<Document extends Stored>(collection: string, ids: string[]): Promise<Document[]> {
    const queries = chunked(ids, IDS_PER_QUERY).map((chunk) =>
      this.query<Document>(collection, { _id: { $in: chunk } }, {}),
    );
    return (await Promise.all(queries)).flat();
  }

  nextTimers(
    collection: string,
    partitions: number[],
    limit: number,
    lane: Lane,
  ): Promise<(Timed & { dueAt: number })[]> {
    const hint = Object.keys(lane).length > 0 ? 'lanes' : 'timers';
    const options = { projection: { partition: 1, dueAt: 1 }, sort: { dueAt: 1 }, limit, hint } as const;
    return this.query(collection, { ...lane, partition: { $in: partitions }, dueAt: HAS_TIMER }, options);
  }

  timerLanes(collection: string, field: string): Promise<string[]> {
    const lanes = this.mongo.db
      .collection(collection)
      .aggregate<Stored>([{ $match: { dueAt: HAS_TIMER } }, { $group: { _id: `$${field}` } }], { hint: 'lanes' });
    return lanes.map(({ _id }) => _id).toArray();
  }

  readOutbox(checkpointId: string): Promise<OutboxEntry[]> {
    // "0" is the character after "/".
    return this.query('outbox', { _id: { $gt: `${checkpointId}/`, $lt: `${checkpointId}0` } }, { sort: { _id: 1 } });
  }

  clearOutbox(ids: string[]): Promise<void> {
    return this.clear('outbox', ids);
  }

  readSteps(): Promise<StepPart[]> {
    return atOneMoment<StepPart>(this.mongo.db, 'steps');
  }

  clearSteps(ids: string[]): Promise<void> {
    return this.clear('steps', ids);
  }

  /** A delete that is lost in a failover only repeats some records. */
  private async clear(name: string, ids: string[]): Promise<void> {
    await this.mongo.db.collection<Stored>(name).deleteMany({ _id: { $in: ids } }, { writeConcern: { w: 1 } });
  }

  private query<Document extends Stored>(name: string, filter: Filter<Stored>, options: FindOptions) {
    return this.mongo.db
      .collection<Stored>(name)
      .find<Document>(filter, { batchSize: ONE_ROUND_TRIP, ...options })
      .toArray();
  }
}
