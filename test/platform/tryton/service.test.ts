import { expect } from 'chai';
import { runAudit } from '../../../apps/operations/audit/audit.js';
import { openSystem, spawnCli } from '../../support/system.js';
import { until } from '../../support/until.js';
import { closedAfterEach, newOrder, startStub } from '../fixtures.js';
import { useTryton } from './support.js';

describe('the service with a real Tryton server', () => {
  const tryton = useTryton();
  const closed = closedAfterEach();
  const ISBNS = [
    '9780306406157',
    '9780141439518',
    '9780743273565',
    '9780316769174',
    '9780385737944',
    '9780451524935',
    '9780451461032',
  ];
  let system, worker, settings;
  let count = 0;
  before(async () => {
    settings = {
      OUTBOUND_PLATFORM: 'tryton',
      OUTBOUND_PLATFORM_URL: tryton.url,
      OUTBOUND_PLATFORM_TOKEN: tryton.staff.token,
      OUTBOUND_PLATFORM_POLL: '200ms',
    };
    system = await openSystem(settings);
    worker = await system.run({ simulator: undefined });
  });
  after(() => system?.close());

  /** A book of its own, on both shelves, and a request for one of its copies. */
  async function bookWith(copies) {
    const isbn = ISBNS[count++];
    const made = await tryton.shelve(copies, isbn);
    await system.stock(made);
    const request = (requestId, more = {}) => ({
      requestId,
      businessType: 'purchase',
      address: newOrder('', { recipient: requestId }).address,
      lines: [{ isbn, quantity: 1 }],
      autoConfirm: true,
      ...more,
    });
    return { sns: made.map(({ sn }) => sn), request };
  }
  async function ordered(request) {
    await system.send(request);
    return (await system.untilState(request.requestId, 'ordered')).packages[0].packageId;
  }
  const snsAt = async (requestId, state) => (await system.untilState(requestId, state)).lines[0].sns;
  const cancel = (requestId) => system.send({ command: 'cancel', requestId, attempt: 1 });

  it('ships an order with its named copies, by polling alone', async () => {
    expect(worker.callbackUrl).to.equal(null);
    const { sns, request } = await bookWith(1);
    await tryton.staff.ship(await ordered(request('named')));
    expect(await snsAt('named', 'shipped')).to.eql(sns);
    const [{ shipments }] = (await system.show('named')).packages;
    expect(shipments).to.eql([{ trackingNumber: 'TRK-1', carrier: 'Example Post' }]);
  });

  it('frees the copies of an order that is cancelled before picking', async () => {
    const { sns, request } = await bookWith(1);
    const packageId = await ordered(request('early'));
    await cancel('early');
    await system.untilState('early', 'cancelled');
    expect(await tryton.states(packageId)).to.eql(['cancelled']);
    await tryton.staff.ship(await ordered(request('next')));
    expect(await snsAt('next', 'shipped')).to.eql(sns);
  });

  it('refuses a cancel after shipping', async () => {
    const { sns, request } = await bookWith(1);
    const packageId = await ordered(request('late'));
    // With no worker, the cancel is there before any poll can tell of the shipment.
    await worker.stop();
    await tryton.staff.ship(packageId);
    await system.db.collection('packages').updateOne({ _id: packageId }, { $set: { dueAt: Date.now() + 600_000 } });
    worker = await system.run({ simulator: undefined });
    await cancel('late');
    await until('the cancel has failed', async () =>
      (await system.show('late')).timeline.some(
        ({ type, detail }) => type === 'cancel-failed' && /already-shipped/.test(detail),
      ),
    );
    expect(await snsAt('late', 'shipped')).to.eql(sns);
    expect(await tryton.states(packageId)).to.eql(['done']);
  });

  it('leaves one shipment when a worker is killed in mid-create', async () => {
    const { sns, request } = await bookWith(1);
    await worker.stop();
    const relay = closed(
      await startStub(async (response, { url, headers: { authorization }, body }) => {
        const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
        const answer = await fetch(new URL(url, tryton.url), { method: 'POST', headers, body });
        const text = await answer.text();
        if (JSON.parse(body).method === 'model.stock.shipment.out.create') doomed.child.kill('SIGKILL');
        else response.writeHead(answer.status).end(text);
      }),
    );
    const doomed = system.spawnWorker([], { OUTBOUND_PLATFORM_URL: relay.url + new URL(tryton.url).pathname });
    await system.send(request('killed'));
    await doomed.finished;
    const { _id: packageId } = await system.db.collection('packages').findOne({ state: 'creating' });
    expect(await tryton.states(packageId)).to.eql(['draft']);

    worker = await system.run({ simulator: undefined });
    await system.untilState('killed', 'ordered');
    await tryton.staff.ship(packageId);
    expect(await snsAt('killed', 'shipped')).to.eql(sns);
    expect(await tryton.states(packageId)).to.eql(['done']);
  });

  it('passes outbound platform check', async () => {
    const [{ sn, isbn }] = await tryton.shelve(1, ISBNS.at(-1));
    const check = spawnCli(
      ['platform', 'check', '--yes', '--json', '--sn', sn, '--isbn', isbn, '--ship', '60s'],
      settings,
    );
    await tryton.staff.ship(
      await until('it waits for the warehouse', () => /ship (PKG\S+)\./.exec(check.output.stderr)?.[1]),
    );
    const { code, json } = await check.finished;
    expect([code, ...json().map(({ result }) => result)]).to.eql([0, ...Array(11).fill('kept')]);
  });

  it("ends right after a picker's substitution", async () => {
    const { sns, request } = await bookWith(2);
    const packageId = await ordered(request('swapped'));
    const [named] = await snsAt('swapped', 'ordered');
    const taken = sns.find((sn) => sn !== named);
    await tryton.staff.ship(packageId, { [named]: taken });
    expect(await snsAt('swapped', 'shipped')).to.eql([taken]);
    await system.caughtUp();
    await tryton.staff.ship(await ordered(request('stayed')));
    expect(await snsAt('stayed', 'shipped')).to.eql([named]);
  });

  it('does not sell again the copy that left in one half of a split, and tracks both halves', async () => {
    const { sns, request } = await bookWith(2);
    const [{ isbn }] = request('split').lines;
    const packageId = await ordered(request('split', { lines: [{ isbn, quantity: 2 }] }));
    const halves = await tryton.staff.split(packageId, [sns[1]]);
    await tryton.staff.rpc('stock.shipment.out.wait', [halves]);
    await tryton.staff.ship(halves[1]);
    await cancel('split');
    await until('the cancel has failed', async () =>
      (await system.show('split')).timeline.some(({ type }) => type === 'cancel-failed'),
    );
    await tryton.staff.ship(halves[0]);
    expect(await snsAt('split', 'shipped')).to.have.members(sns);
    const [{ shipments }] = (await system.show('split')).packages;
    expect(shipments.map(({ trackingNumber }) => trackingNumber)).to.have.members(halves.map((id) => `TRK-${id}`));
  });

  it("has a clean audit against Tryton's shipments", async () => {
    await system.caughtUp();
    const { findings, notes, counts } = await runAudit(system.deployment);
    // The check's orders.
    expect([findings, notes]).to.eql([[], ['Orders of another deployment were left out.']]);
    expect(counts.orders).to.be.at.least(6);
  });
});
