import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { BSON } from 'mongodb';
import { backUp } from '../../../apps/operations/restore/backup.js';
import { range } from '../../../src/collections.js';
import { dropDatabase } from '../../../src/mongo/abandoned.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { testConfig } from '../../adapters/support.js';
import { spawnCli } from '../../support/system.js';
import { failingAt, failureOf, quietly } from './support.js';

// replica-set.test.ts restores one of this format, and recovers from it.
describe('a backup', () => {
  let config, mongo, folder;

  async function documentsOf(name: string) {
    const bytes = gunzipSync(await readFile(join(folder, 'backup', `${name}.bson.gz`)));
    const documents = [];
    for (let at = 0; at < bytes.length;) at = BSON.deserializeStream(bytes, at, 1, documents, documents.length, {});
    return documents;
  }

  beforeEach(async () => {
    config = await testConfig();
    mongo = await connectMongo(config);
    folder = await mkdtemp(join(tmpdir(), 'outbound-backup-'));
    await mongo.db.collection('layout').insertOne({ _id: 'layout', format: 2, unfinished: null });
  });

  afterEach(async () => {
    await dropDatabase(mongo.db).finally(() => mongo.client.close());
    await rm(folder, { recursive: true });
  });

  it('has every collection of an older format as it was at one moment, while transactions change them all', async () => {
    const names = ['copies', 'holds', 'books', 'requests'];
    for (const name of names) await mongo.db.collection(name).insertMany(range(250).map((_id) => ({ _id, step: 0 })));
    let isDone = false;
    const backingUp = backUp(config, join(folder, 'backup'), quietly).finally(() => (isDone = true));
    while (!isDone) {
      await mongo.client.withSession((session) =>
        session.withTransaction(async () => {
          for (const name of names) await mongo.db.collection(name).updateMany({}, { $inc: { step: 1 } }, { session });
        }),
      );
    }
    expect(await backingUp).to.include({ documents: 1_001 });
    const documents = (await Promise.all(names.map(documentsOf))).flat();
    expect(documents).to.have.length(1_000);
    expect([...new Set(documents.map(({ step }) => step))]).to.have.length(1);
  });

  it('takes an older format as it is, barred until it is recovered', async () => {
    await mongo.db.collection('layout').updateOne({}, { $set: { format: 1 } });
    const env = { OUTBOUND_MONGO_URL: config.mongoUrl, OUTBOUND_NAMESPACE: config.namespace };
    const { json } = await spawnCli(['backup', join(folder, 'backup'), '--json'], env).finished;
    expect(json()).to.deep.equal([{ database: mongo.db.databaseName, folder: join(folder, 'backup'), documents: 1 }]);
    expect(await documentsOf('layout')).to.deep.equal([{ _id: 'layout', format: 1, unfinished: 'recover' }]);
  });

  it('leaves nothing behind when it fails, and writes over nothing', async () => {
    expect(await failureOf(backUp(config, join(folder, 'backup'), failingAt(/layout/)))).to.equal('interrupted');
    expect(await readdir(folder)).to.deep.equal([]);
    expect(await failureOf(backUp(config, folder, quietly))).to.include('exists');
  });
});
