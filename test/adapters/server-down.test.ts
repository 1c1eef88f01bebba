import { expect } from 'chai';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { mockServer } from './support.js';

describe('a worker that starts while a server is down', () => {
  let system, down;
  const startWith = (settings) => system.spawnWorker(['--simulate-platform'], settings);

  before(async () => {
    system = await openSystem();
    down = await mockServer((socket) => socket.resetAndDestroy());
  });

  after(async () => {
    await system.close();
    down.close();
  });

  it('exits with a line that names MongoDB or the registry', async () => {
    const [mongo, registry] = await Promise.all([
      startWith({ OUTBOUND_MONGO_URL: `mongodb://127.0.0.1:${down.port}` }).finished,
      startWith({ OUTBOUND_REGISTRY_URL: `http://127.0.0.1:${down.port}` }).finished,
    ]);
    expect([mongo.code, registry.code]).to.eql([1, 1]);
    expect(mongo.stderr).to.include('Cannot use MongoDB');
    expect(registry.stderr).to.include(`Cannot use the schema registry at http://127.0.0.1:${down.port}`);
  });

  it('waits for Kafka, says so, and can still be stopped', async () => {
    const { child, output, finished } = startWith({ OUTBOUND_KAFKA_BROKERS: `127.0.0.1:${down.port}` });
    await until('it warns', () => output.stdout.includes('Cannot reach the consumer group; trying again'));
    child.kill('SIGTERM');
    expect((await finished).code).to.equal(0);
  });

  it('does without Redis', async () => {
    const { child, finished } = startWith({ OUTBOUND_REDIS_URL: `redis://127.0.0.1:${down.port}` });
    const book = newIsbn();
    await system.stock(copiesOf(book, 2));
    await system.send(reserve('without-redis', { [book]: 2 }));
    expect((await system.untilState('without-redis', 'reserved')).lines[0].sns).to.have.length(2);
    child.kill('SIGTERM');
    expect((await finished).code).to.equal(0);
  });
});
