import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { openWithScriptedPlatform } from '../platform/scripted.js';
import { newIsbn, reserve } from '../support/books.js';
import { until } from '../support/until.js';
import { expectSound, snsOf } from './maintenance/support.js';

describe('warehouses and blocked books', () => {
  let system, platform, worker;
  before(async () => {
    system = await openWithScriptedPlatform();
    ({ platform } = system);
    worker = await system.run();
  });
  after(() => system?.close());

  let copies = 0;
  async function stock(isbn, ...warehouses) {
    const events = await system.stock(
      warehouses.map((warehouse) => ({ sn: `${warehouse}-${++copies}`, isbn, warehouse })),
    );
    return events.map(({ sn }) => sn);
  }
  async function post(path, body = {}) {
    const call = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
    const response = await fetch(`${worker.url}/v1/${path}`, call);
    return { status: response.status, ...(await response.json()) };
  }
  const waitsFor = (requestId, obstacle) =>
    until(`${requestId} waits for ${obstacle}`, async () => (await system.show(requestId)).waitsFor.includes(obstacle));
  const BOTH = { warehouses: ['north', 'south'], autoConfirm: true };

  it('takes north, North and ＮＯＲＴＨ for one warehouse, and an import says that it added it', async () => {
    const [isbn, folder] = [newIsbn(), await mkdtemp(join(tmpdir(), 'outbound-'))];
    const file = join(folder, 'stock.csv');
    await writeFile(
      file,
      ['sn,isbn,warehouse', ...['north', 'North', 'ＮＯＲＴＨ'].map((name, at) => `N${at},${isbn},${name}`)].join('\n'),
    );
    expect((await system.cli(['stock', 'import', file])).stdout).to.include('Added the warehouse "north".');
    expect((await system.cli(['stock', 'import', file, '--json'])).json()[0]).to.deep.include({
      differing: 0,
      addedWarehouses: [],
    });
    await rm(folder, { recursive: true });
    await system.send(reserve('folded', { [isbn]: 3 }, { warehouse: 'NORTH' }));
    expect((await system.untilState('folded', 'reserved')).warehouses).to.eql(['north']);
    expect((await system.cli(['list', '--warehouse', 'North', '--json'])).stdout).to.include('folded');
    expect((await system.cli(['warehouses', 'add', 'south'])).stdout).to.equal('south  open\n');
    expect((await system.cli(['warehouses', 'list', '--json'])).json().map(({ name }) => name)).to.eql([
      'main',
      'north',
      'south',
    ]);
  });

  it('names the nearest warehouse to one that is unknown, and another that has the book', async () => {
    const isbn = newIsbn();
    await stock(isbn, 'south');
    await system.send(
      reserve('typo', { [isbn]: 1 }, { warehouse: 'nroth' }),
      reserve('wrong', { [isbn]: 1 }, { warehouse: 'north' }),
    );
    const [typo, wrong] = await system.atRest('typo', 'wrong');
    expect([typo.reason, wrong.reason]).to.eql(['unknown-warehouse', 'out-of-stock']);
    expect(typo.detail).to.include('There is no warehouse "nroth". The nearest name is "north".');
    expect(wrong.detail).to.equal(`Short of ${isbn}. The warehouse south has ${isbn}.`);
    expect(await post('warehouses/nroth/close')).to.include({ status: 404, reason: 'unknown-warehouse' });
  });

  it('lets a backorder wait in a warehouse that is unknown, lists it, and fills it however the stock spells it', async () => {
    const isbn = newIsbn();
    await system.send(reserve('early', { [isbn]: 1 }, { warehouse: 'EAST', fill: 'backorder' }));
    await system.untilState('early', 'backordered');
    expect((await system.cli(['status'])).stdout).to.include('early  backordered: There is no warehouse "EAST".');
    const sns = await stock(isbn, 'East');
    expect(snsOf(await system.untilState('early', 'reserved'))).to.eql(sns);
  });

  it('fills a backorder that may not be split in whichever warehouse can, ahead of a newer order', async () => {
    const [one, other] = [newIsbn(), newIsbn()];
    const [, inSouth] = await stock(other, 'north', 'south');
    await system.send(reserve('unsplit', { [one]: 1, [other]: 1 }, { ...BOTH, split: false, fill: 'backorder' }));
    await system.untilState('unsplit', 'backordered');
    const [arrived] = await stock(one, 'south');
    await system.send(reserve('newer', { [one]: 1 }, BOTH));
    await system.untilState('newer', 'rejected');
    expect((await platform.untilOpen('unsplit')).sns).to.have.members([arrived, inSouth]);
  });

  it('keeps such a backorder waiting while its books are in two warehouses', async () => {
    const [one, other] = [newIsbn(), newIsbn()];
    await stock(one, 'north');
    const [inSouth] = await stock(other, 'south');
    await system.send(reserve('apart', { [one]: 1, [other]: 1 }, { ...BOTH, split: false, fill: 'backorder' }));
    await system.untilState('apart', 'backordered');
    await system.caughtUp();
    await expectSound(system);
    const [arrived] = await stock(one, 'south');
    expect((await platform.untilOpen('apart')).sns).to.have.members([arrived, inSouth]);
  });

  it('amends the warehouses of an order, or leaves it as it is', async () => {
    const isbn = newIsbn();
    const [north, south] = await stock(isbn, 'north', 'south');
    await system.send(reserve('amended', { [isbn]: 1 }, { warehouse: 'north', autoConfirm: true }));
    await platform.untilOpen('amended');
    const amend = (warehouses) => post('requests/amended/amend?wait=30s', { commandId: warehouses[0], warehouses });
    expect(await amend(['main'])).to.include({ status: 409, reason: 'out-of-stock' });
    expect((await platform.untilOpen('amended')).sns).to.eql([north]);
    expect(await amend(['South'])).to.deep.include({ status: 200, warehouses: ['south'] });
    await platform.untilOpen('amended', ({ items }) => items[0].sn === south);
  });

  it('gives a closed warehouse no new order, moves what can move, and lets the rest go on when it opens', async () => {
    const isbn = newIsbn();
    await stock(isbn, ...Array(6).fill('north'), ...Array(4).fill('south'));
    const ONLY = { warehouse: 'north' };
    await system.send(
      ...['unpicked', 'picked'].map((id) => reserve(id, { [isbn]: 1 }, BOTH)),
      reserve('bound', { [isbn]: 1 }, { ...ONLY, autoConfirm: true }),
      reserve('unpaid', { [isbn]: 1 }, ONLY),
      reserve('unpaid-either', { [isbn]: 1 }, { ...BOTH, autoConfirm: false }),
    );
    for (const id of ['unpicked', 'picked', 'bound']) await platform.untilOpen(id);
    platform.pick('picked');
    const inNorth = () => [...platform.orders.values()].filter(({ warehouse }) => warehouse === 'north').length;
    const ordersBefore = inNorth();

    expect(await post('warehouses/North/close')).to.include({ status: 200, name: 'north', state: 'closed' });
    await system.send(
      ...['unpaid', 'unpaid-either'].map((requestId) => ({ command: 'confirm', requestId, attempt: 1 })),
    );
    await waitsFor('unpaid', 'warehouse:north');
    expect((await platform.untilOpen('unpaid-either')).warehouse).to.equal('south');
    expect(platform.orderOf('unpicked')).to.include({ warehouse: 'north', status: 'open' });

    await system.cli(['warehouses', 'close', 'north', '--move']);
    await platform.untilOpen('unpicked', ({ warehouse }) => warehouse === 'south');
    await system.send(
      reserve('refused', { [isbn]: 1 }, ONLY),
      reserve('patient', { [isbn]: 1 }, { ...ONLY, fill: 'backorder' }),
    );
    expect((await system.untilState('refused', 'rejected')).reason).to.equal('warehouse-closed');
    await waitsFor('patient', 'warehouse:north');
    await system.caughtUp();
    await expectSound(system);
    for (const id of ['picked', 'bound'])
      expect(platform.orderOf(id)).to.include({ warehouse: 'north', status: 'open' });
    expect(inNorth()).to.equal(ordersBefore);

    await system.stopWorkers();
    await system.cli(['warehouses', 'open', 'north']);
    worker = await system.run();
    expect((await platform.untilOpen('unpaid')).warehouse).to.equal('north');
    await system.untilState('patient', 'reserved');
  });

  it('keeps a blocked book from being matched or ordered, names who has it, and serves those who waited', async () => {
    const isbn = newIsbn();
    const [held] = await stock(isbn, 'main', 'main');
    await system.send(reserve('holder', { [isbn]: 1 }));
    await system.untilState('holder', 'reserved');
    expect((await system.cli(['stock', 'block', isbn])).stdout).to.include(`${isbn}  applied\n  holder has ${held}\n`);
    expect((await system.cli(['stock', 'levels', isbn, '--json'])).json()[0]).to.include({ available: 0, held: 1 });
    await system.send(
      { command: 'confirm', requestId: 'holder', attempt: 1 },
      reserve('too-keen', { [isbn]: 1 }),
      reserve('waiter', { [isbn]: 1 }, { fill: 'backorder' }),
    );
    expect((await system.untilState('too-keen', 'rejected')).reason).to.equal('blocked');
    await system.untilState('waiter', 'backordered');
    await waitsFor('holder', `book:${isbn}`);
    expect(platform.orderOf('holder')).to.equal(undefined);
    await system.caughtUp();
    await expectSound(system);

    const { events } = await post('stock-operations?wait=30s', { operation: 'unblock', isbn, operationId: 'mended' });
    expect(events[0].outcome).to.equal('applied');
    await system.untilState('waiter', 'reserved');
    expect((await platform.untilOpen('holder')).sns).to.eql([held]);
    await expectSound(system);
  });
});
