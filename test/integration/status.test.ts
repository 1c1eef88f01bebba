import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { expect } from 'chai';
import { fastify } from 'fastify';
import { pino } from 'pino';
import { parse } from 'yaml';
import { addMonitoring } from '../../apps/http/monitoring.js';
import { search } from '../../apps/operations/queries/search.js';
import { statusReader } from '../../apps/operations/queries/status.js';
import { startService } from '../../apps/worker/service.js';
import { latestRequests } from '../../processors/requests/index.js';
import { loadConfig } from '../../src/config/config.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { withAdmin } from '../support/kafka-admin.js';
import { plansOf, recordCommands } from '../support/queries.js';
import { openSystem, spawnCli, type System } from '../support/system.js';
import { until } from '../support/until.js';

const HOUR = 3_600_000;
const doc = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8');
const metricsOf = async ({ url }) => (await fetch(`${url}/metrics`)).text();
const probes = ({ url }) =>
  Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`${url}/${path}`)).status));

/** Stands in for a server. It passes connections on to `target` while `isUp`, and drops them otherwise. */
async function flakyServer(target?: URL) {
  const sockets = new Set<Socket>();
  let isUp = target !== undefined;
  const server = createServer((socket) => {
    if (!isUp) return socket.destroy();
    const onward = connect(Number(target.port), target.hostname);
    for (const each of [socket, onward]) sockets.add(each.on('error', () => {}));
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function setUp(value) {
    isUp = value;
    for (const socket of sockets) socket.destroy();
  }
  return { address: `127.0.0.1:${server.address().port}`, setUp, close: () => (setUp(false), server.close()) };
}

describe('status, metrics and health', () => {
  const book = newIsbn();
  let system: System;
  let service, events;
  const status = () => statusReader(system.deployment, { kafkaPatienceMs: 30_000 })();
  const byName = ({ processors }, field) => Object.fromEntries(processors.map((each) => [each.name, each[field]]));

  before(async () => ({ events, started: system } = await recordCommands(openSystem)));
  after(() => system?.close());

  it('shows the lag, and that nobody works on it', async () => {
    const commands = ['early-1', 'early-2', 'early-3'].map((id) => reserve(id, { [newIsbn()]: 1 }));
    await system.gateway.send('commands', commands.map(parseCommand).map(toCommandRecord));
    const { code, stdout } = await system.cli(['status']);
    expect(code).to.equal(0);
    expect(stdout).to.match(/requests +3 +0 +0 +not running/);
    expect(byName(await status(), 'lag')).to.eql({ requests: 3, matching: 0, packing: 0, dispatch: 0 });
  });

  it('counts workers, requests by state and what needs attention', async () => {
    service = await system.run();
    service.simulator.setBehaviour({
      byRecipient: { short: { shipShort: 1 }, odd: { callbackUnknownOrder: 1 }, slow: { shipAfterMs: null } },
    });
    await system.stock(copiesOf(book, 10));
    await system.gateway.sendBytes('commands', [{ key: null, value: Buffer.from('garbage') }]);
    const orders = ['short', 'odd', 'slow'].map((id) => reserve(id, { [book]: 2 }, { autoConfirm: true }));
    await system.send(...orders, reserve('held', { [book]: 1 }));
    await system.atRest('short', 'odd', 'held', 'early-1', 'early-2', 'early-3');
    await system.untilState('slow', 'ordered');
    await until('all is handled', async () => {
      const { processors, flags } = await status();
      return flags > 0 && processors.every(({ lag }) => lag === 0);
    });

    const [found] = (await system.cli(['status', '--json'])).json();
    expect(byName(found, 'workers')).to.eql({ requests: 1, matching: 1, packing: 1, dispatch: 1 });
    expect(found.requests).to.include({
      rejected: 3,
      shipped: 1,
      'partially-shipped': 1,
      ordered: 1,
      reserved: 1,
      packed: 0,
    });
    expect(found).to.deep.include({ deadLetters: 1, flags: 1, quarantined: 4, stuck: { count: 0, oldest: [] } });
  });

  it('calls work stuck once it has outstayed its state or its deadline, oldest first', async () => {
    const backdate = (_id, fields) => system.db.collection('requests').updateOne({ _id }, { $set: fields });
    await backdate('slow', { since: Date.now() - 71 * HOUR });
    await backdate('held', { since: Date.now() - 100 * HOUR });
    expect((await status()).stuck.count).to.equal(0);

    await backdate('slow', { since: Date.now() - 73 * HOUR });
    await backdate('held', { dueAt: Date.now() - HOUR });
    const { count, oldest } = (await status()).stuck;
    expect(count).to.equal(2);
    expect(oldest.map(({ requestId, cause }) => [requestId, cause])).to.eql([
      ['held', 'its deadline has passed, and it has not expired'],
      ['slow', 'the platform has not shipped the order'],
    ]);
  });

  it('scans no collection', async () => {
    const [{ packageId }] = (await system.show('short')).packages;
    const plans = await plansOf(system.db, events, async () => {
      await status();
      await latestRequests(system.db, 5);
      for (const text of ['short', book, `${book}-00001`, packageId]) await search(system, text);
    });
    expect(plans.length).to.be.above(30);
    expect(plans.filter(({ stages }) => stages.includes('COLLSCAN'))).to.eql([]);
  });

  it('exports what the process did and what the deployment holds', async () => {
    expect((await metricsOf(service)).split('\n')).to.include.members([
      'outbound_processor_status{processor="matching",status="running"} 1',
      'outbound_processor_status{processor="matching",status="stopped"} 0',
      'outbound_processor_partitions{processor="matching"} 4',
      'outbound_request_events_total{type="rejected"} 3',
      'outbound_server_up{server="kafka"} 1',
      'outbound_workers{processor="dispatch"} 1',
      'outbound_requests{state="rejected"} 3',
      'outbound_stuck_requests 2',
      'outbound_dead_letters 1',
      'outbound_flagged_callbacks 1',
      'outbound_quarantined_copies 4',
    ]);
  });

  it('exports every metric that an alert names, and gives each alert an action', async () => {
    const metrics = await metricsOf(service);
    const [{ rules }] = parse(doc('alerts.yaml')).groups;
    for (const { alert, expr, annotations } of rules) {
      expect(annotations, alert).to.have.keys('summary', 'action');
      for (const name of expr.match(/outbound_\w+/g)) expect(metrics).to.match(new RegExp(`^${name}[ {]`, 'm'));
    }
  });

  it('still reports what MongoDB knows while Kafka is away', async () => {
    const kafka = await flakyServer();
    try {
      const env = { ...system.env, OUTBOUND_KAFKA_BROKERS: kafka.address };
      const { code, json } = await spawnCli(['status', '--json'], env).finished;
      const [found] = json();
      expect(code).to.equal(1);
      expect(found.kafkaProblem).to.include('Kafka');
      expect(found.processors[0]).to.include({ lag: null, workers: null });
      expect(found.requests.rejected).to.equal(3);
    } finally {
      kafka.close();
    }
  });

  it('is alive but not ready while a processor joins its group', async () => {
    const app = fastify();
    const health = () => ({ ...service.health(), packing: { status: 'joining', partitions: [], problem: null } });
    addMonitoring(app, { deployment: system.deployment, health, platforms: () => [], roles: ['packing'] });
    expect((await app.inject('/healthz')).statusCode).to.equal(200);
    expect((await app.inject('/readyz')).statusCode).to.equal(503);
  });

  it('asks the servers itself while its processors have no partition to notice an outage by', async () => {
    const app = fastify();
    const health = () => ({ packing: { status: 'running', partitions: [], problem: null } });
    const gateway = { kafka: { metadata: () => Promise.reject(new Error('No answer')) } };
    addMonitoring(app, {
      deployment: { ...system.deployment, gateway },
      health,
      platforms: () => [],
      roles: ['packing'],
    });
    expect((await app.inject('/readyz')).json()).to.include({ ok: false, problem: 'Waiting for Kafka: No answer' });
  });

  it('goes red when a processor stops', async () => {
    expect(await probes(service)).to.eql([200, 200]);
    const topicPartitions = [{ topic: system.deployment.topics.stock, count: 5 }];
    await withAdmin(system.gateway.kafka, (admin) => admin.createPartitions({ topicPartitions }));
    await until('matching has stopped', () => service.health().matching.status === 'stopped');

    expect(await probes(service)).to.eql([503, 503]);
    for (const path of ['healthz', 'readyz'])
      expect((await fetch(`${service.url}/${path}?ignore=stopped`)).status, path).to.equal(200);
    const { processors } = await (await fetch(`${service.url}/healthz`)).json();
    expect(processors.matching.problem).to.include('partitions');
    expect(await metricsOf(service)).to.include('outbound_processor_status{processor="matching",status="stopped"} 1');
  });

  it('is alive but not ready while it waits for MongoDB, and leaves out the counts it cannot read', async () => {
    const own = await openSystem();
    const mongo = await flakyServer(new URL(own.config.mongoUrl));
    const config = loadConfig({ ...own.env, OUTBOUND_MONGO_URL: `mongodb://${mongo.address}/?directConnection=true` });
    const worker = await startService(config, {
      roles: ['requests'],
      logger: pino({ enabled: false }),
    });
    const isReady = async () => (await probes(worker))[1] === 200;
    try {
      await until('it is ready', isReady);
      mongo.setUp(false);
      await own.gateway.send('commands', [toCommandRecord(parseCommand(reserve('during', { [book]: 1 })))]);
      const [metrics] = await Promise.all([
        metricsOf(worker),
        until('it waits', () => worker.health().requests.status === 'waiting'),
      ]);
      expect(await probes(worker)).to.eql([200, 503]);
      expect(metrics).to.include('outbound_server_up{server="mongodb"} 0');
      expect(metrics).not.to.match(/^outbound_(dead_letters|requests|lag_records)\b/m);
      mongo.setUp(true);
      await until('it is ready again', isReady);
    } finally {
      await worker.stop();
      mongo.close();
      await own.close();
    }
  });
});
