// Copies the deployment's database, in the files that mongorestore reads. The copy is torn, and the changelog mends it.
import { createWriteStream, existsSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { BSON, type ClientSession, type Db } from 'mongodb';
import { sumOf } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { FORMAT_VERSION } from '../../../src/engine/checkpoint.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { fenced, Standing } from '../../../src/engine/replay.js';
import { ActionNeeded } from '../../../src/errors.js';
import { GuardedStore } from '../../../src/guarded-store.js';
import { Gateway } from '../../../src/kafka/gateway.js';
import { connectMongo, type Mongo } from '../../../src/mongo/connect.js';
import { findLayout, layoutCollection, readLayout, type StoredLayout } from '../../../src/mongo/layout.js';
import { ALL_BUT_SESSION, atOneMoment } from '../../../src/mongo/store.js';
import type { Progress } from '../procedures/procedure.js';

export interface BackupReport {
  database: string;
  folder: string;
  documents: number;
}

/** The records that the changelog got during a backup. With them, a backup is whole when Kafka is lost too. */
export const BACKUP_STEPS = 'backupSteps';

/** MongoDB would fill each reply to 16 MB, and those are slow to be collected. */
const DOCUMENTS_PER_READ = 500;

type Batches = Iterable<Uint8Array[]> | AsyncIterable<Uint8Array[]>;

/** The folder gets its name only when it is complete, and only its owner can read it. */
export async function backUp(config: Config, path: string, progress: Progress): Promise<BackupReport> {
  const folder = resolve(path);
  if (existsSync(folder)) throw new ActionNeeded(`${folder} exists. Name a new folder.`);
  const mongo = await connectMongo(config);
  const gateway = new Gateway(config);
  let draft: string | undefined;
  try {
    const { db } = mongo;
    const found = await findLayout(db);
    const layout = found && !found.unfinished ? found : await readLayout(db);
    const dump = new Dump(db, (draft = await mkdtemp(`${folder}.partial-`)), progress);
    const backedUpAt = Date.now();
    const isOlder = layout.format < FORMAT_VERSION;
    // An upgrade begins with a backup, and an older format has no changelog.
    if (isOlder) await db.client.withSession({ snapshot: true }, (session) => dump.copyTheRest(session));
    else await copyBesideWorkers({ ...mongo, gateway, layout }, dump);
    // The copy is barred, so that no worker sells from it before `outbound recover` has run.
    const barred = { ...layout, unfinished: 'recover', ...(!isOlder && { backedUpAt, documents: dump.documents }) };
    await dump.write('layout', [[BSON.serialize(barred)]]);
    await rename(draft, folder);
    if (!isOlder) await layoutCollection(db).updateOne({ _id: 'layout' }, { $max: { backedUpAt } });
    return { database: db.databaseName, folder, documents: sumOf(Object.values(dump.documents), Number) };
  } finally {
    await Promise.all([draft && rm(draft, { recursive: true, force: true }), gateway.close(), mongo.client.close()]);
  }
}

/** The checkpoints come first, so every document is at least as new as they say. */
async function copyBesideWorkers(site: Mongo & { gateway: Gateway; layout: StoredLayout }, dump: Dump): Promise<void> {
  const { db, layout } = site;
  const { changelog, topic } = new GuardedStore(site);
  const checkpoints = await atOneMoment<Checkpoint>(db, 'checkpoints', ALL_BUT_SESSION);
  await dump.write('checkpoints', [checkpoints.map((it) => BSON.serialize(fenced(it)))]);
  await dump.write('steps', []);
  await dump.copyTheRest();

  await changelog.inherit();
  await changelog.flush();
  async function* records() {
    for await (const { offset, value } of topic.read(new Standing(checkpoints, layout.token).offset))
      yield [BSON.serialize({ _id: offset, value })];
  }
  await dump.write(BACKUP_STEPS, records());
  if ((await readLayout(db)).epoch !== layout.epoch)
    throw new ActionNeeded('The deployment was repartitioned or recovered meanwhile. Back up again.');
}

class Dump {
  /** How many it has written of each collection. */
  readonly documents: Record<string, number> = {};

  constructor(
    private readonly db: Db,
    private readonly folder: string,
    private readonly progress: Progress,
  ) {}

  /** Without a snapshot a copy can be in two holds, so the unique index is left to `outbound recover`. */
  async copyTheRest(snapshot?: ClientSession): Promise<void> {
    const ours = { type: 'collection', name: { $not: /^system\./ } };
    for (const { name } of await this.db.listCollections(ours, { nameOnly: true }).toArray()) {
      if (name in this.documents || name === 'layout' || name === BACKUP_STEPS) continue;
      const collection = this.db.collection(name);
      const indexes = (await collection.indexes()).filter(({ unique }) => snapshot ?? !unique);
      // In the order of ids, a document that is deleted and inserted again meanwhile comes once.
      const how = snapshot ? { session: snapshot } : ({ readConcern: 'majority' } as const);
      const cursor = collection.find<Uint8Array>(
        {},
        { ...how, hint: '_id_', raw: true, batchSize: DOCUMENTS_PER_READ },
      );
      async function* batches() {
        for await (const first of cursor) yield [first, ...cursor.readBufferedDocuments()];
      }
      await this.write(name, batches(), indexes);
    }
  }

  /** A batch at a time, since compressing each document by itself is many times slower. */
  async write(name: string, batches: Batches, indexes: object[] = []): Promise<void> {
    this.progress(`Copying ${name}`);
    this.documents[name] = 0;
    const metadata = { collectionName: name, options: {}, indexes };
    await this.writeFile(`${name}.metadata.json`, [BSON.EJSON.stringify(metadata, { relaxed: false })]);
    await this.writeFile(`${name}.bson`, this.bytesOf(name, batches));
  }

  private async *bytesOf(name: string, batches: Batches): AsyncIterable<Uint8Array> {
    for await (const batch of batches) {
      this.documents[name] = (this.documents[name] ?? 0) + batch.length;
      yield Buffer.concat(batch);
    }
  }

  private writeFile(name: string, chunks: Iterable<string> | AsyncIterable<Uint8Array>): Promise<void> {
    const file = createWriteStream(join(this.folder, `${name}.gz`), { flush: true });
    return pipeline(chunks, createGzip({ level: constants.Z_BEST_SPEED }), file);
  }
}
