// What a processor says about its collections, so that procedures need not know them.
import type { Db, IndexDescription } from 'mongodb';
import { inBatches } from '../collections.js';
import type { Config } from '../config/config.js';
import { partitionOf } from '../contract/partitioner.js';
import type { Timed } from '../engine/ports.js';

/** One change of stored data. It runs while no worker does, and passes over what an earlier run has done. */
export interface Migration {
  /** The format that it leads to. */
  format: number;
  description: string;
  /** How many documents are left to change. */
  count(db: Db): Promise<number>;
  /** Works in batches, and yields the size of each. */
  run(db: Db): AsyncIterable<number>;
}

export interface Storage {
  /** Each with its indexes besides `_id`. */
  collections: Record<string, IndexDescription[]>;
  /** More indexes, which depend on the settings. */
  indexesFor?(config: Config): Record<string, IndexDescription[]>;
  migrations?: Migration[];
  /** Shares the state out over another number of partitions. It can be run again. */
  repartition(db: Db, partitions: number): Promise<void>;
}

/** Queries must repeat the filter of a partial index to use it. */
export const HAS_TIMER = { $type: 'number' } as const;

export const TIMERS: IndexDescription = {
  name: 'timers',
  key: { partition: 1, dueAt: 1 },
  partialFilterExpression: { dueAt: HAS_TIMER },
};
export const timersBy = (field: string) => ({ ...TIMERS, name: 'lanes', key: { [field]: 1, partition: 1, dueAt: 1 } });
export const BY_STATE: IndexDescription = { name: 'byState', key: { state: 1, since: 1 } };
export const UNRESOLVED: IndexDescription = { name: 'unresolved', key: { resolvedAt: 1, at: 1 } };

export const BY_TAG: IndexDescription = { name: 'byTag', key: { tags: 1 } };

export const ENGINE_COLLECTIONS = {
  layout: [],
  checkpoints: [],
  steps: [],
  outbox: [],
  deadLetters: [UNRESOLVED, BY_TAG],
};

export const DOCUMENTS_PER_WRITE = 1_000;

/** Repartitions a collection whose documents have their partition's key as their id. */
export function repartitionById(name: string): Storage['repartition'] {
  return async (db, partitions) => {
    const collection = db.collection<Timed>(name);
    for await (const batch of inBatches(collection.find({}, { projection: { _id: 1 } }), DOCUMENTS_PER_WRITE)) {
      await collection.bulkWrite(
        batch.map(({ _id }) => ({
          updateOne: { filter: { _id }, update: { $set: { partition: partitionOf(_id, partitions) } } },
        })),
      );
    }
  };
}
