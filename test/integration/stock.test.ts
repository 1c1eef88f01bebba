import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { findLevels } from '../../processors/matching/index.js';
import { connect } from '../../src/client/index.js';
import { range, sumOf } from '../../src/collections.js';
import { checkDigit13 } from '../../src/input/isbn.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, spawnCli, type System } from '../support/system.js';
import { until } from '../support/until.js';

const WAREHOUSES = ['north', 'south', 'east'];
const TOKEN = 'a-token-that-may-write';
const SHOP_EAN = `200000000001${checkDigit13('200000000001')}`;

describe("a bookseller's stock", () => {
  const folder = mkdtempSync(join(tmpdir(), 'outbound-stock-'));
  let files = 0;
  let system: System;
  let service, client;

  function fileOf(...lines) {
    const path = join(folder, `${++files}.csv`);
    writeFileSync(path, lines.join('\n'));
    return path;
  }
  const stock = (...args) => system.cli(['stock', ...args]);
  const settle = async (command) => (await system.send(command), (await system.atRest(command.requestId))[0]);
  const naming = (requestId, isbn, sns, fields) => reserve(requestId, {}, { lines: [{ isbn, sns }], ...fields });
  const sell = (requestId, isbn, sns, warehouse?) =>
    settle(naming(requestId, isbn, sns, { warehouse, autoConfirm: true }));
  const placeOf = async (sn) => {
    const { status, warehouse, condition, grade } = await traceCopy(system.db, sn);
    return `${status} ${grade ?? condition} ${warehouse}`;
  };
  const placesOf = (...sns) => Promise.all(sns.map(placeOf));

  before(async () => {
    system = await openSystem({ OUTBOUND_SHOP_EANS: 'true', OUTBOUND_API_TOKEN: TOKEN });
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: 0 });
    client = await connect({ settings: system.env, apiUrl: service.url, apiToken: TOKEN });
  });
  after(async () => {
    await client?.close();
    await system.close();
    rmSync(folder, { recursive: true });
  });

  it('has the same levels in the client, on the command line and on the topic', async () => {
    const isbn = newIsbn();
    const places = [
      ...Array(3).fill({ warehouse: 'north', grade: 'good' }),
      { warehouse: 'north', grade: 'new' },
      { warehouse: 'north', condition: 'defective' },
      { warehouse: 'south' },
    ];
    await system.stock(copiesOf(isbn, 6).map((copy, at) => ({ ...copy, ...places[at] })));
    const asking = (requestId, quantity, grades, fields) =>
      settle(reserve(requestId, {}, { lines: [{ isbn, quantity, grades }], warehouses: WAREHOUSES, ...fields }));
    await asking('gone', 1, ['good'], { autoConfirm: true });
    await asking('holds', 1, ['good'], {});
    await asking('waits', 3, ['like-new', 'new'], { fill: 'backorder' });

    await system.caughtUp();
    const levels = await client.levels(isbn);
    expect(levels.map((level) => Object.values(level).slice(1).join())).to.eql([
      'north,good,new,0,1,0',
      'north,good,like-new,0,0,2',
      'north,good,good,1,1,0',
      'north,defective,,1,0,0',
      'south,good,,1,0,0',
    ]);
    expect((await stock('levels', isbn, '--json')).json()).to.eql(levels);
    const published = (await system.read('levels')).findLast(
      (level) => level.isbn === isbn && level.warehouse === 'north' && level.condition === 'good',
    );
    expect(published).to.include({ available: 1, backordered: 2 });
    expect({ ...published.grades }).to.eql({ good: 1, new: 0 });
  });

  it('tells a client why it gets no levels', async () => {
    const reasons = [];
    for (const options of [{}, { apiUrl: service.url }]) {
      const other = await connect({ settings: system.env, ...options });
      reasons.push(await other.levels(newIsbn()).catch(({ reason }) => reason));
      await other.close();
    }
    expect(reasons).to.eql(['invalid-settings', 'unauthorized']);
  });

  it('moves and regrades a free copy, which keeps its age, and traces both', async () => {
    const isbn = newIsbn();
    await system.stock([
      { sn: 'old', isbn, receivedAt: '2020-01-01' },
      { sn: 'a-young', isbn, warehouse: 'south', grade: 'good' },
    ]);
    expect((await stock('move', 'old', '--warehouse', 'south')).stdout).to.equal('old  applied\n');
    expect((await stock('regrade', 'old', '--grade', 'good')).code).to.equal(0);
    expect((await settle(reserve('oldest', { [isbn]: 1 }, { warehouse: 'south' }))).lines[0].sns).to.eql(['old']);
    const refusals = await system.stock([
      { operation: 'move', sn: 'old', isbn, warehouse: 'north' },
      { operation: 'regrade', sn: 'a-young', isbn, grade: 'shiny' },
    ]);
    expect(refusals.map(({ reason }) => reason)).to.eql(['held', 'unknown-grade']);
    expect((await system.cli(['trace', 'old'])).stdout).to.match(
      /grade good {2}warehouse south.*received +good in main.*moved +good in south.*regraded +good \(good\) in south/s,
    );
  });

  it('restocks a return by its SN, and a repeat leaves a later sale alone', async () => {
    const [sn, isbn] = ['returned', newIsbn()];
    await system.stock([{ sn, isbn, grade: 'new' }]);
    await sell('first-sale', isbn, [sn]);
    const restock = () => stock('restock', sn, '--grade', 'very-good', '--operation-id', 'return-1', '--json');
    const first = await restock();
    expect(await placeOf(sn)).to.equal('available very-good main');
    await sell('second-sale', isbn, [sn]);
    expect((await restock()).stdout).to.equal(first.stdout);
    expect(await placeOf(sn)).to.equal('shipped very-good main');
    await client.receive({ operation: 'restock', operationId: 'return-2', sn, isbn, condition: 'defective' });
    expect(await placeOf(sn)).to.equal('available defective main');
  });

  it('restocks at the other end all that a transfer shipped, once', async () => {
    const books = [newIsbn(0), newIsbn(1)];
    const copies = books.flatMap((book) => copiesOf(book, 2, { grade: 'good' }));
    const sns = copies.map(({ sn }) => sn);
    await system.stock(copies);
    await settle(reserve('transfer', { [books[0]]: 2, [books[1]]: 1 }, { autoConfirm: true }));
    await settle(reserve('transfer/2', { [books[1]]: 1 }, { autoConfirm: true }));
    const arrive = () => stock('restock', '--request', 'transfer', '--warehouse', 'east');
    expect((await arrive()).code).to.equal(0);
    await sell('sold-in-east', books[0], [sns[0]], 'east');
    expect(await arrive()).to.include({ code: 0, stdout: '' });
    expect(await placesOf(...sns)).to.eql([
      'shipped good east',
      'available good east',
      'available good east',
      'shipped good main',
    ]);
  });

  it("keeps an arrival for the backorder's line that needs its grade", async () => {
    const isbn = newIsbn();
    const lines = [
      { isbn, quantity: 1 },
      { isbn, quantity: 1, grades: ['new'] },
    ];
    await settle(reserve('both', {}, { lines, fill: 'backorder' }));
    await system.stock([{ sn: 'both-1', isbn, grade: 'new' }]);
    await system.stock([{ sn: 'both-2', isbn, grade: 'good' }]);
    expect((await system.untilState('both', 'reserved')).lines[0].sns).to.have.members(['both-1', 'both-2']);
  });

  it('leaves a defective copy defective when a file without conditions gives it a grade', async () => {
    const isbn = newIsbn();
    await system.stock([{ sn: 'stained', isbn, condition: 'defective' }]);
    await stock('import', fileOf('sn,isbn,grade', `stained,${isbn},good`), '--update');
    expect(await placeOf('stained')).to.equal('available defective main');
  });

  it('waits for the answers of many calls through one reader', async () => {
    const copies = copiesOf(newIsbn(), 50);
    const sockets = () => process.getActiveResourcesInfo().filter((kind) => kind === 'TCPSocketWrap').length;
    const before = sockets();
    const answers = await Promise.all(copies.map((copy) => client.receive(copy)));
    expect(answers.map(([{ sn }]) => sn)).to.eql(copies.map(({ sn }) => sn));
    expect(sockets() - before).to.be.below(copies.length / 2);
  });

  it('names the rows that differ, and corrects the free copies with --update', async () => {
    const isbn = newIsbn();
    await system.stock(
      ['same', 'cheaper', 'torn', 'taken'].map((sn) => ({ sn, isbn, grade: 'new', supplier: 'Press' })),
    );
    await settle(naming('takes', isbn, ['taken']));
    const rows = ['same,good,,', 'cheaper,,acceptable,north', 'torn,defective,,', 'taken,,good,', 'fresh,,,'];
    const file = fileOf('isbn,sn,condition,grade,warehouse', ...rows.map((row) => `${isbn},${row}`));

    const plain = await stock('import', file, '--json');
    expect(plain.json()[0]).to.include({ applied: 1, unchanged: 4, differing: 3, updated: 0 });
    expect(plain.stderr).to.include('row 3: "cheaper" differs: grade acceptable (recorded: new), warehouse north');
    expect([plain.code, await placeOf('cheaper')]).to.eql([0, 'available new main']);

    const [updated] = (await stock('import', file, '--update', '--json')).json();
    expect(updated).to.include({ applied: 0, unchanged: 2, differing: 3, updated: 2, refused: 1 });
    expect(await placesOf('same', 'cheaper', 'torn', 'taken')).to.eql([
      'available new main',
      'available acceptable north',
      'available defective main',
      'held new main',
    ]);
    expect((await traceCopy(system.db, 'cheaper')).supplier).to.equal('Press');
  });

  it('exports the copies on hand as a file that an import reads back', async () => {
    const [isbn, warehouse] = [newIsbn(), '=仓库'];
    const common = { isbn, warehouse, receivedAt: '2021-02-03T04:05:06.789Z' };
    const onHand = [
      { ...common, sn: '007', condition: 'good', grade: 'like-new', supplier: "O'Brien;=1" },
      { ...common, sn: '@held', condition: 'good', supplier: 'N/A' },
      { ...common, sn: 'a,"b"', condition: 'defective' },
    ];
    await system.stock([...onHand, { ...common, sn: 'sold' }, { ...common, sn: 'lost' }]);
    await system.stock([{ operation: 'write-off', sn: 'lost', isbn }]);
    await sell('exported', isbn, ['sold'], warehouse);
    await settle(naming('on-hand', isbn, ['@held'], { warehouse }));
    const { stdout } = await stock('export', '--warehouse', warehouse);
    expect(stdout).to.include(`'007,'${isbn},good,like-new,'=仓库`);
    expect((await stock('import', fileOf(stdout), '--dry-run', '--json')).json()).to.eql([
      { copies: onHand, errors: [] },
    ]);
  });

  it("sells a book under a shop's own EAN-13, and only with the setting", async () => {
    const file = fileOf('sn,isbn', `antique-1,${SHOP_EAN}`);
    const refused = await spawnCli(['stock', 'import', file, '--dry-run']).finished;
    expect([refused.code, refused.stderr]).to.satisfy(([code, text]) => code === 1 && /OUTBOUND_SHOP_EANS/.test(text));

    const post = (path, body) =>
      fetch(`${service.url}/v1/${path}?wait=30s`, {
        method: 'POST',
        headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
        body: JSON.stringify(body),
      });
    const order = (requestId) => reserve(requestId, { [SHOP_EAN]: 1 });
    await stock('import', file);
    await client.receive({ sn: 'antique-2', isbn: SHOP_EAN });
    await post('stock-operations', { sn: 'antique-3', isbn: SHOP_EAN });
    await system.cli(['submit', '-', '--wait'], JSON.stringify(order('by-file')));
    await post('requests', order('by-http'));
    await (await client.reserve({ ...order('by-client'), autoConfirm: true })).outcome('shipped');
    await until('two are held', async () => (await client.levels(SHOP_EAN))[0].held === 2);
    expect((await client.levels(SHOP_EAN))[0].available).to.equal(0);
  });

  describe('over three warehouses and five grades', () => {
    /** Book n has n + 4 copies, dealt out over the warehouses and the grades. */
    async function spread(count) {
      const { grades } = system.config;
      const books = range(count).map(() => newIsbn());
      const copies = books.flatMap((book, number) =>
        copiesOf(book, number + 4).map((copy, at) => ({
          ...copy,
          warehouse: WAREHOUSES[(at + number) % 3],
          grade: grades[at % 5],
        })),
      );
      await system.stock(copies);
      return { books, copies, bySn: new Map(copies.map((copy) => [copy.sn, copy])) };
    }
    const terms = { warehouses: WAREHOUSES, fill: 'partial', autoConfirm: true };
    const basket = (books, number) =>
      range(3).map((line) => ({ isbn: books[(number * 5 + line * 2) % books.length], quantity: 1 + (line % 2) }));
    async function together(requests) {
      await system.send(...requests);
      return system.atRest(...requests.map(({ requestId }) => requestId));
    }

    it('ships all that the stock allows when the requests come at once', async () => {
      const { books, copies } = await spread(8);
      const requests = range(16).map((number) =>
        reserve(`rush-${number}`, {}, { ...terms, lines: basket(books, number) }),
      );
      const shipped = (await together(requests)).flatMap(({ lines }) => lines);
      const total = (lines, book, count) =>
        sumOf(
          lines.filter(({ isbn }) => isbn === book),
          count,
        );
      const asked = requests.flatMap(({ lines }) => lines);
      expect(books.map((book) => total(shipped, book, ({ sns }) => sns.length))).to.eql(
        books.map((book) =>
          Math.min(
            total(copies, book, () => 1),
            total(asked, book, ({ quantity }) => quantity),
          ),
        ),
      );
    });

    it('gives no line another grade than it asked for', async () => {
      const { books, bySn } = await spread(8);
      const wanted = (number) => system.config.grades.slice(number % 5, (number % 5) + 2);
      const views = await together(
        range(16).map((number) =>
          reserve(
            `choosy-${number}`,
            {},
            { ...terms, lines: basket(books, number).map((line) => ({ ...line, grades: wanted(number) })) },
          ),
        ),
      );
      const got = views.map(({ lines }) => lines.flatMap(({ sns }) => sns.map((sn) => bySn.get(sn).grade)));
      got.forEach((grades, number) => expect(wanted(number)).to.include.members(grades));
      expect(got.flat().length).to.be.above(30);
    });

    it('splits only the requests that no one warehouse could fill, when they come one by one', async () => {
      const { books, bySn } = await spread(7);
      const couldBeWhole = [];
      for (const number of range(10)) {
        const lines = basket(books, number);
        await system.caughtUp();
        const levels = await findLevels(system.db, books, []);
        const has = (warehouse, isbn) =>
          sumOf(levels, (it) => (it.warehouse === warehouse && it.isbn === isbn ? it.available : 0));
        const first = WAREHOUSES.find((warehouse) =>
          lines.every(({ isbn, quantity }) => has(warehouse, isbn) >= quantity),
        );
        const view = await settle(reserve(`calm-${number}`, {}, { ...terms, lines, autoConfirm: false }));
        const used = new Set(view.lines.flatMap(({ sns }) => sns.map((sn) => bySn.get(sn).warehouse)));
        if (first) expect([...used]).to.eql([first]);
        couldBeWhole.push(first !== undefined);
      }
      expect(couldBeWhole).to.include.members([true, false]);
    });
  });

  it('has a clean audit after all that', async () => {
    await system.caughtUp();
    expect((await runAudit(system.deployment, {})).findings).to.eql([]);
  });
});
