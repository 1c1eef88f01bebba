import { expect } from 'chai';
import kafkajs from 'kafkajs';
import { setUp } from '../../../apps/operations/setup/setup.js';
import { configOfTopic, listTopics } from '../../../src/kafka/admin.js';
import { FORMAT_VERSION } from '../../../src/engine/checkpoint.js';
import { withAdmin } from '../../support/kafka-admin.js';
import { openSystem, type System } from '../../support/system.js';
import { until } from '../../support/until.js';
import { failureOf } from './support.js';

describe('outbound setup', () => {
  let system: System;
  before(async () => (system = await openSystem()));
  after(() => system.close());

  it('changes nothing the second time', async () => {
    const stored = () =>
      Promise.all(['layout', 'checkpoints'].map((name) => system.db.collection(name).find().toArray()));
    const before = await stored();
    expect(await setUp(system.config)).to.deep.equal({ created: [], drift: [] });
    expect(await stored()).to.deep.equal(before);
  });

  it('says that one broker gives a new topic only one replica', async () => {
    const { levels } = system.gateway.names;
    await withAdmin(system.gateway.kafka, (admin) => admin.deleteTopics({ topics: [levels] }));
    await until('the topic has gone', async () => !(await listTopics(system.gateway.kafka)).includes(levels));
    const { code, stdout } = await system.cli(['setup']);
    expect(code).to.equal(0);
    expect(stdout).to.include('Kafka has 1 broker, so topics get 1 replica and min.insync.replicas=1.');
  });

  it('leaves another partition count to repartition', async () => {
    expect(await failureOf(setUp(system.config, 8))).to.include('`outbound repartition`');
  });

  it('creates what is missing, and reports what differs without changing it', async () => {
    const { log, events } = system.gateway.names;
    await system.db.collection('books').dropIndex('byPartition');
    await system.db.collection('holds').dropIndex('oneHolder');
    await system.db.collection('holds').createIndex({ 'copies.sn': 1 }, { name: 'oneHolder' });
    expect((await setUp(system.config)).created).to.deep.equal(['index books.byPartition']);
    await withAdmin(system.gateway.kafka, async (admin) => {
      await admin.createPartitions({ topicPartitions: [{ topic: events, count: 5 }] });
      const configEntries = Object.entries({ 'retention.ms': '86400000', 'retention.bytes': '-1' }).map(
        ([name, value]) => ({ name, value }),
      );
      await admin.alterConfigs({ resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: log, configEntries }] });
    });
    await until('the broker shows both changes', async () => (await setUp(system.config)).drift.length === 3);

    const { code, json } = await system.cli(['setup', '--json']);
    expect(code).to.equal(1);
    expect(json()[0].drift).to.have.members([
      'Index holds.oneHolder differs from its declaration. Drop it and run setup again.',
      `Topic ${events} has 5 partitions, not 4. See \`outbound repartition\`.`,
      `Topic ${log} has retention.ms=86400000, and topics.yaml says -1.`,
    ]);
  });

  it('refuses a database of a newer format, and so does a worker', async () => {
    await system.db.collection('layout').updateOne({}, { $inc: { format: 1 } });
    const message = `has format ${FORMAT_VERSION + 1}, and this release reads ${FORMAT_VERSION}`;
    expect(await failureOf(setUp(system.config))).to.include(message);
    expect(await failureOf(system.run())).to.include(message);
  });
});

describe('outbound setup on an older format', () => {
  let system: System;
  before(async () => (system = await openSystem()));
  after(() => system.close());

  it('gives the topics their declared settings, keeps their others, and says so first in a dry run', async () => {
    const { kafka, names } = system.gateway;
    const older = {
      [names.deadLetters]: { 'retention.ms': '-1', 'max.message.bytes': '8388608', 'segment.ms': '7200000' },
      [names.log]: { 'retention.ms': '86400000', 'retention.bytes': '-1' },
    };
    const resources = Object.entries(older).map(([name, config]) => ({
      type: kafkajs.ConfigResourceTypes.TOPIC,
      name,
      configEntries: Object.entries(config).map(([name, value]) => ({ name, value })),
    }));
    await withAdmin(kafka, (admin) => admin.alterConfigs({ resources }));
    await until('the broker shows both changes', async () => (await setUp(system.config)).drift.length === 2);
    await system.db.collection('layout').updateOne({}, { $inc: { format: -1 } });
    const settings = () =>
      Promise.all(Object.keys(older).map(async (name) => Object.fromEntries(await configOfTopic(kafka, name))));
    const before = await settings();
    const changes = [
      `retention.ms of topic ${names.log} from 86400000 to -1`,
      `retention.ms of topic ${names.deadLetters} from -1 to 1209600000, which lets Kafka delete older records`,
    ];

    const plan = await system.cli(['setup', '--dry-run']);
    expect(plan.stdout.split('\n')).to.include.members(changes.map((change) => `would change ${change}`));
    expect(await settings()).to.deep.equal(before);

    const { code, json } = await system.cli(['setup', '--json']);
    expect(json()[0]).to.deep.include({ changed: changes, drift: [] });
    expect(code).to.equal(0);
    expect(await settings()).to.deep.equal([
      { ...before[0], 'retention.ms': '1209600000' },
      { ...before[1], 'retention.ms': '-1' },
    ]);
  });
});
