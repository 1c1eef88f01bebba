import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { expect } from 'chai';
import { MongoClient } from 'mongodb';
import { receive } from '../../local/simulator/model.js';
import { openMongoStore } from '../../local/simulator/mongo-store.js';
import { startSimulator } from '../../local/simulator/simulator.js';
import { createMemoryStore } from '../../local/simulator/store.js';
import { createHttpPlatform } from '../../src/platform/http-platform.js';
import { testStack } from '../support/stack.js';
import { until } from '../support/until.js';
import { closedAfterEach, newOrder, SECRET, startStub } from './fixtures.js';

describe("the simulator's store", () => {
  const closed = closedAfterEach();
  const clientOf = (url) => createHttpPlatform({ url, token: null, timeoutMs: 20_000 });
  let mongoUrl, mongo, db;
  before(async () => {
    mongoUrl = (await testStack()).address('mongodb');
    mongo = new MongoClient(mongoUrl);
    db = mongo.db(`simulator-test-${randomUUID()}`);
  });
  beforeEach(() => db.collection('simulatedPlatformOrders').deleteMany());
  after(async () => {
    await db?.dropDatabase();
    await mongo?.close();
  });

  function stored(packageId, now, behaviour = {}, version = 1) {
    const call = { kind: 'create', packageId, order: newOrder(packageId) };
    return { version, state: receive(null, call, { now, random: () => 0, behaviour }).state };
  }
  const ids = (found) => found.map(({ state }) => state.packageId);

  for (const [name, open] of [
    ['memory', createMemoryStore],
    ['MongoDB', () => openMongoStore(db)],
  ]) {
    it(`lets one writer of each version win, in ${name}`, async () => {
      const store = await open();
      for (const version of [1, 2]) {
        const rivals = [stored('p1', 1, {}, version), stored('p1', 2, {}, version)];
        const won = await Promise.all(rivals.map((rival) => store.swap(rival)));
        expect(won).to.have.members([true, false]);
        expect(await store.get('p1')).to.eql(rivals[won.indexOf(true)]);
      }
    });

    it(`finds due work and pages through orders of one instant, in ${name}`, async () => {
      const store = await open();
      expect(await store.nextDueAt()).to.equal(null);
      await store.swap(stored('refused', 5, { refuseOrder: 1 }));
      await store.swap(stored('c', 5, { shipAfterMs: null }));
      await store.swap(stored('a', 9));
      await store.swap(stored('b', 5));
      expect(await store.nextDueAt()).to.equal(205);
      expect(ids(await store.due(205, 9))).to.eql(['b']);
      expect(ids(await store.due(999, 9))).to.eql(['b', 'a']);
      expect(ids(await store.after({ createdAt: 0, packageId: '' }, 2))).to.eql(['b', 'c']);
      expect(ids(await store.after({ createdAt: 5, packageId: 'b' }, 9))).to.eql(['c', 'a']);
    });
  }

  it('makes two simulators one platform', async () => {
    const bridge = closed(await startStub((response) => response.end()));
    const options = { port: 0, callbackUrl: bridge.url, secret: SECRET, db };
    const simulators = [closed(await startSimulator(options)), closed(await startSimulator(options))];
    const packageIds = Array.from({ length: 20 }, (_, index) => `p${index}`);
    await Promise.all(packageIds.flatMap((id) => simulators.map(({ url }) => clientOf(url).create(newOrder(id)))));
    const store = await openMongoStore(db);
    await until('no work is left', async () => (await store.nextDueAt()) === null);
    expect(bridge.calls.map(({ body }) => JSON.parse(body).packageId)).to.have.members(packageIds);
    expect((await simulators[0].orders()).map(({ status }) => status)).to.eql(packageIds.map(() => 'shipped'));
  });

  it('loses no order or callback when its process is killed', async () => {
    const broken = closed(await startStub((response) => response.writeHead(503).end()));
    const args = ['--callback-url', broken.url, '--mongo-url', mongoUrl, '--database', db.databaseName];
    const child = spawn(process.execPath, ['--import=tsx', 'local/simulator/main.ts', ...args], {
      env: { ...process.env, SIMULATOR_SECRET: SECRET },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    const { close: kill } = closed({ close: () => (child.kill('SIGKILL'), exited) });
    const url = String(await once(child.stdout, 'data')).trim();
    const { order } = await clientOf(url).create(newOrder());
    await until('a callback is refused', () => broken.calls.length > 0);
    await kill();

    const bridge = closed(await startStub((response) => response.end()));
    const next = closed(await startSimulator({ port: 0, callbackUrl: bridge.url, secret: SECRET, db }));
    expect((await until('the callback is sent again', () => bridge.calls[0])).body).to.eql(broken.calls[0].body);
    expect((await clientOf(next.url).query('p1')).order).to.include({ orderId: order.orderId, status: 'shipped' });
  });
});
