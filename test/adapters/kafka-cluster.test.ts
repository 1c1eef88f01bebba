import { expect } from 'chai';
import { applyTopics } from '../../apps/operations/setup/topics.js';
import { loadConfig } from '../../src/config/config.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { PartlySent } from '../../src/engine/ports.js';
import { ActionNeeded } from '../../src/errors.js';
import { describeTopics, listTopics } from '../../src/kafka/admin.js';
import { Gateway } from '../../src/kafka/gateway.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer } from '../../src/kafka/writer.js';
import { runProgram } from '../support/programs.js';
import { until } from '../support/until.js';
import { stubCluster } from './kafka-stub.js';
import { failureOf } from './support.js';

const NOT_ENOUGH_REPLICAS = 19;
const MESSAGE_TOO_LARGE = 10;
const recordsFor = (...partitions) =>
  partitions.map((partition) => ({ topic: 'ours', partition, key: null, value: Buffer.from('a') }));

describe('a cluster in trouble', () => {
  let stub;
  afterEach(() => stub.close());

  for (const [fault, inflict] of Object.entries({
    hangs: (broker) => (broker.hangs = true),
    'is dead': (broker) => broker.close(),
  })) {
    it(`is used through the others when the first listed broker ${fault}`, async () => {
      stub = await stubCluster(3, { ours: [1] });
      inflict(stub.brokers[0]);
      for (let times = 0; times < 3; times++) expect(await listTopics(stub.kafka)).to.eql(['ours']);
    });
  }

  it('names every broker when none answers', async () => {
    stub = await stubCluster(2);
    for (const broker of stub.brokers) broker.close();
    const { message } = await failureOf(listTopics(stub.kafka));
    expect(message).to.include(`Cannot use Kafka at ${stub.brokers.map(({ address }) => address).join()}: `);
  });

  it('fails a call to a broker that hangs as soon as the others have given that one up', async () => {
    stub = await stubCluster(2, { ours: [0] });
    const [first] = stub.brokers;
    await stub.kafka.partitionsOf('ours');
    first.hangs = true;
    const call = failureOf(stub.kafka.ask(first.address, 'ListOffsets', { topics: [] }, { deadlineMs: 60_000 }));
    first.isFenced = true;
    expect((await call).message).to.equal(`Cannot use Kafka at ${first.address}: it has left the cluster`);
  });

  it('takes concurrent sends for its other brokers while one hangs', async () => {
    stub = await stubCluster(2, { 'outbound.commands': [0, 1] });
    const gateway = new Gateway(loadConfig({ OUTBOUND_KAFKA_BROKERS: stub.brokers[1].address }));
    const keyFor = (partition) => [...'abcdefgh'].find((key) => partitionOf(key, 2) === partition);
    const send = (partition) => gateway.sendBytes('commands', [{ key: keyFor(partition), value: Buffer.from('a') }]);
    await send(1);
    stub.brokers[0].hangs = true;
    const hung = [0, 0].map((partition) => failureOf(send(partition)));
    expect(await send(1)).to.have.length(1);
    await gateway.close();
    await Promise.all(hung);
  });

  it("does not mind another team's partition without a leader", async () => {
    stub = await stubCluster(1, { ours: [0], theirs: [-1] });
    expect(await listTopics(stub.kafka)).to.eql(['ours', 'theirs']);
    expect([...(await describeTopics(stub.kafka, ['ours', 'missing'])).keys()]).to.eql(['ours']);
  });

  it('is asked for a definite number of replicas, and has its refusal passed on', async () => {
    stub = await stubCluster(3);
    const { message } = await failureOf(applyTopics(stub.kafka, loadConfig({}), { epoch: 1, partitions: 1 }, {}));
    expect(message).to.include('it did not create outbound.commands: Our policy forbids a factor of 3.');
  });

  describe('is sent no acknowledged batch again', () => {
    beforeEach(async () => (stub = await stubCluster(2, { ours: [0, 0, 1] })));
    const appended = () => stub.brokers.map((broker) => broker.appended);

    it('while another partition fails for a time', async () => {
      let refusals = 3;
      stub.brokers[0].refuses = (partition) => (partition === 1 && refusals-- > 0 ? NOT_ENOUGH_REPLICAS : 0);
      expect(await new Writer(stub.kafka).send(recordsFor(0, 1, 2))).to.have.length(3);
      expect(appended()).to.eql([[0, 1], [2]]);
    });

    it('by a caller that is told which records are left', async () => {
      stub.brokers[0].refuses = (partition) => (partition === 1 ? MESSAGE_TOO_LARGE : 0);
      const error = await failureOf(new Writer(stub.kafka).send(recordsFor(2, 1, 0, 1)));
      expect(error)
        .to.be.instanceOf(PartlySent)
        .and.deep.include({ sent: [true, false, true, false] });
      expect(error.message).to.include(`${stub.brokers[0].address}: ours/1: `);
    });
  });

  describe("that gives an end before the reader's position", () => {
    let reader;
    beforeEach(async () => {
      stub = await stubCluster(2, { ours: [1] });
      reader = new TopicReader(stub.kafka, 'ours', [{ partition: 0, offset: 10, stamp: null }]);
    });

    it('stops no reader when that came from a deposed leader', async () => {
      const [deposed, leader] = stub.brokers;
      Object.assign(deposed, { leaders: { ours: [0] }, end: 7 });
      leader.end = 10;
      await until('the new leader is fetched from', async () => {
        await reader.read().catch((error) => (deposed.stopped = error));
        return deposed.stopped ?? leader.asked.includes('Fetch');
      });
      expect(deposed.asked).to.include('ListOffsets');
      expect(deposed.stopped).to.equal(undefined);
    });

    it('stops the reader when all brokers agree on the leader', async () => {
      stub.brokers[1].end = 7;
      const error = await failureOf(reader.read());
      expect(error).to.be.instanceOf(ActionNeeded);
      expect(error.message).to.include('cut short');
    });
  });

  it('leaves kafkajs as it was for the host of our client', async () => {
    stub = await stubCluster(1, { 'outbound.events': [0] });
    const host = `
      import { createRequire } from 'node:module';
      import kafkajs from 'kafkajs';
      const { cache } = createRequire(process.cwd() + '/');
      const modules = Object.values(cache).filter(({ id }) => id.includes('/kafkajs/src/'));
      const parts = modules.flatMap(({ exports }) => [exports, exports.prototype, exports.Codecs].filter(Boolean));
      const functions = () => parts.flatMap((part) => Object.values(Object.getOwnPropertyDescriptors(part)).map(({ value }) => value));
      const before = functions();
      const { connect } = await import('./dist/src/client/index.js');
      await (await connect({ brokers: ['${stub.brokers[0].address}'] })).close();
      console.log(before.includes(kafkajs.CompressionCodecs[2]) && modules.some(({ id }) => id.endsWith('/network/connection.js')), functions().filter((value, index) => !Object.is(value, before[index])).length);`;
    expect((await runProgram([process.execPath, '--input-type=module'], { input: host })).trim()).to.equal('true 0');
  });
});
