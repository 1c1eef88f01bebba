import type { AnyClientBulkWriteModel } from 'mongodb';
import type { Checkpoint, Stored, Write } from '../../../src/engine/ports.js';
import type { Batch, Replica } from '../../../src/engine/replay.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { DURABLE, modelFor } from '../../../src/mongo/lease.js';
import { readCheckpoints } from '../../../src/mongo/store.js';
import { STORAGE } from '../../worker/processors.js';
import type { Site } from '../procedures/procedure.js';
import { shareOut } from '../procedures/repartition.js';

/** A restored database in MongoDB. */
export class MongoReplica implements Replica {
  private loosened: Promise<void> | null = null;

  constructor(private readonly site: Site) {}

  checkpoints(): Promise<Checkpoint[]> {
    return readCheckpoints(this.site.db);
  }

  async apply({ published, writes, updates, checkpoints }: Batch): Promise<void> {
    const { client, db, layout, progress } = this.site;
    if (writes.length > 0) await (this.loosened ??= this.dropUniqueIndexes());
    const deletions = Array.from(published, ([id, below]) => {
      const filter = { _id: { $gt: `${id}/`, $lt: below } };
      return { name: 'deleteMany', namespace: `${db.databaseName}.outbox`, filter } as const;
    });
    const models = [...deletions, ...[...writes, ...updates].map((write) => this.modelFor(write))];
    if (models.length > 0) await client.bulkWrite<Record<string, Stored>>(models);
    if (writes.length > 0)
      progress(`Replaying the changelog, at step ${Math.max(...checkpoints.map(({ step }) => step))}`);

    const epoch = Math.max(...checkpoints.map((it) => it.layout.epoch));
    const replacements = checkpoints.map(({ session, ...document }: Checkpoint & { session?: unknown }) =>
      this.modelFor({ kind: 'replace', collection: 'checkpoints', document }),
    );
    await client.withSession((session) =>
      session.withTransaction(async () => {
        await client.bulkWrite<Record<string, Stored>>(replacements, { session });
        await layoutCollection(db).updateOne({ _id: 'layout' }, { $set: { epoch } }, { session });
      }, DURABLE),
    );
    layout.epoch = epoch;
  }

  repartition(partitions: number): Promise<void> {
    return shareOut(this.site, partitions);
  }

  private modelFor(write: Write): AnyClientBulkWriteModel<Stored> {
    const namespace = `${this.site.db.databaseName}.${write.collection}`;
    if (write.kind !== 'insert' && write.kind !== 'replace') return modelFor(namespace, write);
    const { document } = write;
    return { name: 'replaceOne', namespace, filter: { _id: document._id }, replacement: document, upsert: true };
  }

  /** Within a batch, a copy may reach its next hold before it has left the last. */
  private async dropUniqueIndexes(): Promise<void> {
    for (const { collections } of Object.values(STORAGE)) {
      for (const [name, indexes] of Object.entries(collections)) {
        const collection = this.site.db.collection(name);
        for (const { name: index = '', unique } of indexes)
          if (unique && (await collection.indexExists(index))) await collection.dropIndex(index);
      }
    }
  }
}
