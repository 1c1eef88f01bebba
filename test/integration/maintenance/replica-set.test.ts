import { randomBytes } from 'node:crypto';
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { setUp } from '../../../apps/operations/setup/setup.js';
import { restoreFrom } from '../../../local/stack/mongo-tools.js';
import { range } from '../../../src/collections.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { takeLease } from '../../../src/mongo/lease.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { spawnCli } from '../../support/system.js';
import { until } from '../../support/until.js';
import { securedMongo } from './secured-mongo.js';
import { allRequests, expectSound, failureOf, openWithPlatform } from './support.js';

const NAMESPACE = `test-${randomBytes(4).toString('hex')}`;
const DATABASE = `${NAMESPACE}_outbound`;

describe("a shared replica set with TLS, as the runbook's user", () => {
  let folder, mongo, root, system;
  /** What the platform's pickers may take in place of the copies that were ordered. */
  const shelf = [];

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

  const bulkWrites = async () =>
    (
      await root.db('admin').command({
        currentOp: 1,
        $or: [
          { op: 'bulkWrite' },
          { op: 'update', ns: `${DATABASE}.requests` },
          { 'command.bulkWrite': { $exists: true } },
        ],
      })
    ).inprog;

  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-replica-set-'));
    mongo = await securedMongo(folder);
    await mongo.start();
    root = mongo.root();
    const roles = [{ role: 'readWrite', db: DATABASE }];
    await root.db('admin').command({ createUser: 'outbound', pwd: 'outbound-secret', roles });
    system = await openWithPlatform(
      { shipAfterMs: 150, shipShort: 0.05, cancelRefused: 0.2, substitute: 0.2 },
      { OUTBOUND_NAMESPACE: NAMESPACE, OUTBOUND_MONGO_URL: mongo.urlFor('outbound') },
      async (isbns) => shelf.filter(({ isbn }) => isbns.includes(isbn)),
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

  it('loses nothing to a restore, from a backup under traffic that outlasts the snapshot window', async () => {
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
          ...(number % 3 === 1
            ? [
                {
                  command: 'amend',
                  commandId: 'less',
                  requestId: `r${number}`,
                  lines: [{ isbn: books[number % 6], quantity: 2 }],
                },
              ]
            : []),
          ...(number >= 15 && number % 5 === 0 ? [{ command: 'cancel', ...earlier }] : []),
          ...(number >= 15 && number % 10 === 0 ? [{ command: 'reoutbound', ...earlier }] : []),
        ];
      });
      await system.send(...commands);
      await receive(range(3 * count).map((index) => ({ sn: `${ids.length}-${index}`, isbn: books[index % 6] })));
    }
    async function receive(copies) {
      await system.stock(copies);
      shelf.push(...copies.map((copy) => ({ ...copy, warehouse: 'main', condition: 'good', grade: null, returns: 0 })));
    }

    const worker = await system.run();
    await receive(books.flatMap((book) => copiesOf(book, 3)));
    while (ids.length < 30) await trade(6);
    const [primary] = mongo.members;
    const setWindow = (seconds) =>
      primary.admin.command({ setParameter: 1, minSnapshotHistoryWindowInSeconds: seconds });
    const snapshot = system.db.client.startSession({ snapshot: true });
    const readSnapshot = () => system.db.collection('layout').findOne({}, { session: snapshot });
    // It is stopped between two collections, until a snapshot that is younger than it has expired.
    const backingUp = spawnCli(['backup', backup], system.env);
    // It copies so little in less time than `until` leaves between two looks.
    async function filesCopied() {
      const draft = (await readdir(folder)).find((name) => name.startsWith('backup'));
      return draft ? (await readdir(join(folder, draft)).catch(() => [])).length : 0;
    }
    while ((await filesCopied()) <= 6) expect(backingUp.child.exitCode ?? 0, backingUp.output.stderr).to.equal(0);
    backingUp.child.kill('SIGSTOP');
    await readSnapshot();
    // Only for now, since with no window even a single read at one moment can fail.
    await setWindow(0);
    while (await readSnapshot().catch(({ codeName }) => expect(codeName).to.equal('SnapshotTooOld') && null))
      await trade(6);
    await snapshot.endSession();
    await setWindow(300);
    backingUp.child.kill('SIGCONT');
    const { code, stderr } = await backingUp.finished;
    expect(code, stderr).to.equal(0);
    expect((await stat(backup)).mode & 0o777).to.equal(0o700);
    expect((await readdir(backup)).join())
      .to.include('holds.bson')
      .and.not.include('notes');
    for (const last = ids.length + 48; ids.length < last;) await trade(6);
    await worker.stop();
    const before = await allRequests(system);
    expect(before.flatMap(({ timeline }) => timeline.flatMap((it) => it.exchanges))).not.to.eql([]);

    await theirs.updateOne({ _id: 'note' }, { $set: { text: 'after' } });
    await restoreFrom(system, backup);
    expect(await theirs.distinct('text')).to.deep.equal(['after']);
    expect(await failureOf(system.run())).to.include('outbound recover');

    // It has written some documents of a batch when it comes to one that is locked.
    await root.withSession(async (session) => {
      session.startTransaction();
      await root
        .db(DATABASE)
        .collection('requests')
        .insertOne({ _id: ids.at(-10) }, { session });
      const killed = spawnCli(['recover'], system.env);
      await until('the recovery waits', async () => (await bulkWrites()).some((op) => op.secs_running >= 1));
      killed.child.kill('SIGKILL');
      expect((await killed.finished).code).to.equal(null);
      await session.abortTransaction();
    });
    await until('its write has ended', async () => (await bulkWrites()).length === 0);
    const recovery = await system.cli(['recover', '--json']);
    expect(recovery.code, recovery.stderr).to.equal(0);
    expect(await allRequests(system)).to.eql(before);
    expect(await system.db.collection('holds').indexExists('oneHolder')).to.equal(true);

    await system.run();
    await system.caughtUp();
    await system.atRest(...ids);
    await until('no order is open', async () => (await system.platform.orders()).every((it) => it.status !== 'open'));
    await expectSound(system);
    const sns = (await system.platform.orders()).flatMap(({ shipments }) => shipments.flatMap((it) => it.sns));
    expect(new Set(sns).size).to.equal(sns.length);
  }).timeout(240_000);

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
