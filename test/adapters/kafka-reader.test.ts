import { expect } from 'chai';
import kafkajs from 'kafkajs';
import { ActionNeeded } from '../../src/errors.js';
import { encodeProduceRequest } from '../../src/kafka/produce-request.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { plainKafka } from '../support/kafka-admin.js';
import { until } from '../support/until.js';
import { openBroker } from './support.js';

const START = { partition: 0, offset: 0, stamp: null };

describe('the topic reader', () => {
  let broker;
  const readers = [];

  function readerOf(topic, cursor = START, partitionCount = 1) {
    readers.push(new TopicReader(broker.kafka, topic, [cursor], partitionCount));
    return readers.at(-1);
  }

  async function next(reader) {
    const fetched = await until('it has read', async () => (await reader.read())[0]);
    return { values: fetched.records.map(({ value }) => String(value)), cursor: { partition: 0, ...fetched.next } };
  }

  /** Reads as the runtime does, through passing errors. Fails at any record. */
  async function haltOf(reader): Promise<string> {
    const outcome = await until('it stops', () =>
      reader.read().then(
        (fetched) => fetched[0],
        (error) => error instanceof ActionNeeded && error,
      ),
    );
    expect(outcome).to.be.instanceOf(ActionNeeded);
    return outcome.message;
  }

  /** A topic of three records, and a reader that has read them. */
  async function readToEnd() {
    const topic = await broker.create();
    await broker.write(topic, ['a', 'b', 'c']);
    const reader = readerOf(topic);
    const { values, cursor } = await next(reader);
    expect(values).to.eql(['a', 'b', 'c']);
    return { topic, reader, cursor };
  }

  before(async () => (broker = await openBroker()));
  afterEach(() => Promise.all(readers.splice(0).map((reader) => reader.close())));
  after(() => broker.close());

  it('goes on from where another stopped', async () => {
    const { topic, cursor } = await readToEnd();
    await broker.write(topic, ['d']);
    expect((await next(readerOf(topic, cursor))).values).to.eql(['d']);
  });

  it('reads a batch of 150,000 records', async () => {
    const topic = await broker.create(1, undefined, [{ name: 'max.message.bytes', value: '8000000' }]);
    const messages = Array(150_000).fill({ key: null, value: null });
    const [{ leader }] = await broker.kafka.partitionsOf(topic);
    const body = encodeProduceRequest([{ topic, partition: 0, messages }], Date.now());
    await broker.kafka.ask(leader, 'Produce', { acks: -1, topicData: [] }, { body, deadlineMs: 60_000 });
    const { values, cursor } = await next(readerOf(topic));
    expect([values.length, cursor.offset]).to.eql([150_000, 150_000]);
  });

  it('puts the schema that a header names before the value, unless that is JSON', async () => {
    const topic = await broker.create();
    const [byId, byGuid] = ['\0\0\0\0\x07', '\x01sixteen bytes id'];
    const message = (value, schema) => ({ value, headers: { other: 'x', __value_schema_id: schema } });
    const producer = plainKafka(broker.kafka).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await producer.connect();
    const messages = [message('a', byId), message('b', [byId, byGuid]), message('{}', byGuid), message('c', 'junk')];
    await producer.send({ topic, messages }).finally(() => producer.disconnect());
    expect((await next(readerOf(topic))).values).to.eql([`${byId}a`, `${byGuid}b`, '{}', 'c']);
  });

  it('goes on when only records that were read have been deleted', async () => {
    const { topic, cursor } = await readToEnd();
    await broker.write(topic, ['d']);
    await broker.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '3' }] });
    expect((await next(readerOf(topic, cursor))).values).to.eql(['d']);
  });

  it('stops when unread records have been deleted, whether it is new or was reading', async () => {
    const { topic, reader, cursor } = await readToEnd();
    await broker.write(topic, ['d', 'e', 'f']);
    await broker.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '5' }] });
    for (const one of [reader, readerOf(topic, cursor)]) {
      expect(await haltOf(one)).to.include(`Records 3 to 4 of ${topic}/0 were deleted unread. See`);
    }
  });

  it('stops when the topic has been recreated, whether it is new or was reading', async () => {
    const { topic, reader, cursor } = await readToEnd();
    await broker.recreate(topic);
    for (const one of [reader, readerOf(topic, cursor)]) {
      expect(await haltOf(one)).to.include(`${topic}/0 was recreated`);
    }
  });

  it('stops when a recreated topic has been refilled past its offset, whether it is new or was held up', async () => {
    const { topic, reader, cursor } = await readToEnd();
    await broker.recreate(topic);
    await broker.write(topic, ['v', 'w', 'x', 'y', 'z']);
    expect(await haltOf(readerOf(topic, cursor))).to.include(`${topic}/0 was recreated`);
    reader.answeredAt -= 60_000;
    expect(await haltOf(reader)).to.include(`${topic}/0 was recreated`);
  });

  it('stops when the partition count has changed', async () => {
    const topic = await broker.create(2);
    await broker.admin.createPartitions({ topicPartitions: [{ topic, count: 3 }] });
    expect(await haltOf(readerOf(topic, START, 2))).to.match(
      /has 3 partitions, and this deployment has 2.*outbound repartition/,
    );
  });
});
