import { expect } from 'chai';
import fc from 'fast-check';
import { createMemoryPlatform } from '../../local/simulator/memory-platform.js';
import { parseCallback } from '../../src/input/callback.js';
import { collect, errorOf, newOrder } from './fixtures.js';

function simulate(behaviour = {}, seed = 1) {
  let time = 0;
  const slept = [];
  const platform = createMemoryPlatform({
    now: () => time,
    random: () => (seed = (seed * 48271) % 2147483647) / 2147483647,
    sleep: async (ms) => void slept.push(ms),
    behaviour,
  });
  /** The callbacks up to a time, or until nothing is left to do. */
  function run(end = Infinity) {
    const callbacks = [];
    for (let due = platform.nextDueAt(); due !== null && due <= end; due = platform.nextDueAt()) {
      time = Math.max(time, due);
      callbacks.push(...platform.advance().map((callback) => ({ at: time, ...callback })));
    }
    if (end !== Infinity) time = end;
    return callbacks;
  }
  return { platform, run, slept };
}

async function withOrder(behaviour, order = newOrder()) {
  const simulation = simulate(behaviour);
  return { ...simulation, answer: await simulation.platform.create(order) };
}
const brief = (callbacks) => callbacks.map(({ at, type, sns, final }) => `${at} ${type} ${sns}${final ? '' : '…'}`);
const statuses = (platform) => platform.orders().map(({ status }) => status);

describe('the model of the platform', () => {
  it('ships after 200 ms, says so once, and answers a repeat with the same order', async () => {
    const { platform, run, answer } = await withOrder({});
    expect(answer.order).to.deep.include({ status: 'open', items: newOrder().items, shipments: [] });
    expect(await platform.create(newOrder('p1', { copies: 1 }))).to.eql(answer);
    const callbacks = run();
    expect(brief(callbacks)).to.eql(['200 shipped sn1,sn2,sn3']);
    const [{ orderId, trackingNumber, sns }] = callbacks;
    expect(platform.orders()).to.have.length(1);
    expect((await platform.query('p1')).order).to.deep.include({
      orderId,
      shipments: [{ trackingNumber, carrier: null, sns }],
    });
  });

  it('ships with the carrier that the order asks for', async () => {
    const { platform, run } = await withOrder({}, { ...newOrder(), shipping: { carrier: 'Example Post' } });
    expect([run()[0].carrier, platform.orders()[0].shipments[0].carrier]).to.eql(['Example Post', 'Example Post']);
  });

  it('ships one SN in two orders, and lists orders by time', async () => {
    const { platform, run } = await withOrder({}, newOrder('z'));
    run(10);
    await platform.create(newOrder('a'));
    expect(run().flatMap(({ sns }) => sns)).to.have.length(6);
    expect((await collect(platform.ordersSince(0))).map(({ packageId }) => packageId)).to.eql(['z', 'a']);
    expect((await collect(platform.ordersSince(10))).map(({ packageId }) => packageId)).to.eql(['a']);
  });

  for (const [fault, cause, atOnce, atLast] of [
    [{ outage: true }, /503/, [], []],
    [{ rateLimit: 1 }, /429/, [], []],
    [{ errorBeforeEffect: 1 }, /500/, [], []],
    [{ errorAfterEffect: 1 }, /500/, ['open'], ['shipped']],
    [{ hangAfterEffect: 1 }, /no answer/, ['open'], ['shipped']],
    [{ hangWithLateEffect: 1 }, /no answer/, [], ['shipped']],
    [{ hangWithoutEffect: 1 }, /no answer/, [], []],
    [{ answerAfterMs: 6000 }, /no answer/, ['open'], ['shipped']],
  ]) {
    it(`leaves a create unknown with ${JSON.stringify(fault)}`, async () => {
      const { platform, run, answer } = await withOrder(fault);
      expect(answer.cause).to.match(cause);
      expect(statuses(platform)).to.eql(atOnce);
      run();
      expect(statuses(platform)).to.eql(atLast);
    });
  }

  it('lands a late create after a cancel found nothing', async () => {
    const { platform, run } = await withOrder({ hangWithLateEffect: 1, faultyCalls: ['create'] });
    expect(await platform.cancel('p1')).to.eql({ outcome: 'not-found' });
    expect(brief(run())).to.eql(['1200 shipped sn1,sn2,sn3']);
  });

  it('does not revive a cancelled order when its first create lands late', async () => {
    const { platform, run } = await withOrder({ hangWithLateEffect: 1 });
    platform.setBehaviour({});
    await platform.create(newOrder());
    await platform.cancel('p1');
    expect(brief(run())).to.eql(['0 cancelled ']);
    expect(statuses(platform)).to.eql(['cancelled']);
  });

  it('cannot list during an outage', async () => {
    expect(await errorOf(collect(simulate({ outage: true }).platform.ordersSince(0)))).to.be.an('error');
  });

  it('remembers a refusal', async () => {
    const { platform, answer } = await withOrder({ refuseOrder: 1 });
    platform.setBehaviour({});
    expect(answer).to.eql({ outcome: 'refused', reason: 'undeliverable' });
    expect(await platform.create(newOrder())).to.eql(answer);
    expect(await platform.query('p1')).to.eql({ outcome: 'not-found' });
  });

  for (const [behaviour, first, callbacks, last] of [
    [{}, 'cancelled', ['0 cancelled '], 'cancelled'],
    [{ cancelRefused: 1 }, 'refused', ['200 shipped sn1,sn2,sn3'], 'refused'],
    [{ cancelRefused: 1, cancelOnItsOwn: 1 }, 'refused', ['200 shipped sn1,sn2,sn3'], 'refused'],
    [{ cancelPending: 1, shipAfterMs: null }, 'open', ['1000 cancelled '], 'cancelled'],
    [{ cancelPending: 1 }, 'open', ['200 shipped sn1,sn2,sn3'], 'refused'],
    [{ cancelOvertaken: 1, shipAfterMs: null }, 'open', ['0 shipped sn1,sn2,sn3'], 'refused'],
    [{ hangWithLateEffect: 1, faultyCalls: ['cancel'], lateMs: 50 }, 'unknown', ['50 cancelled '], 'cancelled'],
  ]) {
    it(`answers a cancel ${first}, then ${last}, with ${JSON.stringify(behaviour)}`, async () => {
      const { platform, run } = await withOrder(behaviour);
      const cancel = () => platform.cancel('p1').then(({ order, outcome }) => order?.status ?? outcome);
      expect(await cancel()).to.equal(first);
      platform.setBehaviour({});
      expect(brief(run())).to.eql(callbacks);
      expect(await cancel()).to.equal(last);
    });
  }

  it('refuses a cancel once one part has shipped', async () => {
    const { platform, run } = await withOrder({ shipInParts: 1 });
    run(200);
    expect(await platform.cancel('p1')).to.eql({ outcome: 'refused', reason: 'already-shipped' });
    expect(platform.intervene('p1', 'cancel').status).to.equal('open');
  });

  for (const [behaviour, callbacks, status] of [
    [{ shipInParts: 1 }, ['200 shipped sn1…', '300 shipped sn2…', '400 shipped sn3'], 'shipped'],
    [{ shipInParts: 1, parts: 2, callbackOutOfOrder: 1 }, ['300 shipped sn2,sn3', '1300 shipped sn1…'], 'shipped'],
    [{ callbackNever: 1 }, [], 'shipped'],
    [{ callbackAfterMs: 30 }, ['230 shipped sn1,sn2,sn3'], 'shipped'],
    [{ cancelOnItsOwn: 1 }, ['200 cancelled '], 'cancelled'],
  ]) {
    it(`calls back as told by ${JSON.stringify(behaviour)}`, async () => {
      const { platform, run } = await withOrder(behaviour);
      expect(brief(run())).to.eql(callbacks);
      expect(statuses(platform)).to.eql([status]);
    });
  }

  it('repeats a callback under its id', async () => {
    const [first, ...rest] = (await withOrder({ callbackTwice: 1 })).run();
    expect(rest).to.eql([{ ...first, at: 1200 }]);
  });

  it('calls back while the answer to the create is on its way', async () => {
    const { run, slept, answer } = await withOrder({ callbackBeforeAnswer: 1 });
    expect([answer.order.status, slept]).to.eql(['open', [1000]]);
    expect(brief(run())).to.eql(['0 shipped sn1,sn2,sn3']);
  });

  it('ships one copy short, even when that leaves nothing', async () => {
    for (const copies of [3, 1]) {
      const { platform, run } = await withOrder({ shipShort: 1 }, newOrder('p1', { copies }));
      const [{ sns, final }] = run();
      expect([sns.length, final, platform.orders()[0].shipments[0].sns]).to.eql([copies - 1, true, sns]);
    }
  });

  it('lies in callbacks, never in the order', async () => {
    const lies = { callbackUnknownOrder: 1, callbackWrongOrderId: 1, callbackForeignSn: 1, foreignSn: 'other' };
    const { platform, run } = await withOrder(lies);
    const [unknownOrder, wrongId, foreign] = run();
    const [order] = platform.orders();
    expect(await platform.query(unknownOrder.packageId)).to.eql({ outcome: 'not-found' });
    expect([wrongId.packageId, wrongId.orderId === order.orderId]).to.eql(['p1', false]);
    expect(foreign.sns).to.eql(['sn1', 'sn2', 'sn3', 'other']);
    expect(order.shipments[0].sns).to.eql(['sn1', 'sn2', 'sn3']);
    expect(new Set([unknownOrder, wrongId, foreign].map(({ callbackId }) => callbackId)).size).to.equal(3);
  });

  it("keeps one recipient's order open until it is shipped on demand", async () => {
    const { platform, run } = await withOrder({ byRecipient: { 'Ada Reader': { shipAfterMs: null } } });
    await platform.create(newOrder('p2', { recipient: 'constructor' }));
    run();
    expect(statuses(platform)).to.eql(['open', 'shipped']);
    expect(platform.intervene('p1', 'ship').status).to.equal('shipped');
    expect(run().map(({ packageId }) => packageId)).to.eql(['p1']);
    expect(platform.intervene('p3', 'ship')).to.equal(null);
  });

  it('refuses a misspelt or impossible setting', () => {
    expect(() => simulate({ shipShrot: 1 })).to.throw(/shipShrot/);
    expect(() => simulate({ byRecipient: { Ada: { shipShort: 50 } } })).to.throw(/shipShort/);
  });

  it('keeps the contract under every mix of faults, comes to rest, and replays from its seed', async () => {
    const faults = `rateLimit errorBeforeEffect errorAfterEffect hangAfterEffect hangWithLateEffect hangWithoutEffect
      refuseOrder cancelOnItsOwn shipShort shipInParts cancelRefused cancelPending cancelOvertaken callbackBeforeAnswer
      callbackNever callbackTwice callbackOutOfOrder callbackUnknownOrder callbackWrongOrderId callbackForeignSn`;
    const behaviours = fc.dictionary(fc.constantFrom(...faults.split(/\s+/)), fc.constantFrom(0.2, 0.6));
    const call = fc.tuple(fc.constantFrom('create', 'cancel', 'query'), fc.constantFrom('p1', 'p2'), fc.nat(300));

    async function play(behaviour, calls, seed) {
      const { platform, run } = simulate(behaviour, seed);
      const [answers, callbacks] = [[], []];
      let time = 0;
      for (const [kind, id, pause] of calls) {
        answers.push({ kind, id, ...(await platform[kind](kind === 'create' ? newOrder(id) : id)) });
        callbacks.push(...run((time += pause)));
      }
      return { answers, callbacks: [...callbacks, ...run()], orders: platform.orders() };
    }

    const seeds = fc.integer({ min: 1, max: 2 ** 31 - 2 });
    const property = fc.asyncProperty(behaviours, fc.array(call, { minLength: 6 }), seeds, async (...input) => {
      const history = await play(...input);
      const { answers, callbacks, orders } = history;
      for (const { kind, id, outcome, order } of answers) {
        const last = orders.find(({ packageId }) => packageId === id);
        if (outcome === 'refused') expect(last?.status).to.equal(kind === 'create' ? undefined : 'shipped');
        if (order && order.status !== 'open') expect(last).to.eql(order);
      }
      for (const { status, shipments } of orders) {
        const sns = shipments.flatMap(({ sns }) => sns);
        expect(status).to.equal(shipments.length > 0 ? 'shipped' : 'cancelled');
        expect(new Set(sns).size).to.equal(sns.length);
      }
      for (const { at, ...callback } of callbacks) expect(parseCallback(callback)).to.deep.include(callback);
      expect(await play(...input)).to.eql(history);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
