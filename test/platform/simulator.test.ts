import { expect } from 'chai';
import { pino } from 'pino';
import { startSimulator } from '../../local/simulator/simulator.js';
import { LIMITS } from '../../src/contract/limits.js';
import { createBridge } from '../../apps/http/bridge.js';
import { createHttpPlatform } from '../../src/platform/http-platform.js';
import { until } from '../support/until.js';
import { closedAfterEach, collect, errorOf, newOrder, SECRET, startStub } from './fixtures.js';

describe('the client, the simulator and the bridge over HTTP', () => {
  const closed = closedAfterEach();
  async function start(behaviour = {}, { timeoutMs = 20_000, otherUrls = [] } = {}) {
    const callbacks = [];
    const publish = async (callback) => void callbacks.push(callback);
    const bridge = closed(
      createBridge({ platforms: [{ name: 'default', secrets: [SECRET] }], publish, logger: pino({ enabled: false }) }),
    );
    const callbackUrl = [...otherUrls, `${await bridge.listen({ host: '127.0.0.1', port: 0 })}/callbacks`];
    const simulator = closed(await startSimulator({ port: 0, callbackUrl, secret: SECRET, token: 't', behaviour }));
    const control = (method, path, body) =>
      fetch(simulator.url + path, {
        method,
        headers: { authorization: 'Bearer t', ...(body && { 'content-type': 'application/json' }) },
        body: body && JSON.stringify(body),
      });
    const platform = createHttpPlatform({ url: simulator.url, token: 't', timeoutMs });
    return { simulator, platform, callbacks, control };
  }

  it('takes an order to shipped, whatever its package id', async () => {
    const { platform, callbacks } = await start();
    const packageId = 'main/7:书 %41?';
    const { order } = await platform.create(newOrder(packageId));
    const { orderId, trackingNumber, sns } = await until('the callback comes', () => callbacks[0]);
    expect([orderId, sns]).to.eql([order.orderId, ['sn1', 'sn2', 'sn3']]);
    const shipped = {
      outcome: 'order',
      order: { ...order, status: 'shipped', shipments: [{ trackingNumber, carrier: null, sns }] },
    };
    expect(await platform.query(packageId)).to.eql(shipped);
    expect(await platform.create(newOrder(packageId))).to.eql(shipped);
    expect(await platform.cancel(packageId)).to.eql({ outcome: 'refused', reason: 'already-shipped' });
  });

  it('ships and lists the largest orders', async () => {
    const { platform, callbacks } = await start({ shipAfterMs: 0 });
    const { items, ...order } = newOrder('p1', { copies: LIMITS.copiesPerPackage });
    for (const item of items) {
      Object.assign(item, { sn: item.sn.padEnd(LIMITS.snBytes, 'x'), requestId: 'r'.repeat(LIMITS.idBytes) });
    }
    for (const packageId of ['p1', 'p2']) await platform.create({ ...order, packageId, items });
    await until('both callbacks come', () => callbacks.length === 2);
    expect(callbacks[0].sns).to.have.length(LIMITS.copiesPerPackage);
    expect(await collect(platform.ordersSince(0))).to.have.length(2);
  });

  it('gives each answer to a create and a cancel', async () => {
    const { platform, callbacks } = await start({
      shipAfterMs: null,
      byRecipient: { No: { refuseOrder: 1 }, Firm: { cancelRefused: 1 }, Slow: { cancelPending: 1, lateMs: 20 } },
    });
    const create = (recipient) => platform.create(newOrder(recipient, { recipient }));
    expect(await create('No')).to.eql({ outcome: 'refused', reason: 'undeliverable' });
    await Promise.all(['Plain', 'Firm', 'Slow'].map(create));
    expect(await platform.cancel('No')).to.eql({ outcome: 'not-found' });
    expect(await platform.cancel('Firm')).to.eql({ outcome: 'refused', reason: 'already-picking' });
    expect((await platform.cancel('Plain')).order.status).to.equal('cancelled');
    expect((await platform.cancel('Slow')).order.status).to.equal('open');
    await until('both cancels are announced', () => callbacks.filter(({ type }) => type === 'cancelled').length === 2);
    expect((await platform.cancel('Slow')).order.status).to.equal('cancelled');
  });

  it('changes its behaviour over HTTP, and keeps the old one when the new is invalid', async () => {
    const { platform, control } = await start();
    expect((await control('PUT', '/behaviour', { rateLimit: 1, retryAfterSeconds: 3 })).status).to.equal(204);
    expect((await control('PUT', '/behaviour', { rateLimit: 'no' })).status).to.equal(400);
    expect(await platform.create(newOrder())).to.eql({ outcome: 'unknown', cause: 'HTTP 429', retryAfterMs: 3000 });
    await control('PUT', '/behaviour', { outage: true });
    expect((await errorOf(collect(platform.ordersSince(0))))?.message).to.match(/503/);
    await control('PUT', '/behaviour', {});
    expect(await platform.query('p1')).to.eql({ outcome: 'not-found' });
  });

  it('hangs past the timeout and lands the create later', async () => {
    const { platform, callbacks } = await start({ hangWithLateEffect: 1, lateMs: 50 }, { timeoutMs: 300 });
    expect(await platform.create(newOrder())).to.include({ cause: 'no answer within 300 ms' });
    expect(await until('the callback comes', () => callbacks[0])).to.include({ packageId: 'p1', type: 'shipped' });
  });

  it('calls back before it answers the create, and closes with that call still open', async () => {
    const { simulator, platform, callbacks } = await start({ callbackBeforeAnswer: 1, lateMs: 600_000 });
    const answer = platform.create(newOrder());
    await until('the callback comes', () => callbacks[0]);
    await simulator.close();
    expect(await answer).to.include({ cause: 'connection failed (ECONNRESET)' });
  });

  it('tries a callback at each URL until one acknowledges it', async () => {
    const broken = closed(await startStub((response) => response.writeHead(503).end()));
    const { platform, callbacks } = await start({ shipAfterMs: 0 }, { otherUrls: [broken.url] });
    let made = 0;
    await until('an order begins at the broken URL', async () => {
      await platform.create(newOrder(`p${made++}`));
      return broken.calls.length > 0;
    });
    await until('every callback comes', () => callbacks.length === made);
    expect(callbacks.map(({ callbackId }) => callbackId)).to.include(broken.calls[0].headers['webhook-id']);
  });

  it('ships and cancels on demand', async () => {
    const { simulator, platform, callbacks, control } = await start({ shipAfterMs: null });
    await Promise.all([platform.create(newOrder('p1')), platform.create(newOrder('p2'))]);
    expect(await simulator.intervene('p1', 'ship')).to.include({ status: 'shipped' });
    expect(await (await control('POST', '/warehouse/p2/cancel')).json()).to.include({ status: 'cancelled' });
    expect((await control('POST', '/warehouse/p3/ship')).status).to.equal(404);
    await until('both callbacks come', () => callbacks.length === 2);
  });

  it('pages through many orders, and calls back once for each', async () => {
    const { simulator, platform, callbacks } = await start();
    const ids = Array.from({ length: 250 }, (_, index) => `p${index}`);
    await Promise.all(ids.map((id) => platform.create(newOrder(id))));
    await until('all callbacks come', () => callbacks.length >= ids.length);
    expect(callbacks.map(({ packageId }) => packageId)).to.have.members(ids);
    const listed = await collect(platform.ordersSince(0));
    expect(listed.map(({ packageId }) => packageId)).to.have.members(ids);
    expect(await simulator.orders()).to.eql(listed);
    expect(await collect(platform.ordersSince(Date.now() + 1))).to.eql([]);
  });

  it('holds a client to the token and the idempotency key', async () => {
    const { simulator, control } = await start();
    const stranger = createHttpPlatform({ url: simulator.url, token: null, timeoutMs: 20_000 });
    expect((await stranger.create(newOrder())).cause).to.match(/401/);
    expect((await control('POST', '/orders', newOrder())).status).to.equal(400);
    expect(await simulator.orders()).to.eql([]);
  });
});
