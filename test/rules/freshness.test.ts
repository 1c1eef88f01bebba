import { expect } from 'chai';
import { cached, shared } from '../../apps/operations/queries/freshness.js';

describe('reads for monitoring', () => {
  function counter(takesMs: number) {
    const state = { now: 0, reads: 0 };
    const count = async () => ((state.now += takesMs), ++state.reads);
    const read = cached(1_000, count, () => state.now);
    return (laterMs = 0) => ((state.now += laterMs), read());
  }

  it('are reused for the least time when they are quick', async () => {
    const read = counter(1);
    expect([await read(), await read(999), await read(1)]).to.eql([1, 1, 2]);
  });

  it('are reused for twenty times as long as they took, up to five minutes, once two in a row were slow', async () => {
    const slow = counter(500);
    expect([await slow(), await slow(1_000), await slow(9_999), await slow(1)]).to.eql([1, 2, 2, 3]);
    const slowest = counter(60_000);
    expect([await slowest(), await slowest(1_000), await slowest(299_999), await slowest(1)]).to.eql([1, 2, 2, 3]);
  });

  for (const [name, wrap] of Object.entries({ cached: (read) => cached(1_000, read), shared })) {
    it(`${name}: are shared while under way, and tried again after a failure`, async () => {
      let reads = 0;
      const read = wrap(async () => {
        if (++reads === 1) throw new Error('away');
        return reads;
      });
      const first = await Promise.allSettled([read(), read()]);
      expect(first.map(({ status }) => status)).to.eql(['rejected', 'rejected']);
      expect(await read()).to.equal(2);
    });
  }
});
