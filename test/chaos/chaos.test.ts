import { expect } from 'chai';
import { FAULT_KINDS, faultOrder } from './faults.js';
import { runChaos } from './run.js';

describe('chaos', () => {
  it('takes the order of its faults from the seed', () => {
    expect(faultOrder(1, 50)).to.have.length(50).and.eql(faultOrder(1, 50)).and.not.eql(faultOrder(2, 50));
  });

  it('keeps every promise through each kind of fault', async function () {
    this.timeout(600_000);
    const report = await runChaos({ burst: 240, load: 15, isHurried: true, faults: FAULT_KINDS.length, seed: 1 });

    expect(report.failures, `${report.failures.join('\n')}\nThe logs are in ${report.logs}`).to.eql([]);
    expect(report.faults.map((fault) => fault.kind)).to.have.members(FAULT_KINDS);
    expect(report.faults.find((fault) => fault.kind === 'kill-redis').reservedWhileDown).to.be.above(0);
    expect(report.totals.requests).to.be.above(300);
    expect(report.totals.ends).to.include.keys('shipped', 'cancelled', 'rejected', 'expired', 'paused');
    expect(report.totals.changes).to.include.keys('amend', 'pause', 'resume');
    expect(report.totals.substituted).to.be.above(0);
    expect(report.totals.laterAttempts).to.be.above(0);
    expect(report.totals.orders).to.have.keys('shipped', 'cancelled');
    expect(report.audit.clean).to.equal(true);
  });
});
