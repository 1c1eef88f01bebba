import { expect } from 'chai';
import { createHttpPlatform } from '../../src/platform/http-platform.js';
import { closedAfterEach, collect, errorOf, newOrder, startStub } from './fixtures.js';

const TOKEN = 'token-123';
const order = (changes = {}) => ({
  packageId: 'p1',
  orderId: 'o1',
  status: 'open',
  items: newOrder().items,
  shipments: [],
  ...changes,
});
const answering =
  (status, body = '', headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));

describe('the HTTP platform client', () => {
  const closed = closedAfterEach();
  async function against(answer, { path = '', token = TOKEN, timeoutMs = 20_000 } = {}) {
    const stub = closed(await startStub(answer));
    return { ...stub, platform: createHttpPlatform({ url: stub.url + path, token, timeoutMs }) };
  }
  async function ask(operation, answer, options = {}) {
    const { platform } = await against(answer, options);
    return platform[operation](operation === 'create' ? newOrder() : 'p1');
  }

  it('creates with the package id as idempotency key, under the base path', async () => {
    const { platform, calls } = await against(answering(201, order({ extra: 1 })), { path: '/v1/' });
    expect(await platform.create(newOrder())).to.eql({ outcome: 'order', order: order() });
    expect(calls[0]).to.include({ method: 'POST', url: '/v1/orders' });
    expect(calls[0].headers).to.include({ 'idempotency-key': 'p1', authorization: `Bearer ${TOKEN}` });
    expect(JSON.parse(calls[0].body)).to.eql(newOrder());
  });

  it('sends shipping and a district only when they are set, and reads a carrier', async () => {
    const shipments = [{ trackingNumber: 't1', carrier: 'Example Post', sns: ['sn1'] }];
    const { platform, calls } = await against(answering(201, order({ shipments })));
    const withTerms = (district, shipping) => ({
      ...newOrder(),
      address: { ...newOrder().address, district },
      shipping,
    });
    const full = withTerms('Holbeck', { carrier: 'Example Post', service: null, note: 'Ring twice' });
    expect((await platform.create(full)).order.shipments).to.eql(shipments);
    await platform.create(withTerms(null, null));
    expect(calls.map(({ body }) => JSON.parse(body))).to.eql([full, newOrder()]);
  });

  it('keeps a package id inside its path segment, and sends no token when it has none', async () => {
    const { platform, calls } = await against(answering(404), { token: null });
    expect(await platform.cancel('a/b?c#书')).to.eql({ outcome: 'not-found' });
    expect(await platform.query('..')).to.eql({ outcome: 'not-found' });
    expect(calls.map(({ url }) => url)).to.eql(['/orders/a%2Fb%3Fc%23%E4%B9%A6/cancel', '/orders/..']);
    expect(calls[0].headers).not.to.have.property('authorization');
  });

  it('reads a blank or absent tracking number as none, and cuts a long one', async () => {
    const shipments = [
      { trackingNumber: ' ', sns: ['sn1'] },
      { sns: ['sn2'] },
      { trackingNumber: '单'.repeat(50), sns: ['sn3'] },
    ];
    const answer = await ask('query', answering(200, order({ shipments })));
    expect(answer.order.shipments.map(({ trackingNumber }) => trackingNumber)).to.eql([null, null, '单'.repeat(42)]);
  });

  const shipments = [{ trackingNumber: 't1', sns: ['sn1'] }];
  const withItem = (fields) =>
    answering(200, order({ items: [{ sn: 'sn1', isbn: '9780306406157', requestId: 'r1', attempt: 1, ...fields }] }));
  for (const [name, operation, answer, cause] of [
    ['a 500', 'create', answering(500, order()), /^HTTP 500$/],
    ['a 400', 'create', answering(400, { reason: 'bad' }), /^HTTP 400$/],
    ['a 401', 'query', answering(401), /token/],
    ['a 403', 'cancel', answering(403), /token/],
    ['a 404 to a create', 'create', answering(404), /URL/],
    ['a 409 to a create', 'create', answering(409, { reason: 'busy' }), /409/],
    ['a 422 to a cancel', 'cancel', answering(422, { reason: 'no' }), /422/],
    ["a proxy's 422", 'create', answering(422, '<html>'), /not JSON/],
    ['a 409 without a reason', 'cancel', answering(409, {}), /malformed reason/],
    ['a redirect', 'query', answering(307, '', { location: '/elsewhere' }), /307/],
    ['an empty body', 'cancel', answering(200), /not JSON/],
    ['null', 'query', answering(200, 'null'), /malformed body/],
    ['a new status', 'query', answering(200, order({ status: 'lost' })), /malformed status/],
    ['an overlong order id', 'query', answering(200, order({ orderId: 'o'.repeat(129) })), /malformed orderId/],
    ['an SN with a line break', 'query', withItem({ sn: 'a\nb' }), /malformed items.0.sn/],
    ['an ISBN with a control character', 'query', withItem({ isbn: '978\t0' }), /malformed items.0.isbn/],
    ['a request id with a line break', 'query', withItem({ requestId: 'r1\r' }), /malformed items.0.requestId/],
    ['an order of another package', 'create', answering(200, order({ packageId: 'p2' })), /another package/],
    ['a cancelled order that shipped', 'query', answering(200, order({ status: 'cancelled', shipments })), /shipments/],
    ['a 200 to a cancel with an open order', 'cancel', answering(200, order()), /is open/],
    ['a 202 with a cancelled order', 'cancel', answering(202, order({ status: 'cancelled' })), /is cancelled/],
    ['an oversized body', 'query', (response) => response.end(Buffer.alloc(16_000_001, ' ')), /larger than/],
    ['a dropped connection', 'create', (response) => response.destroy(), /ECONNRESET/],
    ['half a body', 'query', (response) => response.write('{', () => response.destroy()), /ECONNRESET/],
  ]) {
    it(`takes ${name} as unknown, and does not retry`, async () => {
      const { platform, calls } = await against(answer);
      const result = await platform[operation](operation === 'create' ? newOrder() : 'p1');
      expect(result).to.include({ outcome: 'unknown', retryAfterMs: null });
      expect(result.cause).to.match(cause);
      expect(calls).to.have.length(1);
    });
  }

  it('times out on silence, and on a body that never ends', async () => {
    for (const answer of [() => {}, (response) => response.write('{')]) {
      expect(await ask('query', answer, { timeoutMs: 50 })).to.include({ cause: 'no answer within 50 ms' });
    }
  });

  it('does not name a server that is down', async () => {
    const { platform, close } = await against(answering(200));
    await close();
    expect(await platform.query('p1')).to.include({ outcome: 'unknown', cause: 'connection failed (ECONNREFUSED)' });
  });

  it('does not throw for an id that cannot be encoded', async () => {
    const { platform } = await against(answering(404));
    expect(await platform.cancel('\ud800')).to.include({ outcome: 'unknown' });
  });

  it('reads Retry-After as seconds or a date, up to an hour', async () => {
    const waitFor = async (value) => (await ask('query', answering(429, '', { 'retry-after': value }))).retryAfterMs;
    expect(await waitFor('7')).to.equal(7000);
    expect(await waitFor(new Date(Date.now() + 600_000).toUTCString())).to.be.within(500_000, 600_000);
    expect(await waitFor('Sun Nov  6 08:49:37 1994')).to.equal(0);
    expect(await waitFor('99999999')).to.equal(3_600_000);
    expect(await waitFor('-1')).to.equal(null);
    expect(await waitFor('Soon')).to.equal(null);
  });

  it('passes on the code of a refusal, capped, and nothing that quotes the address or token', async () => {
    const reasonFor = async (reason) => (await ask('create', answering(422, { reason, detail: 'Folio' }))).reason;
    expect(await reasonFor('undeliverable')).to.equal('undeliverable');
    expect(await reasonFor('x'.repeat(9000))).to.have.length(128);
    for (const reason of ['No such place: 12 Folio St.', 'bad-postcode:ls14ap', `expired:${TOKEN}`, '']) {
      expect(await reasonFor(reason)).to.equal('unspecified');
    }
  });

  it('follows the cursor of the list', async () => {
    const { platform, calls } = await against((response, { url }) => {
      const last = url.includes('cursor');
      answering(200, { orders: [order({ packageId: last ? 'p2' : 'p1' })], nextCursor: last ? null : 'a&b' })(response);
    });
    expect((await collect(platform.ordersSince(5))).map(({ packageId }) => packageId)).to.eql(['p1', 'p2']);
    expect(calls.map(({ url }) => url)).to.eql(['/orders?since=5', '/orders?since=5&cursor=a%26b']);
  });

  it('throws rather than end a list early or never', async () => {
    for (const [answer, cause] of [
      [answering(503), /503/],
      [answering(200, { orders: [] }), /malformed nextCursor/],
      [answering(200, { orders: [], nextCursor: 'same' }), /does not advance/],
    ]) {
      const { platform } = await against(answer);
      expect((await errorOf(collect(platform.ordersSince(0))))?.message).to.match(cause);
    }
  });

  it('refuses settings that could never work, without repeating them', () => {
    const creating = (url, token) => () => createHttpPlatform({ url, token, timeoutMs: 1 });
    expect(creating('localhost:80', null)).to.throw(/must begin with http/);
    expect(creating('http://me:hush@127.0.0.1', null)).to.throw(/^(?!.*hush).*credentials/);
    expect(creating('http://127.0.0.1', 'hush\n')).to.throw(/^(?!.*hush).*token/);
  });
});
