import { expect } from 'chai';
import { checkPlatform } from '../../apps/operations/platform-check/check.js';
import { createMemoryPlatform } from '../../local/simulator/memory-platform.js';
import { startSimulator } from '../../local/simulator/simulator.js';
import { guard } from '../../src/platform/guard.js';
import { spawnCli } from '../support/system.js';
import { closedAfterEach, collect, SECRET, startStub } from './fixtures.js';

/** Checks a sound platform with some of its calls replaced. Its warehouse ships when the check asks it to. */
async function check(breakIt = () => ({}), behaviour = {}, shipWithinMs = 0) {
  const sound = createMemoryPlatform({
    now: Date.now,
    random: () => 0,
    behaviour: { shipAfterMs: null, ...behaviour },
  });
  const told = [];
  function tell(line) {
    told.push(line);
    const [, packageId] = /ship (PKG\S+)\./.exec(line) ?? [];
    if (packageId) sound.intervene(packageId, 'ship');
  }
  const platform = guard({ ...sound, ...breakIt(sound) }, { token: null, timeoutMs: 200 });
  const copy = { isbn: '9780306406157', sn: 'sn1', warehouse: 'main' };
  const verdicts = await collect(checkPlatform(platform, { copy, patienceMs: 0, shipWithinMs, tell }));
  return { verdicts, told };
}

const changed = (answer, changes) => (answer.order ? { ...answer, order: { ...answer.order, ...changes } } : answer);
const listing = (change) => (sound) => ({
  async *ordersSince(time) {
    yield* change(await collect(sound.ordersSince(time)), sound);
  },
});

const COPY = { sn: 'sn1', isbn: '9780306406157', warehouse: 'main' };
const keeping =
  ({ first = [], later = () => [], copies = [COPY] } = {}) =>
  () => ({
    movementsSince: (cursor) => ({ movements: cursor ? later() : first, cursor: 'now', hasMore: false }),
    onHand: () => ({ copies, cursor: 'end', hasMore: false }),
  });
const once = (movements) => () => movements.splice(0);
const MOVED = { ...COPY, type: 'moved', sequence: 1 };

describe('outbound platform check', () => {
  const closed = closedAfterEach();

  it('finds every rule kept by a sound platform', async () => {
    const { verdicts } = await check(keeping());
    expect(verdicts.map(({ result }) => result)).to.eql(Array(11).fill('kept'));
  });

  for (const [fault, rule, cause, breakIt] of [
    ['begins its feed in the past', 'feed-start', /old movements/, keeping({ first: [MOVED] })],
    ['forgets what was read', 'feed-again', /gone at the second/, keeping({ later: once([MOVED]) })],
    ['numbers no movement', 'feed-again', /sequence/, keeping({ later: () => [{ ...MOVED, sequence: null }] })],
    [
      'writes off what it ships',
      'feed-own-orders',
      /written-off/,
      keeping({ later: () => [{ ...MOVED, type: 'written-off' }] }),
    ],
    ['lists a copy twice', 'on-hand', /twice/, keeping({ copies: [COPY, COPY] })],
    [
      'refuses to cancel what it does not know',
      'unknown-order',
      /cancel of an order that was never created gave a refusal \(no-order\)/,
      (sound) => ({
        async cancel(id) {
          const answer = await sound.cancel(id);
          return answer.outcome === 'not-found' ? { outcome: 'refused', reason: 'no-order' } : answer;
        },
      }),
    ],
    [
      'never answers a create',
      'create',
      /failed 3 times: no answer within/,
      () => ({ create: () => new Promise(() => {}) }),
    ],
    ['answers with rubbish', 'create', /malformed outcome/, () => ({ create: () => ({ ok: true }) })],
    [
      'does not know the copy',
      'create',
      /refusal \(what\).*--sn/,
      () => ({ create: () => ({ outcome: 'refused', reason: 'what' }) }),
    ],
    [
      'forgets the attempt',
      'create',
      /items that were sent/,
      (sound) => ({
        create: (order) => sound.create({ ...order, items: order.items.map((it) => ({ ...it, attempt: 1 })) }),
      }),
    ],
    [
      'makes a new order for each create',
      'repeated-create',
      /gave another order: again/,
      (sound) => ({
        async create(order) {
          const isKnown = (await sound.query(order.packageId)).outcome === 'order';
          return changed(await sound.create(order), isKnown && { orderId: 'again' });
        },
      }),
    ],
    [
      'looks for the order and then creates it, in two steps',
      'simultaneous-create',
      /at the same time gave another order/,
      (sound) => {
        const made = new Set();
        return {
          async create(order) {
            const found = await sound.query(order.packageId);
            if (found.outcome === 'order') return found;
            const isTwin = made.has(order.packageId);
            made.add(order.packageId);
            return changed(await sound.create(order), isTwin && { orderId: 'twin' });
          },
        };
      },
    ],
    [
      'only says that it has cancelled',
      'cancel',
      /query after the cancel gave an order that is open/,
      (sound) => ({ cancel: async (id) => changed(await sound.query(id), { status: 'cancelled' }) }),
    ],
    [
      'revives a cancelled order',
      'cancel',
      /create after the cancel gave an order that is open/,
      (sound) => ({ create: async (order) => changed(await sound.create(order), { status: 'open' }) }),
    ],
    [
      'cancels a shipped order',
      'cancel-after-shipping',
      /cancel after shipping gave an order that is cancelled/,
      (sound) => ({
        cancel: async (id) => (
          await sound.cancel(id),
          changed(await sound.query(id), { status: 'cancelled', shipments: [] })
        ),
      }),
    ],
    [
      'does not say what left',
      'cancel-after-shipping',
      /lists no SN/,
      (sound) => ({ query: async (id) => changed(await sound.query(id), { shipments: [] }) }),
    ],
    ['lists only open orders', 'listing', /0 times/, listing((all) => all.filter(({ status }) => status === 'open'))],
    ['lists orders twice', 'listing', /2 times/, listing((all) => [...all, ...all])],
    ['lists the newest first', 'listing', /newer order before an older/, listing((all) => all.reverse())],
    ['lists all orders, whatever the time', 'listing', /before the time/, listing((_, sound) => sound.orders())],
    [
      'lists old states',
      'listing',
      /open, not cancelled/,
      listing((all) => all.map((it) => ({ ...it, status: 'open' }))),
    ],
  ]) {
    it(`blames the rule ${rule} when the platform ${fault}`, async () => {
      const first = (await check(breakIt)).verdicts.find(({ result }) => result === 'broken');
      expect(first?.rule).to.equal(rule);
      expect(first.detail).to.match(cause);
    });
  }

  it('does not call a rule kept that it could not try, and tells of an order that it leaves open', async () => {
    const { verdicts, told } = await check(undefined, { cancelRefused: 1 }, null);
    expect(verdicts.find(({ rule }) => rule === 'cancel').result).to.equal('not-tried');
    expect(told.at(-1)).to.match(/may still be open/);
  });

  it('creates nothing without --yes, leaves nothing open with it, and exits 1 for a broken rule', async () => {
    const { url: callbackUrl } = closed(await startStub((response) => response.end()));
    const behaviour = { shipAfterMs: null };
    const simulator = closed(await startSimulator({ port: 0, callbackUrl, secret: SECRET, behaviour }));
    const run = (...args) =>
      spawnCli(['platform', 'check', ...args], { OUTBOUND_PLATFORM_URL: simulator.url }).finished;

    const unasked = await run();
    expect([unasked.code, await simulator.orders()]).to.eql([1, []]);
    expect(unasked.stderr).to.match(/Add --yes/);

    const passed = await run('--yes', '--json');
    expect(passed.code).to.equal(0);
    expect(passed.json().map(({ result }) => result)).to.eql([
      ...Array(7).fill('kept'),
      'not-tried',
      'kept',
      'kept',
      'not-tried',
    ]);
    expect((await simulator.orders()).map(({ status }) => status)).to.eql(['cancelled', 'cancelled']);

    simulator.setBehaviour({ ...behaviour, outage: true, faultyCalls: ['list'] });
    const failed = await run('--yes');
    expect(failed.code).to.equal(1);
    expect(failed.stdout).to.match(/^broken +listing +The platform did not list its orders: HTTP 503$/m);
  });
});
