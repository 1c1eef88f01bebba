import { randomUUID } from 'node:crypto';
import { expect } from 'chai';
import fc from 'fast-check';
import { MongoClient } from 'mongodb';
import { seededRandom } from '../../local/seeded-random.js';
import { createMemoryPlatform } from '../../local/simulator/memory-platform.js';
import { shelfOf } from '../../local/simulator/shelf.js';
import { startSimulator } from '../../local/simulator/simulator.js';
import { range } from '../../src/collections.js';
import { createHttpPlatform } from '../../src/platform/http-platform.js';
import { testStack } from '../support/stack.js';
import { until } from '../support/until.js';
import { closedAfterEach, newOrder, SECRET, startStub } from './fixtures.js';

const [{ isbn }] = newOrder().items;
const copy = (sn, more = {}) => ({ sn, isbn, warehouse: 'main', condition: 'good', returns: 0, ...more });
const orderOf = (packageId, ...sns) => ({
  ...newOrder(packageId),
  items: sns.map((sn) => ({ sn, isbn, requestId: 'r1', attempt: 1 })),
});
const left = (orders) => orders.flatMap(({ shipments }) => shipments.flatMap(({ sns }) => sns));

function warehouse(copies, behaviour, seed = 1) {
  let time = 0;
  const platform = createMemoryPlatform({
    now: () => time,
    random: seededRandom(seed),
    behaviour,
    shelf: () => copies,
  });
  async function ship(...orders) {
    for (const order of orders) await platform.create(order);
    while (platform.nextDueAt() !== null) {
      time = platform.nextDueAt();
      platform.advance();
    }
    return left(platform.orders());
  }
  return { platform, ship };
}

describe('a simulator with a shelf', () => {
  const closed = closedAfterEach();

  it('takes only a like copy, and the named one when there is no other', async () => {
    const unlike = [copy('x', { condition: 'defective' }), copy('y', { warehouse: 'north' }), copy('z', { isbn: '1' })];
    expect(await warehouse([copy('a'), copy('b'), ...unlike], { substitute: 1 }).ship(orderOf('p', 'a'))).to.eql(['b']);
    expect(await warehouse([copy('a'), ...unlike], { substitute: 1 }).ship(orderOf('p', 'a'))).to.eql(['a']);
  });

  it('lets two orders swap copies', async () => {
    const { ship } = warehouse([copy('a'), copy('b')], { substitute: 1 });
    expect(await ship(orderOf('p', 'a'), orderOf('q', 'b'))).to.eql(['b', 'a']);
  });

  it('ships a copy again only after it came back', async () => {
    const copies = [copy('a')];
    const { ship } = warehouse(copies, {});
    expect(await ship(orderOf('p', 'a'), orderOf('q', 'a'))).to.eql(['a']);
    copies[0].returns++;
    expect(await ship(orderOf('r', 'a'))).to.eql(['a', 'a']);
  });

  it('replaces about the share that it is told', async () => {
    const copies = range(3000).map((number) => copy(`sn${number}`));
    const named = copies.slice(0, 600).map(({ sn }) => sn);
    const sns = await warehouse(copies, { substitute: 1 / 3 }).ship(orderOf('p', ...named));
    expect(sns.filter((sn) => !named.includes(sn)).length).to.be.within(170, 230);
  });

  it('ships as many copies as were ordered and none twice, however few are spare', async () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1, maxLength: 6 });
    const property = fc.asyncProperty(sizes, fc.nat(2), fc.nat(), async (counts, spare, seed) => {
      const named = counts.map((count, order) => range(count).map((number) => `${order}-${number}`));
      const copies = [...named.flat(), ...range(spare).map(String)].map((sn) => copy(sn));
      const { platform, ship } = warehouse(copies, { substitute: 0.5, shipInParts: 0.5 }, seed);
      const sns = await ship(...named.map((names, order) => orderOf(`p${order}`, ...names)));
      expect(platform.orders().map((order) => left([order]).length)).to.eql(counts);
      expect(new Set(sns).size).to.equal(sns.length);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('is needed to substitute', () => {
    const creating = () => createMemoryPlatform({ now: () => 0, random: () => 0, behaviour: { substitute: 0.1 } });
    expect(creating).to.throw('no shelf');
  });

  it("picks from the service's stock, and no copy twice when two simulators share the orders", async () => {
    const mongo = new MongoClient((await testStack()).address('mongodb'));
    const db = mongo.db(`simulator-test-${randomUUID()}`);
    closed({ close: () => db.dropDatabase().then(() => mongo.close()) });
    const sns = range(20).map((number) => `sn${number}`);
    const stored = (_id) => ({ _id, isbn, warehouse: 'main', condition: 'good', writtenOff: _id === 'lost' });
    await db.collection('copies').insertMany([...sns, 'lost'].map(stored));
    const { url: callbackUrl } = closed(await startStub((response) => response.end()));
    const options = {
      port: 0,
      callbackUrl,
      secret: SECRET,
      db,
      shelf: await shelfOf(db),
      behaviour: { substitute: 1 },
    };
    const simulators = [closed(await startSimulator(options)), closed(await startSimulator(options))];
    const clients = simulators.map(({ url }) => createHttpPlatform({ url, token: null, timeoutMs: 20_000 }));
    const shipped = () =>
      until('all orders have shipped', async () => {
        const orders = await simulators[0].orders();
        return orders.every(({ status }) => status === 'shipped') && orders;
      });

    await Promise.all(sns.map((sn, index) => clients[index % 2].create(orderOf(sn, sn))));
    const orders = await shipped();
    expect(left(orders)).to.have.members(sns);
    expect(orders.filter((order) => left([order])[0] !== order.packageId).length).to.be.above(10);

    await db.collection('movements').insertOne({ sn: 'sn3', movement: 'restocked' });
    await clients[1].create(orderOf('again', 'sn3'));
    expect(left(await shipped())).to.have.members([...sns, 'sn3']);
  });
});
