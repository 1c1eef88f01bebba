import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'csv-parse/sync';
import { schemaOf } from '../../src/contract/topics.js';
import { Writer } from '../../src/kafka/writer.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, spawnCli } from '../support/system.js';
import { until } from '../support/until.js';

const MANUAL = readFileSync('docs/log.md', 'utf8');
const FIELDS = schemaOf('log').fields.map(({ name }) => name);

describe('the log and the trace', () => {
  const [book, other] = [newIsbn(0), newIsbn(1)];
  const TRAVELLER = '007';
  let system, printed, rows;

  before(async () => {
    system = await openSystem();
    const { simulator } = await system.run();
    simulator.setBehaviour({ shipAfterMs: 0, byRecipient: { short: { shipShort: 1 } } });
    const operate = (operation, fields = {}) => system.stock([{ operation, sn: TRAVELLER, isbn: book, ...fields }]);
    const settle = async (command) => (await system.send(command), system.atRest(command.requestId));

    await operate('receive', { supplier: 'Example Press', grade: 'like-new' });
    await system.stock(copiesOf(other, 12));
    await settle(reserve('first', { [book]: 1 }));
    await settle({ command: 'cancel', requestId: 'first', attempt: 1 });
    await settle(reserve('second', { [book]: 1, [other]: 2 }, { autoConfirm: true }));
    await operate('restock', { requestId: 'second', warehouse: 'annex' });
    await operate('write-off', { operationId: '=HYPERLINK("x")', reason: 'Damp' });
    await operate('restore');
    await operate('regrade', { grade: 'good' });
    await operate('move', { warehouse: 'attic' });
    await operate('correct', { warehouse: 'annex' });
    await operate('mark-defective');
    await settle(reserve('third', { [book]: 1 }, { businessType: 'defective-return', warehouse: 'annex' }));
    await settle(reserve('short', { [other]: 3 }, { autoConfirm: true }));
    await system.stock([{ operation: 'write-off', ...copiesOf(other, 12)[11] }]);

    // What a former owner does: it publishes old rows again, late.
    rows = await system.read('log');
    const { gateway, topics } = system.deployment;
    const codec = await gateway.registry.codecFor(['log'], topics);
    const writer = new Writer(gateway.kafka);
    const repeats = rows.filter(({ sn }) => sn === TRAVELLER).slice(0, 4);
    await writer.send(
      repeats.map((row) => ({ topic: topics.log, partition: 0, key: book, value: codec.encode('log', row) })),
    );
    await writer.close();
    printed = await system.cli(['log']);
  });
  after(() => system.close());

  it('prints each row once, with the fields of the schema and the movements of the manual', () => {
    expect(printed.json().map(({ logId }) => logId)).to.have.members([...new Set(rows.map(({ logId }) => logId))]);
    expect(printed.json()[0]).to.have.all.keys(FIELDS);
    for (const { movement } of rows) expect(MANUAL).to.include(`\`${movement}\``);
  });

  it("has a copy's supplier and age in every row, and the grade that it had then", () => {
    const own = printed.json().filter(({ sn }) => sn === TRAVELLER);
    expect([...new Set(own.map(({ supplier }) => supplier))]).to.eql(['Example Press']);
    expect([...new Set(own.map(({ receivedAt }) => receivedAt))]).to.eql([own[0].at]);
    expect(own.map(({ grade }) => grade)).to.eql([...Array(8).fill('like-new'), 'good', 'good', 'good', null, null]);
  });

  it('prints CSV from one time until another', async () => {
    const { at } = printed.json().find(({ movement }) => movement === 'restocked');
    const { at: end } = printed.json().find(({ movement }) => movement === 'marked-defective');
    const table = parse((await system.cli(['log', '--format', 'csv', '--since', at, '--until', end])).stdout, {
      bom: true,
      columns: true,
    });
    expect(table).to.have.length(printed.json().filter((row) => row.at >= at && row.at < end).length);
    const writeOff = table.find(({ sn, movement }) => sn === "'007" && movement === 'written-off');
    expect(writeOff).to.include({
      isbn: `'${book}`,
      grade: 'like-new',
      operationId: `'=HYPERLINK("x")`,
      reason: '',
      requestId: '',
    });
  });

  it('follows until it is interrupted', async () => {
    const { child, output, finished } = spawnCli(['log', '--follow', '--since', '1h'], system.env);
    try {
      await until('the old rows are printed', () => output.stdout.includes('restocked'));
      await system.stock([{ sn: 'newcomer', isbn: other }]);
      await until('the new row is printed', () => output.stdout.includes('newcomer'));
    } finally {
      child.kill('SIGINT');
    }
    expect((await finished).code).to.equal(0);
  });

  it('traces the same life from MongoDB as the log tells, for every copy', async () => {
    for (const sn of new Set(rows.map((row) => row.sn))) {
      const { life, status } = await traceCopy(system.db, sn);
      const logged = printed.json().filter((row) => row.sn === sn);
      expect(life).to.have.length(logged.length);
      // The log has no free text.
      const lived = life.map((event) => (event.reason === 'Damp' ? { ...event, reason: null } : event));
      lived.forEach((event, index) => expect(logged[index]).to.include(event));
      expect(status).to.equal(logged.at(-1).status);
    }
  });

  it('prints a trace, or says that there is no such copy', async () => {
    const [known, unknown] = await Promise.all([system.cli(['trace', TRAVELLER]), system.cli(['trace', '7'])]);
    const { trackingNumbers } = (await system.show('second')).packages[0];
    expect(known.stdout)
      .to.match(/^007 {2}held for third #1\n/)
      .and.include(trackingNumbers[0]);
    expect([unknown.code, unknown.stderr]).to.deep.equal([1, 'No copy has SN "7".\n']);
  });
});
