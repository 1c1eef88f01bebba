import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { startSimulator } from '../../local/simulator/simulator.js';
import { SECRET, startStub } from '../platform/fixtures.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { withProducer } from '../support/kafka-admin.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const traceparentOf = (digit) => `00-${digit.repeat(32)}-${'b'.repeat(16)}-01`;

describe('a trace', () => {
  const book = newIsbn();
  const [exported, platformHeaders] = [[], []];
  let folder, system, receiver, simulator, platform, workers;

  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-trace-'));
    await writeFile(join(folder, 'headers'), 'x-api-key=secret\n');
    receiver = await startStub((response, { url, headers, body }) => {
      if (url === '/v1/traces' && headers['x-api-key'] === 'secret') exported.push(...JSON.parse(body).resourceSpans);
      response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
    });
    simulator = await startSimulator({
      port: 0,
      callbackUrl: receiver.url,
      secret: SECRET,
      behaviour: { shipAfterMs: 0 },
    });
    platform = await startStub(async (response, { method, url, headers: given, body }) => {
      if (method === 'POST') platformHeaders.push(given.traceparent);
      const headers = { 'content-type': 'application/json', 'idempotency-key': given['idempotency-key'] ?? '' };
      const answer = await fetch(simulator.url + url, { method, ...(body.length > 0 && { headers, body }) });
      response.writeHead(answer.status).end(await answer.text());
    });
    system = await openSystem({
      OUTBOUND_PLATFORM_URL: platform.url,
      OUTBOUND_PLATFORM_POLL: '200ms',
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_EXPORTER_OTLP_HEADERS_FILE: join(folder, 'headers'),
      OTEL_BSP_SCHEDULE_DELAY: '100',
    });
    workers = ['api,requests,matching', 'packing,dispatch'].map((roles) => system.spawnWorker(['--only', roles]));
    await system.stock(copiesOf(book, 3));
  });
  after(async () => {
    await system?.close();
    await Promise.all([receiver?.close(), platform?.close(), simulator?.close()]);
    await rm(folder, { recursive: true });
  });

  /** By name, with the process of each. */
  function spansOf(digit) {
    const all = exported.flatMap(({ resource, scopeSpans }) => {
      const pid = resource.attributes.find(({ key }) => key === 'process.pid').value.intValue;
      return scopeSpans.flatMap(({ spans }) => spans.map((span) => ({ ...span, pid })));
    });
    return Object.fromEntries(all.flatMap((span) => (span.traceId === digit.repeat(32) ? [[span.name, span]] : [])));
  }

  async function post(path, digit, content) {
    const [, url] = /"url":"(.*?)"/.exec(workers[0].output.stdout);
    const headers = { 'content-type': 'application/json', traceparent: traceparentOf(digit) };
    const answer = await fetch(`${url}/v1/requests${path}`, { method: 'POST', headers, body: JSON.stringify(content) });
    expect(answer.status, await answer.text()).to.equal(200);
  }

  it('runs from the HTTP call to the shipment across two workers, with no address', async () => {
    await post('?until=shipped', '1', reserve('traced', { [book]: 1 }, { autoConfirm: true }));
    const stages = ['matching', 'reserved', 'pending-merge', 'packed', 'platform create', 'ordered'];
    await until('all spans have come', () => expect(spansOf('1')).to.include.keys('POST /v1/requests', ...stages));
    const spans = spansOf('1');
    const call = spans['POST /v1/requests'];
    expect([call.parentSpanId, ...stages.map((name) => spans[name].parentSpanId)]).to.eql([
      'b'.repeat(16),
      ...stages.map(() => call.spanId),
    ]);
    expect([call.pid, spans['platform create'].pid]).to.eql(workers.map(({ child }) => child.pid));
    expect(platformHeaders).to.eql([`00-${'1'.repeat(32)}-${spans['platform create'].spanId}-01`]);
    expect(workers[0].output.stdout).to.include(`"traceId":"${'1'.repeat(32)}","msg":"shipped"`);
    expect(JSON.stringify(exported)).not.to.include(ADDRESS.line1);
  });

  it('begins at a Kafka header too, and is in the events', async () => {
    const value = JSON.stringify(reserve('headed', { [book]: 1 }));
    const messages = [{ key: 'headed', value, headers: { traceparent: traceparentOf('2') } }];
    await withProducer(system.gateway.kafka, (producer) =>
      producer.send({ topic: system.gateway.names.commands, messages }),
    );
    await until('it has a span', () => spansOf('2').matching);
    await system.caughtUp();
    const events = (await system.read('events')).filter(({ requestId }) => requestId === 'headed');
    expect(events.map(({ traceparent }) => traceparent)).to.eql([traceparentOf('2'), traceparentOf('2')]);
  });

  it("has the platform's cancel in the trace of the command that asked for it", async () => {
    simulator.setBehaviour({ shipAfterMs: null });
    await post('?until=ordered', '3', reserve('recalled', { [book]: 1 }, { autoConfirm: true }));
    await post('/recalled/cancel?until=cancelled', '4', {
      source: reserve('recalled', {}).source,
      commandId: 'cancel',
      attempt: 1,
    });
    await until('the call has a span', () => spansOf('4')['platform cancel']);
    expect(spansOf('3')).not.to.have.property('platform cancel');
  });
});
