// What a recovery and a repartition do to the simulated database.
import { aggregate, find } from 'mingo';
import { STORAGE } from '../../../apps/worker/processors.js';
import { PROCESSORS } from '../../../src/contract/topics.js';
import { firstCheckpoints } from '../../../src/engine/checkpoint.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import type { Batch, Replica } from '../../../src/engine/replay.js';
import { injected, type World } from '../world.js';
import { clone, type Database } from './database.js';

export class MemoryReplica implements Replica {
  constructor(
    private readonly world: World,
    private readonly database: Database,
    /** How many writes it makes before it is killed. */
    private patience = Infinity,
  ) {}

  async checkpoints(): Promise<Checkpoint[]> {
    return clone(this.database.all<Checkpoint>('checkpoints'));
  }

  async apply({ published, writes, updates, checkpoints }: Batch): Promise<void> {
    const { database } = this;
    const outbox = database.collection('outbox');
    for (const [checkpoint, below] of published)
      for (const id of outbox.keys()) if (id.startsWith(`${checkpoint}/`) && id < below) outbox.delete(id);
    for (const write of this.world.dice.shuffled(writes)) {
      if (--this.patience < 0) throw injected('the recovery was killed');
      const documents = database.collection(write.collection);
      if (write.kind === 'delete') documents.delete(write.id);
      else if (write.kind !== 'ensure' || !documents.has(write.document._id))
        documents.set(write.document._id, write.document);
    }
    database.commit({ checkpoints: [], writes: updates, outbox: [] });
    for (const checkpoint of checkpoints) database.collection('checkpoints').set(checkpoint._id, clone(checkpoint));
  }

  async repartition(partitions: number): Promise<void> {
    this.world.count('repartition replayed');
    await shareOut(this.database, partitions);
  }
}

/** The processors' own code does it, on the few calls of the driver that it makes. */
export async function shareOut(database: Database, partitions: number): Promise<void> {
  const cursorOf = (found) => ({
    toArray: async () => clone(found),
    async *[Symbol.asyncIterator]() {
      yield* clone(found);
    },
  });
  const collection = (name) => {
    const documents = database.collection(name);
    const matching = (filter = {}) => find(database.all(name), filter).sort({ _id: 1 }).all();
    return {
      find: (filter) => cursorOf(matching(filter)),
      aggregate: (pipeline) => cursorOf(aggregate(database.all(name), pipeline)),
      deleteMany: async (filter) => matching(filter).forEach(({ _id }) => documents.delete(_id)),
      insertMany: async (all) => all.forEach((document) => documents.set(document._id, document)),
      async bulkWrite(models) {
        for (const { updateOne, replaceOne } of models) {
          const { _id } = (updateOne ?? replaceOne).filter;
          documents.set(
            _id,
            updateOne ? { ...documents.get(_id), ...updateOne.update.$set } : { _id, ...replaceOne.replacement },
          );
        }
      },
    };
  };
  const client = { withSession: (work) => work({ withTransaction: (writes) => writes() }) };
  for (const name of PROCESSORS) await STORAGE[name].repartition({ collection, client } as never, partitions);
  database.index();

  const checkpoints = database.collection<Checkpoint>('checkpoints');
  const counter = Math.max(...database.all<Checkpoint>('checkpoints').map((it) => it.counter));
  for (const first of firstCheckpoints({ epoch: database.epoch, partitions }))
    checkpoints.set(first._id, { ...first, ...checkpoints.get(first._id), counter });
}
