import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect } from 'chai';
import { parse } from 'csv-parse/sync';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem } from '../support/system.js';

const DAY_MS = 86_400_000;

describe('what analysts read', () => {
  const [plenty, scarce, old] = [newIsbn(), newIsbn(), newIsbn()];
  const folder = mkdtempSync(join(tmpdir(), 'outbound-analysts-'));
  let system, rows;
  const of = (requestId) => rows.filter((row) => row.requestId === requestId);

  before(async () => {
    system = await openSystem();
    (await system.run()).simulator.setBehaviour({ shipAfterMs: 0 });
    await system.stock([
      ...copiesOf(plenty, 6, { grade: 'good' }),
      ...copiesOf(scarce, 1),
      ...copiesOf(old, 2, { receivedAt: Date.now() - 400 * DAY_MS }),
    ]);
    const graded = [{ isbn: plenty, quantity: 2, grades: ['new', 'good'] }];
    for (const command of [
      reserve('sold', {}, { lines: graded, source: 'shop', address: ADDRESS }),
      { command: 'confirm', requestId: 'sold', source: 'shop', attempt: 1 },
      reserve('rejected', { [plenty]: 1, [scarce]: 3 }),
      reserve('partial', { [plenty]: 1, [scarce]: 4 }, { fill: 'partial', autoConfirm: true }),
      reserve('again', { [old]: 1 }),
      { command: 'cancel', requestId: 'again', attempt: 1, reason: 'Moved to 2 Other Street' },
      { command: 'reoutbound', requestId: 'again', attempt: 1 },
    ]) {
      await system.send(command);
      await system.atRest(command.requestId);
    }
    for (const name of ['log', 'outcomes'])
      writeFileSync(join(folder, `${name}.jsonl`), (await system.cli([name])).stdout);
    rows = (await system.cli(['outcomes'])).json();
  });
  after(async () => {
    rmSync(folder, { recursive: true });
    await system?.close();
  });

  it('has a row for each line of each attempt that has ended, and no free text', () => {
    const [sold] = of('sold');
    expect(sold).to.deep.include({
      grades: ['new', 'good'],
      requested: 2,
      shipped: 2,
      reason: null,
      source: 'shop',
      warehouse: 'main',
    });
    const times = [sold.startedAt, sold.reservedAt, sold.confirmedAt, sold.endedAt];
    expect(times.map(Date.parse)).to.eql(times.map(Date.parse).sort()).and.not.include(NaN);
    const told = (row) => [row.state, row.requested, row.shipped, row.missing, row.reason].join();
    expect(of('rejected').map(told)).to.eql(['rejected,1,0,0,other-line-short', 'rejected,3,0,2,out-of-stock']);
    expect(of('rejected')[0]).to.include({ reservedAt: null, confirmedAt: null });
    expect(of('partial').map(told)).to.eql(['shipped,1,1,0,', 'shipped,4,1,3,out-of-stock']);
    expect(of('again').map(told)).to.eql(['cancelled,1,0,0,requested']);
    expect(JSON.stringify(rows)).not.to.include('Street');
  });

  it('prints them as CSV from a time', async () => {
    const { stdout } = await system.cli(['outcomes', '--format', 'csv', '--until', of('rejected')[0].endedAt]);
    const table = parse(stdout, { bom: true, columns: true });
    expect(table).to.have.length(1);
    expect(table[0]).to.include({ requestId: 'sold', grades: 'new/good', endedAt: of('sold')[0].endedAt });
  });

  it("answers the manual's questions with its DuckDB queries", async () => {
    const duck = await (await DuckDBInstance.create(':memory:', { file_search_path: folder })).connect();
    const answers = [];
    for (const [, query] of readFileSync('docs/log.md', 'utf8').matchAll(/```sql\n(.*?)```/gs))
      answers.push((await duck.runAndReadAll(query)).getRowObjectsJson());
    const [perDay, toShip, age, fill] = answers;
    const by = (answer, field) => Object.fromEntries(answer.map((row) => [row.isbn, Number(row[field])]));
    expect(by(perDay, 'copies')).to.eql({ [plenty]: 3, [scarce]: 1 });
    expect(toShip).to.have.length(1);
    expect(Number(toShip[0].median_hours)).to.be.above(0).and.below(0.1);
    expect([by(age, 'copies'), by(age, 'mean_days')]).to.eql([
      { [plenty]: 3, [old]: 2 },
      { [plenty]: 0, [old]: 400 },
    ]);
    expect(by(fill, 'fill_rate')).to.include({ [plenty]: 3 / 4, [scarce]: 1 / 7 });
    expect(by(fill, 'lost')).to.include({ [plenty]: 0, [scarce]: 5 });
  });

  it('are checked by the audit', async () => {
    expect((await runAudit(system.deployment)).findings).to.eql([]);
    await system.stopWorkers();
    await system.rewrite('rejected', ({ lines }) => lines[0].quantity++);
    expect((await runAudit(system.deployment)).byKind).to.eql({ 'outcome-differs': 1 });
  });
});
