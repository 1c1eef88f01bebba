import { expect } from 'chai';
import { Connection } from '../../src/kafka/connection.js';
import { GroupMember } from '../../src/kafka/group-member.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Tail } from '../../src/kafka/tail.js';
import { until } from '../support/until.js';
import { openBroker } from './support.js';

const { prototype } = Connection;

describe("a topic's metadata", () => {
  let broker, topic;

  before(async () => (broker = await openBroker()));
  beforeEach(async () => {
    topic = await broker.create();
    await broker.write(topic, ['a']);
  });
  after(() => broker.close());

  // A question that names no topic is about all of them, which is slow on a large cluster.
  describe('is asked for by name', () => {
    const { call } = prototype;
    let asked;
    beforeEach(() => {
      asked = new Set();
      prototype.call = function (api, fields, options) {
        if (api === 'Metadata' && !options.body) asked.add(fields.topics.join() || 'every topic');
        return call.call(this, api, fields, options);
      };
    });
    afterEach(() => (prototype.call = call));

    it('by a new reader', async () => {
      const reader = new TopicReader(broker.kafka, topic, [{ partition: 0, offset: 0, stamp: null }]);
      await until('it has read', async () => (await reader.read())[0]).finally(() => reader.close());
      expect([...asked]).to.deep.equal([topic]);
    });

    it('by a new member of a group', async () => {
      const member = new GroupMember(broker.kafka, topic, topic, 30_000);
      await until('it has joined', () => member.join([])).finally(() => member.leave());
      expect([...asked]).to.deep.equal([topic]);
    });
  });

  it('leads a following tail to the start of an added partition', async () => {
    const codec = { decode: (_, value) => String(value) };
    const tail = new Tail(broker.kafka, 'log', topic, codec, new Map([[0, 0]]), null);
    const batches = tail[Symbol.asyncIterator]();
    const next = () => until('it has read', async () => (await batches.next()).value);
    try {
      expect(await next()).to.deep.equal({ partition: 0, values: ['a'] });
      await broker.admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] });
      await until('the new partition takes records', () => broker.write(topic, ['b', 'c'], 1));
      expect(await next()).to.deep.equal({ partition: 1, values: ['b', 'c'] });
      await broker.write(topic, ['d']);
      expect(await next()).to.deep.equal({ partition: 0, values: ['d'] });
    } finally {
      await tail.close();
    }
  });
});
