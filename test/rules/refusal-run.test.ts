import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { RefusalRun } from '../../src/platform/refusals.js';

describe('a run of refusals', () => {
  it('is believed five times, and then only for a trial', () => {
    const run = new RefusalRun(0);
    expect(range(7).map(() => run.add())).to.eql([true, true, true, true, true, false, false]);
    expect([run.takeTurn(0), run.takeTurn(1_000), run.add(), run.add()]).to.eql([true, false, true, false]);
  });

  it('costs fewer than 200 orders their copies in a day, however many wait', () => {
    const run = new RefusalRun(0);
    const believed = range(86_400).filter((second) => run.takeTurn(second * 1_000) && run.add());
    expect(believed.length).to.be.within(144, 199);
  });
});
