import { once } from 'node:events';
import { createServer as createTcpServer } from 'node:net';
import { Validator } from '@seriousme/openapi-schema-validator';
import { expect } from 'chai';
import { pino } from 'pino';
import { parse } from 'yaml';
import { REQUEST_STATES } from '../../processors/requests/request.js';
import { sumOf } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { GOALS } from '../../src/contract/goals.js';
import { COMMANDS } from '../../src/input/command.js';
import { schemaOf } from '../../src/contract/topics.js';
import { addApi } from '../../apps/http/api/routes.js';
import { createServer } from '../../apps/http/server.js';
import { readPackageFile } from '../../src/package-files.js';
import { startService } from '../../apps/worker/service.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { contractOf } from '../support/openapi.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const WRITER = 'a-token-that-may-write';
const READER = 'a-token-that-may-read';
const logger = pino({ level: 'silent' });
const document = parse(readPackageFile('docs/openapi.yaml'));
const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.keys(methods).map((method) => `${method} ${path}`),
);

describe('the HTTP API', () => {
  const contract = contractOf(document);
  let system, service;

  /** Every call and its answer is checked against the OpenAPI document. */
  async function call(method, path, sent?, { url = service.url, ...headers } = {}) {
    const response = await fetch(url + path, {
      method: method.toUpperCase(),
      headers: { authorization: `Bearer ${WRITER}`, 'content-type': 'application/json', ...headers },
      body: typeof sent === 'string' ? sent : JSON.stringify(sent),
    });
    const answer = { status: response.status, body: await response.json(), headers: response.headers };
    contract.check({ method, path, sent, ...answer, type: response.headers.get('content-type').split(';')[0] });
    return answer;
  }
  const get = (path, options?) => call('get', path, undefined, options);
  const post = (path, sent, options?) => call('post', path, sent, options);
  const problemOf = ({ status, body }) => `${status} ${body.reason}`;

  const startApi = (settings = {}) =>
    startService(loadConfig({ ...system.env, ...settings }), { roles: ['api'], logger });

  async function stocked(count = 1) {
    const book = newIsbn();
    await system.stock(copiesOf(book, count));
    return book;
  }

  before(async () => {
    system = await openSystem({ OUTBOUND_API_TOKEN: WRITER, OUTBOUND_API_READ_TOKEN: READER });
    service = await system.run();
  });
  after(() => system?.close());

  it('serves a valid OpenAPI document, to anyone', async () => {
    const { body } = await get('/v1/openapi.json', { authorization: '' });
    expect(body).to.eql(document);
    expect(await new Validator().validate(body)).to.eql({ valid: true });
  });

  it('has the routes, states and input fields that the document has', () => {
    const app = createServer(system.config.http, logger);
    const routes = [];
    app.addHook(
      'onRoute',
      ({ method, url }) => void routes.push(`${method.toLowerCase()} ${url.replace(/:(\w+)/g, '{$1}')}`),
    );
    addApi(app, system.deployment, {});
    expect(routes.filter((route) => !route.startsWith('head'))).to.have.members(operations);

    const { schemas } = document.components;
    const { State, StockOperation } = schemas;
    const fieldsOf = (topic) => schemaOf(topic).fields.map(({ name }) => name);
    expect(State.enum).to.eql(REQUEST_STATES);
    expect(StockOperation.properties).to.have.all.keys(fieldsOf('stock'));
    const propertiesOf = ({ $ref, allOf = [], properties = {} }) =>
      $ref
        ? propertiesOf(schemas[$ref.split('/').at(-1)])
        : [...Object.keys(properties), ...allOf.flatMap(propertiesOf)];
    for (const [name, { fields }] of Object.entries(COMMANDS)) {
      const described = new Set(['requestId', ...propertiesOf(schemas[name[0].toUpperCase() + name.slice(1)])]);
      expect([...described], name).to.have.members(Object.keys(fields));
    }
    expect(document.components.parameters.until.schema.enum).to.eql(GOALS);
  });

  for (const id of ['plain', 'a/b//c', '订单 №1 📚', '50%?x=1#&+', '书'.repeat(42)]) {
    it(`takes the request ${id} through its whole life`, async () => {
      const [isbn, sn, source] = [newIsbn(), id.slice(0, 20), 'shop'];
      const path = `/v1/requests/${encodeURIComponent(id)}`;
      expect((await post('/v1/stock-operations?wait=30s', { sn, isbn })).body.events[0].outcome).to.equal('applied');
      const reserved = await post('/v1/requests?wait=30s', reserve(id, { [isbn]: 1 }, { source }));
      expect(reserved.body).to.include({ requestId: id, state: 'reserved' });
      expect((await post(`${path}/cancel?wait=30`, { attempt: 1, source })).body.state).to.equal('cancelled');
      const again = await post(`${path}/reoutbound?wait=30s`, { attempt: 1, source, address: ADDRESS });
      expect(again.body).to.include({ state: 'reserved', attempt: 2 });
      const change = async (name, fields = {}) =>
        (await post(`${path}/${name}?wait=30s`, { commandId: name, source, ...fields })).body;
      expect((await change('pause', { reason: id })).paused.reason).to.equal(id);
      expect((await change('amend', { shipping: { carrier: id } })).shipping.carrier).to.equal(id);
      expect((await change('resume')).paused).to.equal(null);
      const { body: shipped } = await post(`${path}/confirm?wait=30s`, { attempt: 2, source });
      expect(shipped.state).to.equal('shipped');

      expect((await get(path)).body).to.eql(shipped);
      expect(shipped).to.deep.include((await get('/v1/requests?limit=1')).body.requests[0]);
      expect((await get(`/v1/copies/${encodeURIComponent(sn)}`)).body).to.include({ sn, isbn, status: 'shipped' });
      const [{ packageId, trackingNumbers }] = shipped.packages;
      const { body: parcel } = await get(`/v1/packages/${packageId}`);
      expect(parcel.shipments).to.eql([{ trackingNumber: trackingNumbers[0], carrier: id, sns: [sn] }]);
      expect((await post(`${path}/erase?wait=30s`, { source })).body.erasedAt).to.be.a('string');
    });
  }

  it('answers 202 and where to look, when the caller does not wait', async () => {
    const book = newIsbn();
    const { body } = await post('/v1/stock-operations', copiesOf(book, 2));
    const { status, headers } = await post('/v1/requests', reserve('not/waited', { [book]: 2 }, { fill: 'backorder' }));
    expect(status).to.equal(202);
    await until('it is reserved', async () => (await get(headers.get('location'))).body.state === 'reserved');
    await system.atRest('not/waited');
    const answered = (await system.read('stockEvents')).map(({ operationId }) => operationId);
    expect(answered).to.include.members(body.operations.map(({ operationId }) => operationId));
  });

  it('gives every level from the start of the stock changes', async () => {
    const book = await stocked();
    await until('it is there', async () =>
      (await get('/v1/stock-changes?from=start')).body.changes.some(({ isbn }) => isbn === book),
    );
  });

  it('tells a shortage, a refusal and an early command apart', async () => {
    const book = await stocked();
    const { body: short } = await post('/v1/requests?wait=30s', reserve('short', { [book]: 2 }));
    expect(short).to.include({ state: 'rejected', reason: 'out-of-stock' });
    expect(problemOf(await post('/v1/requests?wait=30s', reserve('short', { [book]: 1 })))).to.equal(
      '409 request-id-reused',
    );
    const foreign = await post('/v1/requests/short/cancel?wait=30s', { attempt: 1, source: 'another' });
    expect(problemOf(foreign)).to.equal('409 other-source');
    expect((await post('/v1/requests/early/cancel?wait=30s', { attempt: 1 })).status).to.equal(202);
    expect((await get('/v1/requests/early')).body.waitingCommands).to.have.length(1);
  });

  it('answers each stock operation of a list, in order', async () => {
    const [{ sn, isbn }] = copiesOf(await stocked(), 1);
    const sent = [
      { sn, isbn: newIsbn() },
      { sn, isbn },
      { sn, isbn, operation: 'write-off', operationId: 'w1' },
    ];
    const { body } = await post('/v1/stock-operations?wait=30s', sent);
    expect(body.events.map(({ outcome }) => outcome)).to.eql(['refused', 'unchanged', 'applied']);
  });

  it('changes a copy by its SN alone, and gives the levels of up to 200 books', async () => {
    const [{ sn, isbn }] = copiesOf(await stocked(2), 1);
    const regrade = { operation: 'regrade', operationId: 'r1', sn, grade: 'like-new' };
    expect((await post('/v1/stock-operations?wait=30s', regrade)).body.events[0].outcome).to.equal('applied');
    expect((await post('/v1/stock-operations', [{ ...regrade, sn: 'nobody' }])).body.detail).to.include('"nobody"');

    const books = (count) => Array(count).fill(`isbn=${isbn}`).join('&');
    const level = { isbn, warehouse: 'main', condition: 'good', available: 1, held: 0, backordered: 0 };
    const { body } = await get(`/v1/stock?${books(199)}&isbn=${newIsbn()}`, { authorization: `Bearer ${READER}` });
    expect(body.levels).to.eql(['like-new', null].map((grade) => ({ ...level, grade })));
    const bad = await Promise.all(
      [books(201), '', 'isbn=12', `isbm=${isbn}`].map((query) => get(`/v1/stock?${query}`)),
    );
    expect(bad.map(({ body }) => body.reason)).to.eql([
      'limit-exceeded',
      'missing-field',
      'invalid-isbn',
      'unknown-field',
    ]);
  });

  it('refuses a bad call with a problem, and sends nothing', async () => {
    const { gateway } = system;
    const ends = () =>
      Promise.all([gateway.names.commands, gateway.names.stock].map((name) => gateway.offsets(name, 'end')));
    const before = await ends();
    const isbn = newIsbn();
    const good = reserve('bad', { [isbn]: 1 });
    const twice = { sn: 'a', isbn, operationId: 'o1' };
    const CALLS = [
      ['400 invalid-json', '/v1/requests', '{"requestId":'],
      ['400 missing-field', '/v1/requests', ''],
      ['400 invalid-field', '/v1/requests', '{"__proto__":{}}'],
      ['400 invalid-field', '/v1/requests', { ...good, requestId: { $ne: null } }],
      ['400 invalid-field', '/v1/requests', { ...good, command: 'cancel' }],
      ['400 invalid-isbn', '/v1/requests', reserve('bad', { 123: 1 })],
      ['400 invalid-field', '/v1/requests?wait=2h', good],
      ['400 invalid-field', '/v1/requests?until=delivered', good],
      ['400 missing-field', '/v1/requests/bad/pause', {}],
      ['400 missing-field', '/v1/requests/bad/amend', { commandId: 'nothing' }],
      ['400 unknown-field', '/v1/requests?wiat=1s', good],
      ['400 missing-field', '/v1/requests/bad/cancel', {}],
      ['400 invalid-field', '/v1/requests/bad/cancel', { attempt: 1, requestId: 'another' }],
      ['400 bad-request', '/v1/requests/%E0%A4%A/cancel', { attempt: 1 }],
      ['400 limit-exceeded', `/v1/requests/${'x'.repeat(1_000)}/cancel`, { attempt: 1 }],
      ['400 missing-field', '/v1/stock-operations', [{ sn: 'a', isbn }, { isbn }]],
      ['400 invalid-field', '/v1/stock-operations', [twice, twice]],
      ['413 too-large', '/v1/requests', ' '.repeat(1_000_001)],
      ['415 not-json', '/v1/requests', good, { 'content-type': 'text/plain' }],
      ['401 unauthorized', '/v1/requests', good, { authorization: '' }],
      ['403 read-only-token', '/v1/requests', good, { authorization: `Bearer ${READER}` }],
    ];
    for (const [problem, path, sent, headers] of CALLS) {
      expect(problemOf(await post(path, sent, headers)), path).to.equal(problem);
    }
    expect(await ends()).to.eql(before);
  });

  it('answers 404 for what it does not know', async () => {
    const answers = await Promise.all(['requests', 'copies', 'packages'].map((kind) => get(`/v1/${kind}/nothing`)));
    expect(answers.map(problemOf)).to.eql(['404 unknown-request', '404 unknown-copy', '404 unknown-package']);
  });

  it('answers 503 while Kafka is down, and still looks up', async () => {
    const broken = createTcpServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    await once(broken, 'listening');
    const { url, stop } = await startApi({ OUTBOUND_KAFKA_BROKERS: `127.0.0.1:${broken.address().port}` });
    try {
      const isbn = newIsbn();
      const answers = await Promise.all([
        post('/v1/requests', reserve('unsent', { [isbn]: 1 }), { url }),
        post('/v1/requests?wait=30s', reserve('unsent', { [isbn]: 1 }), { url }),
        post('/v1/stock-operations', { sn: 'unsent', isbn }, { url }),
        post('/v1/stock-operations?wait=30s', { sn: 'unsent', isbn }, { url }),
      ]);
      expect(answers.map(problemOf)).to.eql(Array(4).fill('503 unavailable'));
      expect(answers[0].headers.get('retry-after')).to.equal('5');
      expect((await get('/v1/requests/unsent', { url })).status).to.equal(404);
    } finally {
      await stop();
      broken.close();
    }
  });

  it('is left out of a process without its role, which still has health and metrics', async () => {
    const { url, stop } = await system.run({ roles: ['bridge'] });
    const statusOf = async (path) =>
      (await fetch(url + path, { headers: { authorization: `Bearer ${READER}` } })).status;
    const statuses = await Promise.all(['/healthz', '/metrics', '/v1/openapi.json', '/'].map(statusOf));
    await stop();
    expect(statuses).to.eql([200, 200, 404, 404]);
  });

  it('refuses an open address without a token, before it touches anything', async () => {
    // The namespace is not set up, so this could not get as far as listening even if the check were gone.
    const settings = { OUTBOUND_NAMESPACE: 'never-set-up', OUTBOUND_API_TOKEN: '', OUTBOUND_API_READ_TOKEN: '' };
    const error = await startApi({ ...settings, OUTBOUND_HTTP_HOST: '0.0.0.0' }).catch((thrown) => thrown);
    expect(error.message).to.include('Set OUTBOUND_API_TOKEN');
  });

  it('adds, closes, opens and lists warehouses', async () => {
    expect((await post('/v1/warehouses', { name: 'Quay' })).status).to.equal(200);
    expect((await post('/v1/warehouses/quay/close', {})).body).to.include({ name: 'Quay' });
    await post('/v1/warehouses/QUAY/open', {});
    expect(JSON.stringify((await get('/v1/warehouses')).body)).to.include('Quay');
  });

  it('ends a wait with 202 when its time is up, and when the server stops', async () => {
    await service.stop();
    const { url, stop } = await startApi();
    const { gateway } = system;
    const isbn = newIsbn();
    expect((await post('/v1/requests?wait=50ms', reserve('slow', { [isbn]: 1 }), { url })).status).to.equal(202);
    expect((await post('/v1/stock-operations?wait=50ms', { sn: 'slow', isbn }, { url })).status).to.equal(202);

    const ends = async () => String([...(await gateway.offsets(gateway.names.commands, 'end'))].sort());
    const before = await ends();
    const waiting = post('/v1/requests/slow/confirm?wait=60s', { attempt: 1 }, { url });
    await until('the command is in Kafka', async () => (await ends()) !== before);
    await stop();
    const { status, headers } = await waiting;
    expect([status, headers.get('connection')]).to.eql([202, 'close']);
  });

  it('gives the events of all of that', async () => {
    const { url, stop } = await startApi();
    const { body } = await get('/v1/events?from=start', { url }).finally(stop);
    expect(body.events.map(({ type }) => type)).to.include.members(['reserved', 'shipped', 'command-refused']);
  });

  it('refuses calls beyond its limit without sending them, and takes more when a caller hangs up', async () => {
    const { url, stop } = await startApi({ OUTBOUND_HTTP_MAX_CALLS: '2' });
    const { gateway } = system;
    const sent = async () => sumOf(await gateway.offsets(gateway.names.commands, 'end'), ([, end]) => end);
    const [before, hangUp] = [await sent(), new AbortController()];
    const body = (id) => reserve(id, { [newIsbn()]: 1 });
    const headers = { authorization: `Bearer ${WRITER}`, 'content-type': 'application/json' };
    try {
      for (const id of ['first', 'second']) {
        const options = { method: 'POST', headers, body: JSON.stringify(body(id)), signal: hangUp.signal };
        fetch(`${url}/v1/requests?wait=60s`, options).catch(() => {});
      }
      await until('both wait', async () => (await sent()) === before + 2);
      const refused = await post('/v1/requests', body('third'), { url });
      expect([problemOf(refused), refused.headers.get('retry-after')]).to.eql(['503 overloaded', '5']);
      expect((await fetch(`${url}/healthz`)).status).to.equal(200);
      hangUp.abort();
      await until('there is room', async () => (await get('/v1/requests/third', { url })).status === 404);
      expect(await sent()).to.equal(before + 2);
    } finally {
      await stop();
    }
  });

  it('has had a 200 from every operation of the document', () => {
    expect([...contract.answered]).to.include.members(operations.map((operation) => `${operation} 200`));
  });
});
