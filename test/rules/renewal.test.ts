// What a worker keeps between two answers of a server, and for how long.
import { expect } from 'chai';
import { pino } from 'pino';
import { tokenSource } from '../../src/kafka/oauth.js';
import { CommitProbe } from '../../src/mongo/probe.js';
import { startStub } from '../platform/fixtures.js';
import { until } from '../support/until.js';

describe("a worker's clock", () => {
  it("does not follow MongoDB's when that jumps, so no hold expires early", async () => {
    let aheadMs = 0;
    const collection = () => ({ findOneAndUpdate: async () => ({ at: new Date(Date.now() + aheadMs) }) });
    const probe = await CommitProbe.start({ db: { collection } }, pino({ level: 'silent' }));
    try {
      expect(probe.fitness).to.equal('fit');
      aheadMs = 600_000;
      await until('it has noticed', () => probe.fitness === 'unfit');
      expect(probe.clock.now()).to.be.closeTo(Date.now(), 60_000);
    } finally {
      probe.stop();
    }
  });
});

describe('an OAuth token', () => {
  it('is shared for a minute at most, since a broker may stop taking it', async () => {
    let [count, laterMs] = [0, 0];
    const issuer = await startStub((response) =>
      response.end(JSON.stringify({ access_token: String(++count), expires_in: 86_400 })),
    );
    const now = performance.now.bind(performance);
    performance.now = () => now() + laterMs;
    try {
      const token = tokenSource({ url: issuer.url, username: 'outbound', password: 'secret' });
      expect([await token(), await token()]).to.eql([{ value: '1' }, { value: '1' }]);
      laterMs = 60_000;
      expect(await token()).to.eql({ value: '2' });
    } finally {
      delete performance.now;
      await issuer.close();
    }
  });
});
