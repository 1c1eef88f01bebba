import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { Writer } from '../../src/kafka/writer.js';
import { newIsbn, reserve } from '../support/books.js';
import { testStack } from '../support/stack.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const LATE_ID = 2_000_000_000;

/** Passes calls on to the real registry. With `alias`, it answers for LATE_ID with the schema of that id. */
async function registryBefore(target) {
  const registry = { alias: null, url: '', close: () => server.close().closeAllConnections() };
  const server = createServer(async (request, response) => {
    const { method, url } = request;
    const answer = await fetch(target + url.replace(LATE_ID, registry.alias ?? LATE_ID), {
      method,
      headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
      body: method === 'GET' ? undefined : await buffer(request),
    });
    response.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  registry.url = `http://127.0.0.1:${server.address().port}`;
  return registry;
}

describe('trouble inside a worker', () => {
  let registry, system, worker;
  const order = (requestId) => reserve(requestId, { [newIsbn()]: 1 });
  const idIn = (partition, name) =>
    range(100)
      .map((number) => `${name}-${number}`)
      .find((id) => partitionOf(id, 4) === partition);
  const probe = async (path) => (await fetch(`${worker.url}/${path}`)).json();
  const metrics = async () => (await fetch(`${worker.url}/metrics`)).text();
  const post = (...commands) => system.gateway.send('commands', commands.map(parseCommand).map(toCommandRecord));

  before(async () => {
    registry = await registryBefore((await testStack()).env().OUTBOUND_REGISTRY_URL);
    system = await openSystem({ OUTBOUND_REGISTRY_URL: registry.url });
    worker = await system.run({ roles: ['requests', 'matching'] });
  });

  after(() => system?.close().finally(registry.close));

  it('lets an inbox record wait while the registry lacks its schema, and makes no dead letter of it', async () => {
    const { gateway, deployment } = system;
    const codec = await gateway.registry.codecFor(['requests'], deployment.topics);
    const ids = [idIn(0, 'first'), idIn(0, 'second')];
    const records = ids.map((key, index) => {
      const value = codec.encode('requests', { sender: 'newer', number: index + 1, body: parseCommand(order(key)) });
      return { topic: deployment.topics.requests, partition: 0, key, value };
    });
    const realId = records[0].value.readInt32BE(1);
    records[0].value.writeInt32BE(LATE_ID, 1);
    await new Writer(gateway.kafka).send(records);

    const problem = await until('it waits', async () => {
      const { ok, processors } = await probe('readyz');
      return !ok && processors.requests.problem?.includes('decode') && processors.requests.problem;
    });
    expect(problem).to.include('Cannot decode its inbox, waiting for the schema registry').and.include(LATE_ID);
    expect((await probe('healthz')).ok).to.equal(true);
    expect(await Promise.all(ids.map(system.show))).to.eql([null, null]);

    registry.alias = realId;
    for (const id of ids) await system.untilState(id, 'rejected');
    await until('it is ready again', async () => (await probe('readyz')).ok);
    expect(await system.read('deadLetters')).to.eql([]);
  });

  it('shows a rule that throws as an error, and holds up its partition only', async () => {
    const [broken, behind] = [idIn(1, 'broken'), idIn(1, 'behind')];
    await system.send(order(broken));
    await system.atRest(broken);
    const { answers } = await system.stored(broken);
    await system.rewrite(broken, (request) => (request.answers = null));
    await post({ command: 'reoutbound', requestId: broken, attempt: 1 }, order(behind));

    const health = await until('a partition stands still', async () => {
      const { requests } = (await probe('healthz')).processors;
      return requests.stalled && requests;
    });
    expect(health).to.deep.include({ status: 'running', stalled: [{ partition: 1, subject: broken }] });
    expect(health.problem).to.include(`A rule failed on ${broken}`);
    expect(await metrics()).to.include('outbound_stalled_partitions{processor="requests"} 1');
    const errors = system.logLines.filter(({ level }) => level === 50);
    expect(errors).to.have.length(1);
    expect(errors[0]).to.include({ processor: 'requests', requestId: broken });
    expect(errors[0].err.stack).to.include('findAnswer');

    const others = [0, 2, 3].map((partition) => idIn(partition, 'other'));
    await post(...others.map(order));
    for (const id of others) await system.untilState(id, 'rejected');
    expect(await system.show(behind)).to.equal(null);

    await worker.stop();
    await system.rewrite(broken, (request) => (request.answers = answers));
    worker = await system.run({ roles: ['requests', 'matching'] });
    await system.untilState(broken, 'rejected', 2);
    await system.untilState(behind, 'rejected');
    expect(await metrics()).to.include('outbound_stalled_partitions{processor="requests"} 0');
    expect(await system.read('deadLetters')).to.eql([]);
  });
});
