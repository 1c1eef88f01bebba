import { expect } from 'chai';
import { TopicReader } from '../../src/kafka/reader.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

describe('an idle worker', () => {
  it('is unready within 10 s, and names the server, when its reads from Kafka get no answer', async () => {
    const system = await openSystem();
    const { read } = TopicReader.prototype;
    let answer;
    try {
      const { url } = await system.run({ roles: ['packing'] });
      const answered = new Promise((resolve) => (answer = resolve));
      TopicReader.prototype.read = function () {
        return answered.then(() => read.call(this));
      };
      const probe = async () => (await fetch(`${url}/readyz`)).json();
      await until('it is not ready', async () => !(await probe()).ok, 10_000);
      expect((await probe()).processors.packing.problem).to.include('Cannot read its inbox, waiting for Kafka');
      expect((await fetch(`${url}/healthz`)).status).to.equal(200);
      answer();
      await until('it is ready again', async () => (await probe()).ok);
    } finally {
      answer?.();
      TopicReader.prototype.read = read;
      await system.close();
    }
  });
});
