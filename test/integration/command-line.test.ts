import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { range, sumOf } from '../../src/collections.js';
import { copiesOf, isbn, newIsbn, reserve } from '../support/books.js';
import { openSystem, spawnCli, type System } from '../support/system.js';
import { until } from '../support/until.js';

const jsonLines = (values) => values.map((value) => JSON.stringify(value)).join('\n');
const lastPartitions = ({ output }) =>
  JSON.parse(output.stdout.match(/.*"matching".*Took over.*/g)?.at(-1) ?? '{}').partitions;

describe('the command line, with two workers', () => {
  const folder = mkdtempSync(join(tmpdir(), 'outbound-cli-'));
  const fileOf = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  let system: System;
  let workers;

  before(async () => {
    system = await openSystem();
    workers = [system.spawnWorker(), system.spawnWorker()];
    await until('they share the partitions', () => workers.every((worker) => lastPartitions(worker)?.length === 2));
  });
  after(async () => {
    await system.close();
    rmSync(folder, { recursive: true });
  });

  it('ships what the stock allows, no SN twice, and changes nothing when both files come again', async () => {
    const stock = range(40).map((number) => ({ book: isbn(number), count: number % 13 }));
    const copies = stock.flatMap(({ book, count }) => copiesOf(book, count));
    const requests = range(60).map((number) => {
      const quantities = Object.fromEntries(
        range(4).map((line) => [isbn((number * 7 + line * line) % 40), 1 + (line % 2)]),
      );
      return reserve(`r${number}`, quantities, { fill: 'partial', autoConfirm: true });
    });
    const asked = (book) =>
      sumOf(
        requests.flatMap((request) => request.lines),
        (line) => (line.isbn === book ? line.quantity : 0),
      );
    const stockFile = fileOf('stock.csv', ['sn,isbn', ...copies.map(({ sn, isbn }) => `${sn},${isbn}`)].join('\n'));
    const requestFile = fileOf('requests.jsonl', jsonLines(requests));
    const distinct = async (topic, id) =>
      [...new Map((await system.read(topic)).map((record) => [record[id], record])).values()].sort((one, other) =>
        one[id] < other[id] ? -1 : 1,
      );

    expect((await system.cli(['stock', 'import', stockFile, '--json'])).json()[0]).to.include({
      applied: copies.length,
    });
    const first = await system.cli(['submit', requestFile, '--wait', '--json']);
    expect([first.code, first.json().length]).to.deep.equal([0, 60]);
    const [log, events] = [await distinct('log', 'logId'), await distinct('events', 'eventId')];
    const shipped = log.filter((row) => row.movement === 'shipped');
    expect(shipped.map((row) => row.sn)).to.have.members(
      first.json().flatMap((view) => view.lines.flatMap((line) => line.sns)),
    );
    expect(new Set(shipped.map((row) => row.sn)).size).to.equal(shipped.length);
    for (const { book, count } of stock)
      expect(shipped.filter((row) => row.isbn === book)).to.have.length(Math.min(count, asked(book)));

    expect((await system.cli(['stock', 'import', stockFile, '--json'])).json()[0]).to.include({
      applied: 0,
      unchanged: copies.length,
    });
    expect((await system.cli(['submit', requestFile, '--wait', '--json'])).stdout).to.equal(first.stdout);
    expect(await distinct('log', 'logId')).to.deep.equal(log);
    // A repeat is answered with the last state event again.
    const unaddressed = (all) => all.map(({ inReplyTo, ...event }) => event);
    expect(unaddressed(await distinct('events', 'eventId'))).to.deep.equal(unaddressed(events));
  });

  it('cancels, re-outbounds, confirms and shows a request of any source, whatever its id holds', async () => {
    const [book, id] = [newIsbn(), 'a/b "é" $x'];
    await system.stock(copiesOf(book, 1));
    const stateAfter = async (...args) => (await system.cli([...args, '--wait', '--json'])).json()[0];
    await system.cli(['submit', '-', '--wait'], jsonLines([reserve(id, { [book]: 1 }, { source: 'shop' })]));
    expect(await stateAfter('cancel', id, '--reason', 'wrong\naddress')).to.include({
      state: 'cancelled',
      attempt: 1,
    });
    expect(await stateAfter('reoutbound', id, '--address', '{"recipient":"R","line1":"L"}')).to.include({
      state: 'reserved',
      attempt: 2,
    });
    const stale = await system.cli(['cancel', id, '--attempt', '1', '--every-attempt']);
    expect(stale.stdout).to.contain('cancel refused (stale-attempt)');
    expect(await stateAfter('confirm', id)).to.include({ state: 'shipped', attempt: 2 });
    const late = await system.cli(['cancel', id]);
    expect(late.code).to.equal(1);
    expect(late.stdout).to.contain('cancel refused (already-shipped)');
    const { stdout } = await system.cli(['show', id]);
    expect(stdout)
      .to.match(/Compensations\n.*release-copies.*cause: requested {2}done/)
      .and.to.contain('wrong\\u000aaddress');

    const sn = `${book}-00001`;
    expect((await system.cli(['stock', 'write-off', sn])).stdout).to.contain(
      `refused (shipped): The copy is shipped, for request ${id}.`,
    );
    expect((await system.cli(['stock', 'restock', sn, '--request', id])).stdout).to.equal(`${sn}  applied\n`);
  });

  it('cancels ahead of a reserve, and also a reoutbound that waits', async () => {
    const book = newIsbn();
    await system.stock(copiesOf(book, 2));
    await system.cli(['cancel', 'ahead', '--attempt', '1', '--source', 'shop']);
    await system.send(reserve('ahead', { [book]: 1 }, { source: 'shop' }), reserve('twice', { [book]: 1 }));
    expect((await system.atRest('ahead', 'twice')).map((view) => view.state)).to.deep.equal(['cancelled', 'reserved']);
    await system.send({ command: 'reoutbound', requestId: 'twice', attempt: 1 });
    expect((await system.cli(['cancel', 'twice', '--wait', '--json'])).json()[0]).to.deep.include({
      state: 'cancelled',
      attempt: 1,
      waitingCommands: [],
    });
  });

  it('imports nothing of a file with a bad row unless told to, and reports refusals by row', async () => {
    const [book, other] = [newIsbn(), newIsbn()];
    await system.stock([{ sn: 'taken', isbn: other }]);
    const file = fileOf('bad.csv', `sn,isbn\n007,${book}\n008,123\ntaken,${book}\n`);
    const strict = await system.cli(['stock', 'import', file]);
    expect([strict.code, await system.db.collection('copies').countDocuments({ isbn: book })]).to.deep.equal([1, 0]);
    expect(strict.stderr).to.match(/row 3: .*\nNothing was imported/);
    const [summary] = (await system.cli(['stock', 'import', file, '--skip-invalid', '--json'])).json();
    expect(summary).to.include({ applied: 1, refused: 1, invalid: 1 });
    expect(summary.refusals[0]).to.include({ row: 4, sn: 'taken', reason: 'other-isbn' });
  });

  it('imports grades', async () => {
    const book = newIsbn();
    await system.cli(['stock', 'import', fileOf('graded.csv', `sn,isbn,condition\ngraded,${book},As New\n`)]);
    expect(await system.db.collection('copies').findOne({ isbn: book })).to.include({ grade: 'like-new' });
  });

  it('submits nothing of a file with a bad line', async () => {
    const result = await system.cli(
      ['submit', '-', '--wait'],
      `${jsonLines([reserve('unsent', { [newIsbn()]: 1 })])}\n{"requestId":1}`,
    );
    expect(result.stderr).to.match(/^line 2: .*\nNothing was sent/);
    expect((await system.cli(['show', 'unsent'])).stderr).to.equal('There is no request "unsent".\n');
  });

  it('needs no server for a dry run', async () => {
    const file = fileOf('dry.csv', `sn;isbn\n007;${isbn(1)}\n`);
    const result = await spawnCli(['stock', 'import', file, '--dry-run', '--json'], { OUTBOUND_MONGO_URL: 'none' })
      .finished;
    expect(JSON.parse(result.stdout)).to.deep.equal({
      copies: [{ sn: '007', isbn: isbn(1), condition: 'good' }],
      errors: [],
    });
  });

  it('has no default secret without the simulator', async () => {
    const { code, stderr } = await system.cli(['run', '--only', 'bridge']);
    expect([code, stderr]).to.deep.equal([1, 'Set OUTBOUND_WEBHOOK_SECRET, or run with --simulate-platform.\n']);
  });

  it('hands its partitions over on SIGTERM and exits 0', async () => {
    workers[0].child.kill('SIGTERM');
    expect((await workers[0].finished).code).to.equal(0);
    await until('the other has them all', () => lastPartitions(workers[1]).length === 4);
  });
});
