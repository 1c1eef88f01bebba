import { expect } from 'chai';
import { until } from '../support/until.js';
import { stubCluster } from './kafka-stub.js';
import { failureOf } from './support.js';

describe('the connections to a broker', () => {
  let stub, kafka, broker;
  const ask = async (options = {}) =>
    (await kafka.ask(broker.address, 'Metadata', { topics: ['answer'] }, options)).topicMetadata[0].topic;
  const onlyQueue = () => [...kafka.connections.keys()][0].wire.requestQueue;

  beforeEach(async () => {
    stub = await stubCluster(1);
    [kafka, broker] = [stub.kafka, stub.brokers[0]];
  });
  afterEach(() => stub.close());

  it('do not spin when they are idle', async () => {
    expect(await ask()).to.equal('answer');
    expect(onlyQueue().throttleCheckTimeoutId, 'the timer that re-arms itself').to.equal(null);
  });

  it('still send what a throttling broker made them hold back', async () => {
    await ask();
    onlyQueue().maybeThrottle(50);
    expect(await ask()).to.equal('answer');
  });

  it('forget the half of a response that a dying broker sent', async () => {
    const { write } = broker;
    await ask();
    broker.write = (socket, bytes) => socket.end(bytes.subarray(0, 9));
    expect((await failureOf(ask())).message).to.equal(
      `Cannot use Kafka at ${broker.address}: it closed the connection`,
    );
    broker.write = write;
    expect(await ask()).to.equal('answer');
  });

  it('are one socket for callers that come together, and for those that come later', async () => {
    expect(await Promise.all([ask(), ask()])).to.eql(['answer', 'answer']);
    expect(await ask({ lane: 'another' })).to.equal('answer');
    expect(broker.sockets).to.have.length(1);
  });

  it("make no call wait behind another lane's", async () => {
    await ask();
    const { write } = broker;
    broker.write = (socket, bytes) => socket !== broker.sockets[0] && write(socket, bytes);
    const held = failureOf(ask({ deadlineMs: 60_000 }));
    expect(await ask({ lane: 'another' })).to.equal('answer');
    kafka.close();
    await held;
  });

  it('fail the calls under way when they are closed, and those that slip in', async () => {
    broker.hangs = true;
    const underWay = failureOf(ask());
    kafka.close();
    for (const { message } of [await underWay, await failureOf(ask())]) {
      expect(message).to.include('the connection was closed');
    }
  });

  it('leave a socket that has gone silent, and name the broker', async () => {
    await ask();
    broker.hangs = true;
    const { message } = await failureOf(ask({ deadlineMs: 200 }));
    expect(message).to.equal(`Cannot use Kafka at ${broker.address}: no answer to Metadata within 0.2 s`);
    await until('it has hung up', () => broker.sockets[0].destroyed);
    broker.hangs = false;
    expect(await ask()).to.equal('answer');
  });
});
