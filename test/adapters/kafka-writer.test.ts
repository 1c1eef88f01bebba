import { setImmediate } from 'node:timers/promises';
import { expect } from 'chai';
import fc from 'fast-check';
import kafkajs from 'kafkajs';
import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { withCluster } from '../../src/kafka/cluster.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { until } from '../support/until.js';
import { failureOf, openBroker } from './support.js';

describe('our partitioner', () => {
  it("picks the partition that kafkajs's picks", () => {
    const theirs = kafkajs.Partitioners.DefaultPartitioner();
    const keys = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 400 }));
    const same = (key, count) => {
      const partitionMetadata = range(count).map((partitionId) => ({ partitionId, leader: 1 }));
      expect(partitionOf(key, count)).to.equal(theirs({ topic: 'any', partitionMetadata, message: { key } }));
    };
    fc.assert(fc.property(keys, fc.integer({ min: 1, max: 100 }), same), { seed: 1, numRuns: 300 });
  });
});

describe('the writer', () => {
  let broker;

  before(async () => (broker = await openBroker()));
  after(() => broker.close());

  it("splits a batch that is over the broker's limit, and keeps its order", async () => {
    const topic = await broker.create(2);
    const labels = range(30).map((number) => String(number).padStart(2));
    const appended = await broker.writer.send([
      ...labels.map((label) => ({ topic, partition: 0, key: null, value: Buffer.from(label.padEnd(100_000)) })),
      { topic, partition: 1, key: null, value: Buffer.from('small') },
    ]);
    expect(appended).to.deep.include.members([
      { topic, partition: 0, offset: 29 },
      { topic, partition: 1, offset: 0 },
    ]);

    const reader = new TopicReader(broker.kafka, topic, [{ partition: 0, offset: 0, stamp: null }]);
    const read = [];
    while (read.length < labels.length) {
      for (const { records } of await reader.read())
        read.push(...records.map(({ value }) => value.toString('utf8', 0, 2)));
    }
    await reader.close();
    expect(read).to.eql(labels);
  });

  it('fails on a partition that does not exist', async () => {
    const topic = await broker.create(2);
    const records = [0, 2].map((partition) => ({ topic, partition, key: null, value: Buffer.from('a') }));
    expect((await failureOf(broker.writer.send(records))).message).to.include(`${topic} has no partition 2`);
  });

  it('finds a partition that was added after its first send', async () => {
    const topic = await broker.create(1);
    await broker.write(topic, ['a']);
    await broker.admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] });
    await until('it is there', async () => (await broker.admin.fetchTopicOffsets(topic)).length === 2);
    expect(await broker.write(topic, ['b'], 1)).to.eql([{ topic, partition: 1, offset: 0 }]);
  });

  it('serves callers that come while it is still connecting', async () => {
    const topic = await broker.create(1);
    await withCluster(broker.kafka.settings, async (kafka) => {
      const ask = async () => (await kafka.partitionsOf(topic, { fresh: true })).map(({ partition }) => partition);
      const first = ask();
      await setImmediate();
      expect(await Promise.all([first, ask()])).to.eql([[0], [0]]);
    });
  });
});
