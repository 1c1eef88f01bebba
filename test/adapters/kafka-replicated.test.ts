import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { repartition } from '../../apps/operations/procedures/repartition.js';
import { chooseReplication } from '../../apps/operations/setup/replication.js';
import { setUp } from '../../apps/operations/setup/setup.js';
import { BROKERS, scratchStack } from '../../local/stack/stack.js';
import { connect } from '../../src/client/index.js';
import { range, rotated } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { topicNames } from '../../src/contract/topics.js';
import { configOfTopic, describeTopics } from '../../src/kafka/admin.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import { connectMongo } from '../../src/mongo/connect.js';
import { useFiles } from '../files/support.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

describe('the choice of replication', () => {
  const choice = (brokers, stored?, given = {}) => Object.values(chooseReplication(brokers, stored, given));

  it('uses up to three brokers, and lets one of them be away', () => {
    expect([1, 2, 3, 9].map((brokers) => choice(brokers))).to.eql([
      [1, 1],
      [2, 1],
      [3, 2],
      [3, 2],
    ]);
  });

  it('goes by the settings first, and then by the first choice', () => {
    const stored = { replicas: 4, minInSync: 3 };
    expect(choice(1, stored)).to.eql([4, 3]);
    expect(choice(3, stored, { replicas: 2 })).to.eql([2, 1]);
    expect(choice(3, stored, { minInSync: 1 })).to.eql([4, 1]);
    expect(() => choice(1, undefined, { minInSync: 2 })).to.throw('is 2, and topics get only 1 replica');
  });
});

describe('three brokers', () => {
  const fileWith = useFiles();
  let first = BROKERS[0];
  let stack, system, worker;
  const others = [];
  const books = range(4).map((partition) => newIsbn(partition));

  /** The distinct replica counts and `min.insync.replicas` of a namespace's topics. */
  async function replicationOf({ namespace }, epoch = 1) {
    const { kafka } = system.gateway;
    const names = Object.values(topicNames(namespace, epoch));
    const topics = await describeTopics(kafka, names);
    expect([...topics.keys()]).to.eql(names);
    const configs = await Promise.all(names.map((name) => configOfTopic(kafka, name)));
    return {
      replicas: [...new Set([...topics.values()].flat().map(({ replicas }) => replicas.length))],
      minInSync: [...new Set(configs.map((config) => Number(config.get('min.insync.replicas'))))],
    };
  }

  function another(name, settings = {}) {
    others.push(loadConfig({ ...system.env, OUTBOUND_NAMESPACE: `${system.config.namespace}-${name}`, ...settings }));
    return others.at(-1);
  }

  async function withDatabase(config, work) {
    const { client, db } = await connectMongo(config);
    await work(db).finally(() => client.close());
  }

  /** It passes every partition of matching. */
  const order = (requestId) =>
    reserve(requestId, Object.fromEntries(books.map((book) => [book, 1])), { autoConfirm: true });

  before(async () => {
    // The brokers' own minimum is Apache's default, so that only setup can have raised it.
    stack = await scratchStack({
      replicated: true,
      only: BROKERS,
      kafkaProperties: () => ({ 'min.insync.replicas': 1 }),
    });
    // The worst one to hang is the controller, so it is listed first.
    const quorum = readFileSync(join(stack.home, 'kafka/data/__cluster_metadata-0/quorum-state'), 'utf8');
    const controller = JSON.parse(quorum).leaderId - 1;
    first = BROKERS[controller];
    const addresses = rotated(stack.env().OUTBOUND_KAFKA_BROKERS.split(','), controller);
    system = await openSystem({ OUTBOUND_KAFKA_BROKERS: addresses.join() });
  });

  after(async () => {
    try {
      await stack?.resume(first);
      for (const config of others) await withDatabase(config, dropDatabase);
      await system?.close();
    } finally {
      await stack?.remove();
    }
  });

  it('get three replicas of each topic from setup, two of them needed', async () => {
    expect(await replicationOf(system.config)).to.eql({ replicas: [3], minInSync: [2] });
    expect(await setUp(system.config)).to.eql({ created: [], drift: [] });
  });

  it('get what the settings say, and have topics reported that are weaker than a stored choice or the default', async () => {
    const config = another('weak', { OUTBOUND_KAFKA_REPLICATION_FACTOR: '1' });
    await setUp(config, 1);
    expect(await replicationOf(config)).to.eql({ replicas: [1], minInSync: [1] });
    const unset = another('weak');
    const { drift: none, notes } = await setUp(unset);
    expect(none).to.eql([]);
    expect(notes.join()).to.include(
      'Topics get 1 replica and min.insync.replicas=1, though Kafka has brokers for more',
    );

    // As the release before left it.
    await withDatabase(config, (db) => db.collection('layout').updateOne({}, { $unset: { replication: true } }));
    const { drift } = await setUp(unset);
    const log = topicNames(config.namespace).log;
    expect(drift).to.have.length(28);
    expect(drift.join('\n'))
      .to.include(`Topic ${log} has 1 replica, not 3. Add replicas with kafka-reassign-partitions.sh.`)
      .and.include(`--alter --topic ${log} --add-config min.insync.replicas=2`);
  });

  it('get the higher minimum from an upgrade, but only for topics that have their replicas', async () => {
    const upgraded = async (name, settings) => {
      const config = another(name, settings);
      await setUp(config, 1);
      const older = { $unset: { replication: true }, $inc: { format: -1 } };
      await withDatabase(config, (db) => db.collection('layout').updateOne({}, older));
      const { drift } = await setUp(another(name));
      return { ...(await replicationOf(config)), drift: drift.length };
    };
    const [low, single] = [{ OUTBOUND_KAFKA_MIN_INSYNC_REPLICAS: '1' }, { OUTBOUND_KAFKA_REPLICATION_FACTOR: '1' }];
    expect(await upgraded('low', low)).to.eql({ replicas: [3], minInSync: [2], drift: 0 });
    expect(await upgraded('single', single)).to.eql({ replicas: [1], minInSync: [1], drift: 28 });
  });

  describe('of which the first listed hangs', () => {
    before(async () => {
      worker = await system.run();
      await system.stock(books.flatMap((book) => copiesOf(book, 3)));
      await system.send(order('before'));
      await system.untilState('before', 'shipped');
      stack.hang(first);
    });

    it('serve a running worker, and a client, a command and a worker that start just then', async () => {
      const starting = system.spawnWorker();
      const imported = system.cli(['stock', 'import', fileWith(`sn,isbn\nSN-late,${newIsbn()}\n`)]);
      const outbound = await connect({ settings: system.env, timeoutMs: 60_000 });
      try {
        const request = await outbound.reserve(order('during'));
        expect((await request.outcome('shipped')).state).to.equal('shipped');
      } finally {
        await outbound.close();
      }
      const { code, stderr } = await imported;
      expect(code, stderr).to.equal(0);

      await worker.stop();
      await system.send(order('after-takeover'));
      await system.untilState('after-takeover', 'shipped');
      const status = await system.cli(['status', '--json']);
      expect(status.json()[0]).to.include({ kafkaProblem: null });
      starting.child.kill('SIGTERM');
      expect((await starting.finished).code).to.equal(0);
    });

    it("give a new epoch's topics, and a new deployment's, three replicas all the same", async function () {
      this.timeout(240_000);
      await until(
        'it has left the cluster',
        async () => (await system.gateway.kafka.metadata([])).brokers.length === 2,
      );
      const { epoch } = await repartition(system.config, 5, () => {});
      expect(await replicationOf(system.config, epoch)).to.eql({ replicas: [3], minInSync: [2] });

      const config = another('new');
      expect((await setUp(config, 1)).notes).to.eql(['Topics get 3 replicas and min.insync.replicas=2.']);
      expect(await replicationOf(config)).to.eql({ replicas: [3], minInSync: [2] });
    });
  });
});
