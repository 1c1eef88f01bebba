import { expect } from 'chai';
import { pino } from 'pino';
import { createMemoryPlatform } from '../../local/simulator/memory-platform.js';
import { dispatchProcessor } from '../../processors/dispatch/index.js';
import { range } from '../../src/collections.js';
import { Warehouses } from '../../src/warehouses.js';
import { Scheduler } from '../simulation/scheduler.js';
import { newOrder } from './fixtures.js';

const platforms = [{ name: 'default', address: 'here', warehouses: [] }];
const SETTINGS = { platforms, concurrency: 64, timeoutMs: 10_000, pollMs: 600_000 };
const STEP_MS = 10;
const POISON = { byRecipient: { Poison: { errorBeforeEffect: 1, faultyCalls: ['create'] } } };

/** Dispatch and the simulator on a virtual clock. A step takes its timers, earliest first, as the engine's does. */
function startDispatch(behaviour) {
  const scheduler = new Scheduler(0);
  const clock = {
    now: () => scheduler.now,
    after(milliseconds, call) {
      let isCancelled = false;
      scheduler.after(milliseconds, () => isCancelled || call());
      return () => (isCancelled = true);
    },
  };
  const sleep = (milliseconds) => new Promise((resolve) => scheduler.after(milliseconds, resolve));
  const model = createMemoryPlatform({ now: clock.now, random: () => 0, timeoutMs: SETTINGS.timeoutMs, sleep });
  const behave = (next) => model.setBehaviour({ shipAfterMs: null, ...next });
  behave(behaviour);
  const calls = [];
  const orderedAt = new Map();
  const through = (kind) => async (subject) => {
    calls.push(clock.now());
    const answer = await model[kind](subject);
    if (answer.outcome === 'order') orderedAt.set(answer.order.packageId, clock.now());
    return answer;
  };
  const platform = { create: through('create'), query: through('query') };

  const logged = [];
  const logger = pino({}, { write: (line) => logged.push(JSON.parse(line).msg) });
  const watched = { failing: null };
  const watcher = { onCall() {}, onFailing: (failing) => (watched.failing = failing) };
  const processor = dispatchProcessor(new Map([['default', { platform, watcher }]]), SETTINGS, {
    readWarehouses: async () => new Warehouses([], 'main'),
  });
  const inbox = [];
  const packages = new Map();
  const state = { find: async (_, ids) => ids.flatMap((id) => packages.get(id) ?? []) };
  const store = processor.open({ state, clock, logger, tell: (delivery) => inbox.push(delivery), wake() {} });

  async function step() {
    const now = clock.now();
    const capacity = store.timerCapacity('default');
    const due = capacity > 0 ? [...packages.values()].filter(({ dueAt }) => dueAt <= now) : [];
    const timers = due.sort((a, b) => a.dueAt - b.dueAt).slice(0, capacity);
    const deliveries = [
      ...inbox.splice(0),
      ...timers.map(({ _id: id }) => ({ partition: 0, message: { kind: 'Due', id } })),
    ];
    if (deliveries.length === 0) return;
    await store.load(deliveries, now);
    for (const delivery of deliveries) {
      store.set(
        delivery,
        processor.decide(store.get(delivery), delivery.message, { now, partition: 0, layout: {} }).state,
      );
    }
    for (const { document } of store.flush()) packages.set(document._id, document);
    store.committed()();
  }

  let sealed = 0;
  return {
    behave,
    logged,
    watched,
    orderedAt,
    store,
    seal(count, recipient = 'Ada Reader') {
      return range(count).map(() => {
        const { items, ...order } = newOrder(`p${++sealed}`, { recipient });
        const parts = [
          { requestId: 'r', attempt: 1, part: 1, round: 1, copies: [{ isbn: items[0].isbn, sns: ['sn'] }] },
        ];
        inbox.push({ partition: 0, message: { kind: 'Sealed', ...order, shipping: null, parts } });
        return order.packageId;
      });
    },
    async runUntil(time, stepMs = STEP_MS) {
      while (clock.now() < time) await step().then(() => scheduler.runFor(stepMs));
    },
    /** The most calls in any one second from a time on. */
    peakSince(time) {
      const later = calls.filter((at) => at >= time);
      return Math.max(0, ...later.map((at) => later.filter((other) => other >= at && other < at + 1000).length));
    },
    calls,
  };
}

describe('a platform that is down', () => {
  const FOUR_MINUTES = 240_000;

  for (const [how, behaviour] of [
    ['answers 503', { outage: true }],
    ['hangs', { hangWithoutEffect: 1 }],
    ['asks for a rest', { rateLimit: 1, retryAfterSeconds: 5 }],
  ]) {
    it(`gets probes, not 5,000 orders, while it ${how}, and the orders once it is back`, async () => {
      const dispatch = startDispatch(behaviour);
      dispatch.seal(5_000);
      await dispatch.runUntil(FOUR_MINUTES, 100);
      expect(dispatch.peakSince(10_000)).to.be.within(1, 5);
      expect(dispatch.calls.length).to.be.at.most(600);
      expect(dispatch.watched.failing.since).to.be.at.most(100);

      dispatch.behave({});
      await dispatch.runUntil(FOUR_MINUTES + 10_000);
      expect(dispatch.orderedAt.size).to.be.above(4_900);
      await dispatch.runUntil(FOUR_MINUTES + 20_000, 100);
      expect([dispatch.orderedAt.size, dispatch.watched.failing]).to.eql([5_000, null]);
      const news = dispatch.logged.filter((line) => line.startsWith('The platform'));
      expect(news).to.eql(['The platform is failing; orders wait', 'The platform is back']);
      expect(dispatch.logged.length).to.be.at.most(4);
    });
  }

  it('gets a lone order at once when it is back, however long it was away', async () => {
    const dispatch = startDispatch({ outage: true });
    const [packageId] = dispatch.seal(1);
    await dispatch.runUntil(FOUR_MINUTES, 100);
    dispatch.behave({});
    await dispatch.runUntil(FOUR_MINUTES + 2_000);
    expect([...dispatch.orderedAt.keys()]).to.eql([packageId]);
  });

  it('is not made up by orders that always fail, which hold up no other', async () => {
    const dispatch = startDispatch(POISON);
    dispatch.seal(1_000, 'Poison');
    for (const time of [0, 3_000, 20_000, 60_000]) {
      await dispatch.runUntil(time, 50);
      const [packageId] = dispatch.seal(1);
      await dispatch.runUntil(time + 2_000, 50);
      expect(dispatch.orderedAt.has(packageId)).to.equal(true);
    }
    expect(dispatch.watched.failing).to.equal(null);
    expect(dispatch.logged.filter((line) => line.startsWith('The platform'))).to.eql([]);
  });

  it('counts as back although the oldest orders go on failing', async () => {
    const dispatch = startDispatch({ outage: true });
    dispatch.seal(500, 'Poison');
    dispatch.seal(10);
    await dispatch.runUntil(30_000, 100);
    dispatch.behave(POISON);
    await dispatch.runUntil(35_000);
    expect([dispatch.orderedAt.size, dispatch.watched.failing]).to.eql([10, null]);
  });

  it('is failing, and gets three tries of each order and then few, when only its creates fail', async () => {
    const dispatch = startDispatch({ outage: true, faultyCalls: ['create'] });
    dispatch.seal(500);
    await dispatch.runUntil(60_000, 50);
    expect(dispatch.peakSince(10_000)).to.be.within(1, 5);
    expect(dispatch.watched.failing.cause).to.equal('it answers queries and fails every create: HTTP 503');
    dispatch.behave({});
    await dispatch.runUntil(95_000, 50);
    expect([dispatch.orderedAt.size, dispatch.watched.failing]).to.eql([500, null]);
  });

  it('still gets orders when only its queries fail', async () => {
    const dispatch = startDispatch({ outage: true });
    dispatch.seal(100);
    await dispatch.runUntil(10_000, 100);
    dispatch.behave({ outage: true, faultyCalls: ['query'] });
    await dispatch.runUntil(13_000);
    expect(dispatch.orderedAt.size).to.equal(100);
  });

  it('gets no probes from a worker that has given up its partitions', async () => {
    const dispatch = startDispatch({ outage: true });
    dispatch.seal(10);
    await dispatch.runUntil(10_500, 100);
    dispatch.store.end();
    await dispatch.runUntil(20_000, 100);
    expect([dispatch.peakSince(10_500), dispatch.watched.failing]).to.eql([0, null]);
  });
});
