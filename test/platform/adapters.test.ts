import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect } from 'chai';
import { guard } from '../../src/platform/guard.js';
import { hasWebhooks, loadPlatform } from '../../src/platform/load.js';
import { collect, errorOf, newOrder } from './fixtures.js';

const TOKEN = 'token-123';
const order = { packageId: 'p1', orderId: 'o1', status: 'open', items: newOrder().items, shipments: [] };
const never = () => new Promise(() => {});

describe('the guard around an adapter', () => {
  const guarded = (adapter, timeoutMs = 20_000) => guard(adapter, { token: TOKEN, timeoutMs });
  function throwing(error) {
    return () => {
      throw error;
    };
  }

  for (const [name, operation, call, cause] of [
    ['a throw', 'query', throwing(new Error('no route')), /^no route$/],
    ['a rejection with a string', 'cancel', () => Promise.reject('busy'), /^busy$/],
    ['no answer', 'query', () => undefined, /malformed body/],
    ['a bare order', 'create', () => order, /malformed outcome/],
    ['an order without items', 'query', () => ({ outcome: 'order', order: { ...order, items: 1 } }), /malformed items/],
    ['not-found to a create', 'create', () => ({ outcome: 'not-found' }), /not-found in answer to a create/],
    ['a refused query', 'query', () => ({ outcome: 'refused', reason: 'no' }), /refusal in answer to a query/],
    ['a wait that is no number', 'query', () => ({ outcome: 'unknown', cause: 'x', retryAfterMs: NaN }), /^x$/],
    ['a long cause', 'query', throwing(new Error('a\n'.repeat(9000))), /^(a ){150}$/],
    ['quotes', 'create', throwing(new Error(`12 FOLIO street (${TOKEN}) is bad`)), /^… \(…\) is bad$/],
  ]) {
    it(`takes ${name} as unknown`, async () => {
      const answer = await guarded({ [operation]: call })[operation](operation === 'create' ? newOrder() : 'p1');
      expect(answer).to.include({ outcome: 'unknown', retryAfterMs: null });
      expect(answer.cause).to.match(cause);
    });
  }

  it('gives up on a call that hangs, and tells the adapter', async () => {
    let told;
    const answer = await guarded({ query: (_, signal) => ((told = signal), never()) }, 20).query('p1');
    expect([answer.cause, told.aborted]).to.eql(['no answer within 20 ms', true]);
  });

  it("keeps the caller's order from an adapter that changes it", async () => {
    const sent = newOrder();
    await guarded({ create: (given) => void (given.address.line1 = '') }).create(sent);
    expect(sent).to.eql(newOrder());
  });

  it('ends a list that hangs, holds rubbish or is none with an error', async () => {
    const after = (next) =>
      async function* () {
        yield order;
        yield await next();
      };
    for (const [ordersSince, cause] of [
      [after(never), /no answer within 200 ms/],
      [after(() => ({ ...order, status: 'lost' })), /malformed status/],
      [() => 7, /did not list/],
    ]) {
      expect((await errorOf(collect(guarded({ ordersSince }, 200).ordersSince(0))))?.message).to.match(cause);
    }
  });
});

describe('loading an adapter', () => {
  const given = { url: null, token: TOKEN, timeoutMs: 20_000, options: { zone: 'B' } };
  const settings = { ...given, warehouses: [] };
  const METHODS = 'create() {}, cancel() {}, ordersSince() {}';
  let folder;
  let count = 0;
  before(async () => (folder = await mkdtemp(join(tmpdir(), 'adapters #'))));
  after(() => rm(folder, { recursive: true }));
  async function moduleWith(source) {
    const file = join(folder, `${++count}.mjs`);
    await writeFile(file, source);
    return { ...settings, adapter: file };
  }

  it('gives a module its settings, by an absolute or a relative path, and guards it', async () => {
    const choice = await moduleWith(
      `export default async (settings) => ({ ${METHODS}, query() { throw new Error(JSON.stringify(settings)); } });`,
    );
    for (const adapter of [choice.adapter, `./${relative('.', choice.adapter)}`]) {
      const { cause } = await (await loadPlatform({ ...choice, adapter })).query('p1');
      expect(JSON.parse(cause)).to.eql({ ...given, token: '…' });
    }
  });

  it('expects webhooks only of an adapter that says so', async () => {
    const choices = [
      { adapter: 'http' },
      { adapter: 'tryton' },
      await moduleWith('export default () => {};'),
      await moduleWith('export default () => {}; export const webhooks = true;'),
    ];
    expect(await Promise.all(choices.map(hasWebhooks))).to.eql([true, false, false, true]);
  });

  it('names what is wrong with an adapter or its settings', async () => {
    const tryton = { ...settings, adapter: 'tryton' };
    for (const [choice, cause] of [
      [{ ...settings, adapter: 'triton' }, /must be http, tryton, a package, or a path.*triton/],
      [{ ...settings, adapter: 'yaml' }, /default export of yaml must be a function/],
      [await moduleWith('export default (;'), /Loading .* failed/],
      [await moduleWith(`export default () => ({ ${METHODS} });`), /lacks query\./],
      [await moduleWith('export default ({ token }) => { throw new Error(`bad ${token}`); };'), /not start: bad …$/],
      [{ ...(await moduleWith('export default () => new Promise(() => {});')), timeoutMs: 20 }, /within 20 ms/],
      [tryton, /Set OUTBOUND_PLATFORM_URL/],
      [{ ...tryton, url: 'http://127.0.0.1' }, /name of Tryton's database/],
      [{ ...tryton, url: 'http://127.0.0.1/books' }, /user:password/],
    ]) {
      expect((await errorOf(loadPlatform(choice)))?.message).to.match(cause);
    }
  });
});
