import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { backUp } from '../../../apps/operations/backup/backup.js';
import { setUp } from '../../../apps/operations/setup/setup.js';
import { condaPackages } from '../../../local/stack/conda.js';
import { range } from '../../../src/collections.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { takeLease } from '../../../src/mongo/lease.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { spawnCli } from '../../support/system.js';
import { until } from '../../support/until.js';
import { securedMongo } from './secured-mongo.js';
import { expectSound, failureOf, openWithPlatform, quietly } from './support.js';

const NAMESPACE = `test-${randomBytes(4).toString('hex')}`;
const DATABASE = `${NAMESPACE}_outbound`;

describe("a shared replica set with TLS, as the runbook's user", () => {
  let folder, mongo, root, system;

  /** Waits until the primary has been at one of our commands for so long. */
  const untilRunning = (command: string, milliseconds: number) =>
    until(
      `${command} has run for ${milliseconds} ms`,
      async () => {
        const filter = { [`command.${command}`]: { $exists: true }, microsecs_running: { $gt: milliseconds * 1000 } };
        return (await root.db('admin').command({ currentOp: 1, ...filter })).inprog.length > 0;
      },
      10_000,
    );

  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-replica-set-'));
    mongo = await securedMongo(folder);
    await mongo.start();
    root = mongo.root();
    const roles = [{ role: 'readWrite', db: DATABASE }];
    await root.db('admin').command({ createUser: 'outbound', pwd: 'outbound-secret', roles });
    system = await openWithPlatform(
      { shipAfterMs: 150, shipShort: 0.05, cancelRefused: 0.2 },
      { OUTBOUND_NAMESPACE: NAMESPACE, OUTBOUND_MONGO_URL: mongo.urlFor('outbound') },
    );
  });

  afterEach(() => system?.stopWorkers());

  after(async () => {
    try {
      await root.db('admin').command({ grantRolesToUser: 'outbound', roles: [{ role: 'dbAdmin', db: DATABASE }] });
      await system?.close();
    } finally {
      await mongo.stop();
      await rm(folder, { recursive: true });
    }
  });

  it('names a wrong password or certificate authority, and prints no password', async () => {
    const url = system.config.mongoUrl;
    const status = (OUTBOUND_MONGO_URL) => spawnCli(['status'], { ...system.env, OUTBOUND_MONGO_URL }).finished;
    const [password, authority] = await Promise.all([
      status(url.replace('outbound-secret', 'wrong-secret')),
      status(url.replace(/tlsCAFile=.*/, 'connectTimeoutMS=2000')),
    ]);
    expect(password).to.include({ code: 1, stderr: 'Cannot use MongoDB: Authentication failed.\n' });
    expect(authority.code).to.equal(1);
    expect(authority.stderr)
      .to.match(/^Cannot use MongoDB: self-signed certificate/)
      .and.not.include('secret');
  });

  it("takes over past the last owner's open transaction, while the secondaries lag by more than 3 s", async () => {
    const former = await connectMongo(system.config);
    const secondaries = mongo.members.slice(1);
    try {
      const session = former.client.startSession();
      const checkpoints = former.db.collection('checkpoints');
      const owned = { processor: 'packing', partition: 0 };
      await checkpoints.updateOne(owned, { $set: { session: session.id } });
      session.startTransaction();
      await checkpoints.updateOne(owned, { $inc: { version: 1 } }, { session });

      for (const { admin } of secondaries) await admin.command({ fsync: 1, lock: true });
      const [lease] = await Promise.all([
        takeLease(system.deployment, 'packing', [0], 1),
        untilRunning('findAndModify', 3_500).finally(() =>
          Promise.all(secondaries.map(({ admin }) => admin.command({ fsyncUnlock: 1 }))),
        ),
      ]);
      await lease.end();
      expect(await failureOf(session.commitTransaction())).to.include('aborted');
    } finally {
      await former.client.close();
    }
  });

  it("lets setup build an index for longer than a worker's call may take", async () => {
    const config = { ...system.config, mongoUrl: `${system.config.mongoUrl}&socketTimeoutMS=400` };
    await system.db.collection('flags').dropIndex('unresolved');
    // The build waits for this transaction.
    const session = root.startSession();
    session.startTransaction();
    await root.db(DATABASE).collection('flags').insertOne({ _id: 'open' }, { session });
    const worker = await connectMongo(config, 'worker');
    try {
      const [report, failure] = await Promise.all([
        setUp(config),
        failureOf(worker.db.collection('flags').insertOne({ _id: 'open' }, { retryWrites: false })),
        untilRunning('createIndexes', 1_200).finally(() => session.commitTransaction()),
      ]);
      expect(report.created).to.deep.equal(['index flags.unresolved']);
      expect(failure).to.include('timed out');
    } finally {
      await worker.client.close();
      await system.db.collection('flags').deleteMany();
    }
  });

  it('sells no copy twice and ships no request twice, from a backup that was taken under traffic', async () => {
    const mongorestore = join(await condaPackages('mongo-tools=100.13.0'), 'bin', 'mongorestore');
    const backup = join(folder, 'backup');
    const theirs = root.db('another-team').collection('notes');
    await theirs.insertOne({ _id: 'note', text: 'before' });
    const books = range(6).map(() => newIsbn());
    const ids: string[] = [];
    async function trade(count: number) {
      const commands = range(count).flatMap(() => {
        const number = ids.push(`r${ids.length}`) - 1;
        const address = { ...ADDRESS, recipient: `reader ${number % 3}` };
        const lines = { [books[number % 6]]: 1, [books[(number + 1) % 6]]: 2 };
        const fill = ['all', 'partial', 'all', 'backorder'][number % 4];
        const earlier = { requestId: `r${number - 15}`, attempt: 1 };
        return [
          reserve(`r${number}`, lines, { address, fill, autoConfirm: true }),
          ...(number >= 15 && number % 5 === 0 ? [{ command: 'cancel', ...earlier }] : []),
          ...(number >= 15 && number % 10 === 0 ? [{ command: 'reoutbound', ...earlier }] : []),
        ];
      });
      await system.send(...commands);
      await system.stock(range(3 * count).map((index) => ({ sn: `${ids.length}-${index}`, isbn: books[index % 6] })));
    }

    const worker = await system.run();
    await system.stock(books.flatMap((book) => copiesOf(book, 3)));
    while (ids.length < 60) await trade(6);
    let dumped = false;
    const dumping = backUp(system.config, backup, quietly).finally(() => (dumped = true));
    while (!dumped) await trade(6);
    await dumping;
    expect((await stat(backup)).mode & 0o777).to.equal(0o700);
    expect((await readdir(backup)).join())
      .to.include('holds.bson')
      .and.not.include('notes');
    for (const last = ids.length + 90; ids.length < last;) await trade(6);
    await worker.stop();

    await theirs.updateOne({ _id: 'note' }, { $set: { text: 'after' } });
    const target = [`--uri=${system.config.mongoUrl}`, `--db=${DATABASE}`];
    await promisify(execFile)(mongorestore, [...target, '--drop', '--stopOnError', '--gzip', `--dir=${backup}`]);
    expect(await theirs.distinct('text')).to.deep.equal(['after']);
    expect(await system.db.collection('holds').indexExists('oneHolder')).to.equal(true);
    expect(await failureOf(system.run())).to.include('outbound recover');

    const recovery = await system.cli(['recover', '--json']);
    expect(recovery.code, recovery.stderr).to.equal(0);
    expect(recovery.json()[0].ordersAdopted).to.be.above(0);
    expect(recovery.json()[0].correctedSns).to.deep.equal([]);

    await system.run();
    await system.caughtUp();
    await system.atRest(...ids);
    await until('no order is open', async () => (await system.platform.orders()).every((it) => it.status !== 'open'));
    await expectSound(system);
    const shipped = (await system.platform.orders()).filter((order) => order.status === 'shipped');
    const sns = shipped.flatMap((order) => order.items.map((item) => item.sn));
    expect(new Set(sns).size).to.equal(sns.length);
    const requestIds = shipped.flatMap((order) => {
      const left = new Set(order.shipments.flatMap((shipment) => shipment.sns));
      return [...new Set(order.items.filter((item) => left.has(item.sn)).map((item) => item.requestId))];
    });
    expect(new Set(requestIds).size).to.equal(requestIds.length);
    const state = { $in: ['shipped', 'partially-shipped'] };
    expect(await system.db.collection('requests').distinct('_id', { state })).to.have.members(requestIds);
  });

  it('goes on while the primary, listed first, hangs: a worker, one that starts, and a command', async () => {
    const [primary] = mongo.members;
    expect(await primary.admin.command({ hello: 1 })).to.include({ isWritablePrimary: true });
    const book = newIsbn();
    const running = await system.run();
    await system.stock(copiesOf(book, 1));
    await system.caughtUp();

    primary.server.kill('SIGSTOP');
    const starting = system.spawnWorker(['--only', 'api']);
    const command = system.cli(['status']);
    const probe = async (path) => (await fetch(running.url + path)).json();
    // It is idle, and has to notice all the same.
    await until('it is not ready', async () => !(await probe('/readyz')).ok, 10_000);
    const { ok, processors } = await probe('/healthz');
    expect(ok).to.equal(true);
    expect(processors.packing.problem).to.include('Cannot commit, waiting for MongoDB').and.include(primary.address);

    await system.post(reserve('during', { [book]: 1 }));
    await until('it is reserved', async () => (await system.show('during'))?.state === 'reserved', 25_000);
    await until('the other worker has started', () => starting.output.stdout.includes('"Started"'));
    expect((await command).code).to.equal(0);
    await until('it is ready', async () => (await probe('/readyz')).ok);
  });
});
