import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { pino } from 'pino';
import { Webhook } from 'standardwebhooks';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { startService } from '../../apps/worker/service.js';
import { startSimulator } from '../../local/simulator/simulator.js';
import { listFlags } from '../../processors/dispatch/index.js';
import { range } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { startStub } from '../platform/fixtures.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';
import { KEEP_OPEN, openWithPlatform } from './maintenance/support.js';

const newSecret = () => `whsec_${randomBytes(24).toString('base64')}`;

/** A warehouse system whose feed and list are whatever a test puts there. It takes no orders. */
async function startPartner() {
  const [feed, listed] = [[], []];
  const stub = await startStub((response, { url }) => {
    const { pathname, searchParams } = new URL(url, 'http://127.0.0.1');
    const from = Number(searchParams.get('cursor') ?? feed.length);
    const body = {
      '/stock/movements': { movements: feed.slice(from), cursor: String(feed.length), hasMore: false },
      '/stock': { copies: listed, cursor: 'end', hasMore: false },
      '/orders': { orders: [], nextCursor: null },
    }[pathname];
    response.writeHead(body ? 200 : 404).end(JSON.stringify(body));
  });
  return { ...stub, feed, listed };
}

const helpersFor = (current) => ({
  untilCopy: (sn, fields) =>
    until(`${sn} is ${JSON.stringify(fields)}`, async () =>
      expect(await traceCopy(current().db, sn)).to.include(fields),
    ),
  untilFlagged: (sn) =>
    until(`${sn} is flagged`, async () => (await listFlags(current().db)).find(({ sns }) => sns.includes(sn))),
  untilFeeds: (count) =>
    until('the feeds have begun', async () => (await current().db.collection('feeds').countDocuments()) === count),
});

describe("two platforms' feeds", () => {
  const [isbn, southSecret] = [newIsbn(), newSecret()];
  let system, south, service;
  let sequence = 0;
  const { untilCopy, untilFlagged, untilFeeds } = helpersFor(() => system);
  const inMain = (type, sn, more = {}) => system.platform.enter([{ type, sn, isbn, warehouse: 'main', ...more }]);
  const inSouth = (type, sn, more = {}) =>
    south.feed.push({ type, sn, isbn, warehouse: 'South', sequence: ++sequence, ...more });
  /** All that south has said so far has been applied. */
  async function southIsRead() {
    inSouth('received', `marker${sequence}`);
    await untilCopy(south.feed.at(-1).sn, { status: 'available' });
  }

  before(async () => {
    south = await startPartner();
    system = await openWithPlatform(KEEP_OPEN, {
      OUTBOUND_PLATFORMS: JSON.stringify({ south: { url: south.url, webhookSecret: southSecret } }),
    });
    service = await system.run();
    await untilFeeds(2);
  });
  after(() => Promise.all([system?.close(), south?.close()]));

  it('make one copy of one that was entered twice, with the grade that it has here', async () => {
    await system.stock([{ sn: 'twice', isbn, grade: 'like-new', warehouse: 'south' }]);
    inSouth('received', 'twice', { grade: 'good' });
    await southIsRead();
    await untilCopy('twice', { status: 'available', grade: 'like-new' });
  });

  it('flag what cannot be applied, and go on', async () => {
    inSouth('received', 'bad-isbn', { isbn: '123' });
    inSouth('received', 'bad-grade', { grade: 'shiny' });
    inSouth('received', 'not-theirs', { warehouse: 'main' });
    await southIsRead();
    expect((await untilFlagged('bad-grade')).detail).to.include('There is no grade "shiny"');
    expect((await untilFlagged('not-theirs')).detail).to.include('warehouse main has another platform');
    await untilFlagged('bad-isbn');
    expect((await system.cli(['flags', 'list'])).stdout).to.include('stock-feed: The feed of the platform of south');
  });

  it('put nothing back on sale that came out of order, or that a person took off', async () => {
    south.feed.push({ type: 'written-off', sn: 'overtaken', isbn, sequence: 900 });
    inSouth('received', 'overtaken');
    inSouth('received', 'overruled');
    await southIsRead();
    await system.stock([{ operation: 'write-off', sn: 'overruled', isbn }]);
    for (const type of ['written-off', 'received']) inSouth(type, 'overruled');
    expect((await untilFlagged('overruled')).detail).to.include('restore it');
    await untilCopy('overruled', { status: 'written-off' });
    expect(await system.stock([{ sn: 'overtaken', isbn }])).to.have.nested.property('0.reason', 'left-already');
  });

  it('hand a copy from one to the other in either order, and say nothing else about the other', async () => {
    for (const sn of ['early', 'late', 'ours']) await inMain('received', sn);
    await untilCopy('ours', { status: 'available' });
    inSouth('written-off', 'ours');
    inSouth('received', 'early');
    await Promise.all(['ours', 'early'].map(untilFlagged));
    for (const sn of ['early', 'late']) await inMain('written-off', sn);
    await untilCopy('late', { status: 'written-off' });
    inSouth('received', 'late');
    for (const sn of ['early', 'late']) await untilCopy(sn, { status: 'available', warehouse: 'south' });
    await untilCopy('ours', { status: 'available', warehouse: 'main' });
  });

  it("believe no callback about another's order, and no return of an earlier shipment", async () => {
    const sell = async (id) => {
      await system.send(reserve(id, { [isbn]: 1 }, { autoConfirm: true }));
      return (await system.untilState(id, 'ordered')).packages[0];
    };
    const { packageId, orderId } = await sell('first');
    const [body, at] = [
      JSON.stringify({ callbackId: 'c', packageId, orderId, type: 'shipped', sns: ['ours'], platform: 'default' }),
      new Date(),
    ];
    const headers = {
      'webhook-id': 'c',
      'webhook-timestamp': String(Math.floor(at / 1000)),
      'webhook-signature': new Webhook(southSecret).sign('c', at, body),
    };
    expect((await fetch(service.callbackUrl, { method: 'POST', headers, body })).status).to.equal(204);
    await until('it is flagged', async () => (await listFlags(system.db)).some((it) => it.packageId === packageId));
    await untilCopy('ours', { status: 'held' });

    await system.platform.intervene(packageId, 'ship');
    await inMain('returned', 'ours', { packageId });
    await untilCopy('ours', { status: 'available' });
    await system.platform.intervene((await sell('second')).packageId, 'ship');
    await system.untilState('second', 'shipped');
    await inMain('returned', 'ours', { packageId });
    await inMain('received', 'last');
    await untilCopy('last', { status: 'available' });
    await system.caughtUp();
    await untilCopy('ours', { status: 'shipped' });
  });

  it('keep an order with its platform when the settings change', async () => {
    await system.send(reserve('settled', { [isbn]: 1 }, { autoConfirm: true }));
    await system.untilState('settled', 'ordered');
    await service.stop();
    const newcomer = await startSimulator({ port: 0, callbackUrl: service.callbackUrl, secret: newSecret() });
    const logger = pino({ enabled: false });
    const runWith = (more) =>
      startService(loadConfig({ ...system.env, OUTBOUND_PLATFORM_URL: newcomer.url, ...more }), {
        roles: ['requests', 'matching', 'dispatch'],
        logger,
      });
    let worker = await runWith({});
    try {
      await system.send({ command: 'cancel', requestId: 'settled', attempt: 1 });
      await until('it says why it waits', () =>
        system.db.collection('packages').findOne({ lastFailure: /not at the new address/ }),
      );
      await worker.stop();
      worker = await runWith({ OUTBOUND_PLATFORMS: JSON.stringify({ former: { url: system.platform.url } }) });
      await system.untilState('settled', 'cancelled');
      expect([await newcomer.orders(), (await system.ordersOf('settled'))[0].status]).to.eql([[], 'cancelled']);
    } finally {
      await Promise.all([worker.stop(), newcomer.close()]);
    }
  });
});

describe('the feed of an upgraded deployment', () => {
  const isbn = newIsbn();
  const copies = copiesOf(isbn, 120);
  const [lost, unlisted, quarantined, moved] = copies.map(({ sn }) => sn);
  let system, partner;
  const { untilCopy, untilFeeds } = helpersFor(() => system);
  const tell = (type, sn) => partner.feed.push({ type, sn, isbn, warehouse: 'main', sequence: partner.feed.length });
  const sync = (...flags) => system.cli(['platform', 'sync', ...flags]);

  before(async () => {
    partner = await startPartner();
    system = await openSystem({
      OUTBOUND_PLATFORM_URL: partner.url,
      OUTBOUND_PLATFORM_POLL: '200ms',
      OUTBOUND_WEBHOOK_SECRET: newSecret(),
    });
    await system.db.collection('layout').updateOne({}, { $set: { isUpgraded: true } });
    await system.run({ simulator: undefined });
    await untilFeeds(1);
    await system.stock(copies);
    await system.stock([{ operation: 'write-off', sn: quarantined, isbn }]);
  });
  after(() => Promise.all([system?.close(), partner?.close()]));

  it('only takes copies off sale, and the status says what waits', async () => {
    tell('received', 'waits');
    tell('written-off', lost);
    await untilCopy(lost, { status: 'written-off' });
    expect(await traceCopy(system.db, 'waits')).to.equal(null);
    expect((await system.cli(['status'])).stdout).to.include('1 other movements wait: run `outbound platform sync`');
  });

  it('is not synced with a list that is cut short', async () => {
    partner.listed.push(
      ...copies.slice(2, 50).map(({ sn }) => ({ sn, isbn, warehouse: sn === moved ? 'annex' : 'MAIN' })),
    );
    const { code, stderr } = await sync('--apply');
    expect([code, stderr]).to.satisfy(([code, text]) => code === 1 && /Nothing was changed.*--confirm 72/.test(text));
    partner.listed.push(...[...copies.slice(50), { sn: 'waits' }].map(({ sn }) => ({ sn, isbn, warehouse: 'main' })));
  });

  it('has the audit name what is on sale and not on hand', async () => {
    const { findings } = await runAudit(system.deployment);
    expect(findings.map(({ kind, subject }) => `${kind} ${subject}`)).to.have.members(
      [unlisted, moved].map((sn) => `not-on-hand ${sn}`),
    );
  });

  it('is turned on by a sync, which restores nothing', async () => {
    const rows = (await sync('--apply', '--confirm', '3', '--json')).json();
    expect(Object.fromEntries(rows.slice(0, -1).map(({ sn, operation }) => [sn, operation]))).to.eql({
      [quarantined]: null,
      [moved]: 'move',
      [unlisted]: 'write-off',
      waits: 'receive',
    });
    for (const index of range(2)) tell('received', `new${index}`);
    await untilCopy('new1', { status: 'available' });
    await untilCopy(quarantined, { status: 'written-off' });
    expect((await system.cli(['status'])).stdout).to.include('its stock feed is on');
  });
});
