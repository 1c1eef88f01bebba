import { expect } from 'chai';
import { pino } from 'pino';
import { Webhook } from 'standardwebhooks';
import { LIMITS } from '../../src/contract/limits.js';
import { createBridge } from '../../apps/http/bridge.js';
import { until } from '../support/until.js';
import { closedAfterEach, SECRET, secretOf } from './fixtures.js';

const CALLBACK = {
  callbackId: 'c1',
  packageId: 'p1',
  orderId: 'o1',
  type: 'shipped',
  trackingNumber: 't1',
  carrier: 'Example Post',
  sns: ['书1'],
  final: true,
  reason: null,
  platform: 'default',
};

function signed(body = JSON.stringify(CALLBACK, null, 1), { secret = SECRET, ageMs = 0 } = {}) {
  const at = new Date(Date.now() - ageMs);
  const headers = {
    'content-type': 'application/json',
    'webhook-id': 'c1',
    'webhook-timestamp': String(Math.floor(at / 1000)),
    'webhook-signature': new Webhook(secret).sign('c1', at, body),
  };
  return { headers, body };
}
const withHeaders = (changes, call = signed()) => ({ ...call, headers: { ...call.headers, ...changes } });

describe('the webhook bridge', () => {
  const closed = closedAfterEach();
  async function start(options = {}) {
    const [published, kept] = [[], []];
    const bridge = closed(
      createBridge({
        platforms: [{ name: 'default', secrets: [SECRET] }],
        publish: async (callback) => void published.push(callback),
        keepUnreadable: async (id, body, cause) => void kept.push([id, body, cause.reason]),
        logger: pino({ enabled: false }),
        ...options,
      }),
    );
    const url = await bridge.listen({ host: '127.0.0.1', port: 0 });
    return { published, kept, post: (call, path = '/callbacks') => fetch(url + path, { method: 'POST', ...call }) };
  }
  async function expectProblem(response, status, reason) {
    expect(response.status).to.equal(status);
    expect(response.headers.get('content-type')).to.match(/^application\/problem\+json/);
    expect(await response.json()).to.include({ status, reason });
  }

  it('publishes a signed callback, whatever type it claims', async () => {
    const { post, published } = await start();
    expect((await post(signed())).status).to.equal(204);
    expect((await post(withHeaders({ 'content-type': 'text/plain' }))).status).to.equal(204);
    expect(published).to.eql([CALLBACK, CALLBACK]);
  });

  it('believes the callbackId of the signed body when webhook-id differs', async () => {
    const { post, published, kept } = await start();
    const callback = { ...CALLBACK, callbackId: 'c2' };
    expect((await post(signed(JSON.stringify(callback)))).status).to.equal(204);
    expect([published, kept]).to.eql([[callback], []]);
  });

  it('does not acknowledge a callback whose publish fails after a while', async () => {
    let fail;
    const { post } = await start({ publish: () => new Promise((_, reject) => (fail = reject)) });
    const response = post(signed());
    (await until('publish is called', () => fail))(new Error('Kafka is down'));
    await expectProblem(await response, 503, 'unavailable');
  });

  it('answers 503 when a publish never settles, or an unreadable body cannot be kept', async () => {
    const { post } = await start({
      publish: () => new Promise(() => {}),
      keepUnreadable: () => Promise.reject(new Error('Kafka is down')),
      timeoutMs: 20,
    });
    await expectProblem(await post(signed()), 503, 'unavailable');
    await expectProblem(await post(signed('{')), 503, 'unavailable');
  });

  it('accepts any of its secrets, and any of several signatures', async () => {
    const { post, published } = await start({ platforms: [{ name: 'default', secrets: [secretOf('b'), SECRET] }] });
    const call = signed();
    await post(call);
    await post(signed(undefined, { secret: secretOf('b') }));
    await post(withHeaders({ 'webhook-signature': `v1,AAAA ${call.headers['webhook-signature']}` }, call));
    expect(published).to.have.length(3);
  });

  for (const [name, call, status, reason] of [
    ['an unsigned call', () => ({ body: JSON.stringify(CALLBACK) }), 401, 'unsigned'],
    ['a call with no body', () => ({}), 401, 'unsigned'],
    ['another secret', () => signed(undefined, { secret: secretOf('z') }), 401, 'bad-signature'],
    ['a changed body', () => ({ ...signed(), body: JSON.stringify(CALLBACK) }), 401, 'bad-signature'],
    ['a changed id', () => withHeaders({ 'webhook-id': 'c2' }), 401, 'bad-signature'],
    ['a garbled time', () => withHeaders({ 'webhook-timestamp': 'now' }), 401, 'bad-signature'],
    ['an old call', () => signed(undefined, { ageMs: 400_000 }), 401, 'stale'],
    ['a call from the future', () => signed(undefined, { ageMs: -400_000 }), 401, 'stale'],
    ['an oversized call', () => signed(' '.repeat(LIMITS.recordBytes + 1)), 413, 'too-large'],
  ]) {
    it(`refuses ${name} and stores nothing`, async () => {
      const { post, published, kept } = await start();
      await expectProblem(await post(call()), status, reason);
      expect([...published, ...kept]).to.eql([]);
    });
  }

  for (const [name, body, reason] of [
    ['broken JSON', '{"callbackId":', 'invalid-json'],
    ['an empty body', '', 'invalid-json'],
    ['bytes that are not text', Buffer.from([0xff, 0xfe, 0]), 'invalid-json'],
    ['an object for an id', JSON.stringify({ ...CALLBACK, packageId: { $ne: null } }), 'invalid-field'],
  ]) {
    it(`keeps ${name} when it is signed, and answers 400`, async () => {
      const { post, published, kept } = await start();
      await expectProblem(await post(signed(body)), 400, reason);
      expect(kept).to.eql([['c1', Buffer.from(body), reason]]);
      expect(published).to.eql([]);
    });
  }

  it('answers another path with a problem', async () => {
    const { post } = await start();
    await expectProblem(await post(signed(), '/'), 404, 'no-such-route');
  });

  it('does not start without well-formed secrets, and does not show them', () => {
    expect(() => createBridge({ platforms: [{ name: 'default', secrets: [] }] })).to.throw(/needs the secret/);
    for (const secret of ['', 'whsec_', 'whsec_hush', 'hush, a long passphrase that is not base64 at all']) {
      expect(() => createBridge({ platforms: [{ name: 'default', secrets: [SECRET, secret] }] })).to.throw(
        /^(?!.*hush)Webhook secret 2 must be/,
      );
    }
  });
});
