import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { range } from '../../src/collections.js';
import { createHttpPlatform } from '../../src/platform/http-platform.js';
import { newIsbn, reserve } from '../support/books.js';
import { openSystem } from '../support/system.js';

describe('the audit of a live system', () => {
  let system;
  before(async () => (system = await openSystem()));
  after(() => system.close());

  it('raises no alarm among cancels, re-outbounds, backorders, short shipments and stock changes', async () => {
    const { simulator } = await system.run();
    simulator.setBehaviour({ shipAfterMs: 100, shipShort: 0.2, shipInParts: 0.3, partGapMs: 20, cancelRefused: 0.2 });
    const platform = createHttpPlatform({ url: simulator.url, token: null, timeoutMs: 10_000 });
    const books = range(4).map(newIsbn);
    const ids = [];
    let flowing = true;

    async function traffic(lane) {
      for (let round = 0; flowing; round++) {
        const requestId = `live-${lane}-${round}`;
        const [one, other] = [books[round % 4], books[(round + lane + 1) % 4]];
        const fill = ['all', 'partial', 'backorder'][round % 3];
        const address = { recipient: `Reader ${round % 2}`, line1: '1 Example Street' };
        ids.push(requestId);
        await system.send(reserve(requestId, { [one]: 3, [other]: 1 }, { fill, address, autoConfirm: true }));
        const arrivals = range(4).map((index) => ({ sn: `${requestId}-${index}`, isbn: index ? one : other }));
        await system.stock([...arrivals, ...(round % 5 ? [] : [{ ...arrivals[3], operation: 'write-off' }])]);
        if (round % 2) await system.send({ command: 'cancel', requestId, attempt: 1 });
        if (round % 4 === 1) await system.send({ command: 'reoutbound', requestId, attempt: 1 });
      }
    }

    const lanes = Promise.all(range(3).map(traffic));
    try {
      for (let audits = 0; audits < 6 || ids.length < 24; audits++) {
        const report = await runAudit(system.deployment, audits % 2 ? { platform } : {});
        expect(report.findings).to.deep.equal([]);
      }
    } finally {
      flowing = false;
      await lanes;
    }
    await system.atRest(...ids);
    const report = await runAudit(system.deployment, { platform });
    expect(report).to.deep.include({ findings: [], notes: [] });
    expect(report.counts.requests).to.equal(ids.length);
    const movements = (await system.read('log')).map((row) => row.movement);
    expect(movements).to.include.members(['released', 'shipped']);
  });
});
