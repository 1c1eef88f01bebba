// Copies the deployment's database as it was at one moment, in the files that mongorestore reads.
// mongodump can do that only with the oplog, which takes rights over, and holds the data of, a whole replica set.
import { createWriteStream, existsSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { BSON, MongoServerError, type ClientSession, type Db } from 'mongodb';
import type { Config } from '../../../src/config/config.js';
import { ActionNeeded } from '../../../src/errors.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { findLayout, layoutCollection, readLayout } from '../../../src/mongo/layout.js';

export interface BackupReport {
  database: string;
  folder: string;
  documents: number;
}

type Chunks = Iterable<Uint8Array | string> | AsyncIterable<Uint8Array>;

/** The folder gets its name only when it is complete, and only its owner can read it. */
export async function backUp(config: Config, path: string, progress: (stage: string) => void): Promise<BackupReport> {
  const folder = resolve(path);
  if (existsSync(folder)) throw new ActionNeeded(`${folder} exists. Name a new folder.`);
  const draft = await mkdtemp(`${folder}.partial-`);
  try {
    const { client, db } = await connectMongo(config);
    const documents = await client
      .withSession({ snapshot: true }, (session) => copyDatabase(db, session, draft, progress))
      .finally(() => client.close());
    await rename(draft, folder);
    return { database: db.databaseName, folder, documents };
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!(error instanceof MongoServerError && error.codeName === 'SnapshotTooOld')) throw error;
    throw new ActionNeeded(
      'The backup took longer than MongoDB keeps a snapshot. Raise minSnapshotHistoryWindowInSeconds: see docs/runbook.md.',
    );
  }
}

async function copyDatabase(db: Db, session: ClientSession, folder: string, progress: (stage: string) => void) {
  // An older format is welcome, since an upgrade begins with a backup.
  const layout = await findLayout(db);
  if (!layout || layout.unfinished) await readLayout(db);
  const write = (file: string, chunks: Chunks) =>
    pipeline(
      chunks,
      createGzip({ level: constants.Z_BEST_SPEED }),
      createWriteStream(join(folder, `${file}.gz`), { flush: true }),
    );
  let documents = 0;

  /** A batch at a time, since compressing each document by itself is many times slower. */
  async function* contentOf(name: string): AsyncIterable<Uint8Array> {
    // The copy is barred, so that no worker sells from it before `outbound recover` has run.
    const stages = name === layoutCollection(db).collectionName ? [{ $set: { unfinished: 'recover' } }] : [];
    const cursor = db.collection(name).aggregate<Uint8Array>(stages, { session, raw: true });
    for await (const first of cursor) {
      const batch = [first, ...cursor.readBufferedDocuments()];
      documents += batch.length;
      yield Buffer.concat(batch);
    }
  }

  const ours = { type: 'collection', name: { $not: /^system\./ } };
  for (const { name, options } of await db.listCollections(ours, { nameOnly: false }).toArray()) {
    progress(`Copying ${name}`);
    const metadata = { collectionName: name, options, indexes: await db.collection(name).indexes() };
    await write(`${name}.metadata.json`, [BSON.EJSON.stringify(metadata, { relaxed: false })]);
    await write(`${name}.bson`, contentOf(name));
  }
  return documents;
}
