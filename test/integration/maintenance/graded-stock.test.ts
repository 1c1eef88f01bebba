import { expect } from 'chai';
import { acceptLoss } from '../../../apps/operations/procedures/accept-loss.js';
import { repartition } from '../../../apps/operations/procedures/repartition.js';
import { recover } from '../../../apps/operations/restore/recover.js';
import { findLevels } from '../../../processors/matching/index.js';
import { range } from '../../../src/collections.js';
import { parseStockOperation, toStockOperationRecord } from '../../../src/input/stock-operation.js';
import { copiesOf, newIsbn, reserve } from '../../support/books.js';
import { backUp, expectSound, openWithPlatform, quietly, snsOf } from './support.js';

// Each test goes on from the one before it.
describe('graded stock in two warehouses', () => {
  const books = range(4).map(() => newIsbn());
  const [deep, plain] = [newIsbn(), newIsbn()];
  const PLACES = [
    { warehouse: 'north', grade: 'new' },
    { warehouse: 'south', grade: 'new' },
    { warehouse: 'south', grade: 'good' },
  ];
  let system, worker;

  const asking = (requestId, isbns, quantity, grades, fields = {}) =>
    reserve(
      requestId,
      {},
      { lines: isbns.map((isbn) => ({ isbn, quantity, grades })), warehouses: ['north', 'south'], ...fields },
    );
  async function standing() {
    const levels = await findLevels(system.db, [...books, deep, plain], system.config.grades);
    const copies = await system.db.collection('copies').find().sort({ _id: 1 }).toArray();
    return [
      ...levels.filter(({ available, held, backordered }) => available + held + backordered > 0),
      ...copies.map(({ _id, grade, warehouse }) => `${_id} ${grade} ${warehouse}`),
    ];
  }
  const settle = async (...commands) => (
    await system.send(...commands),
    system.atRest(...commands.map((it) => it.requestId))
  );
  /** The procedure runs with the workers stopped, and must leave every level and every copy as it was. */
  async function outlives(procedure) {
    await system.caughtUp();
    const before = await standing();
    await worker.stop();
    await procedure();
    worker = await system.run();
    await system.caughtUp();
    expect(await standing()).to.deep.equal(before);
  }

  before(async () => {
    system = await openWithPlatform();
    worker = await system.run();
    await system.stock([
      ...books.flatMap((book) => copiesOf(book, 3).map((copy, at) => ({ ...copy, ...PLACES[at] }))),
      ...copiesOf(deep, 150, { warehouse: 'south', grade: 'good' }),
      ...copiesOf(plain, 4, { warehouse: 'north' }),
    ]);
    await settle(
      asking('split', books, 2, ['new']),
      asking('waiting', books, 1, ['like-new'], { fill: 'backorder', autoConfirm: true }),
    );
  });
  after(() => system.close());

  it('sells a copy that was regraded last', async () => {
    const buy = async (id) => snsOf((await settle(reserve(id, { [plain]: 1 }, { warehouse: 'north' })))[0]);
    const [first, second, third] = copiesOf(plain, 3);
    expect(await buy('first')).to.deep.equal([first.sn]);
    await system.stock([{ operation: 'regrade', ...second, grade: 'new' }]);
    expect(await buy('second')).to.deep.equal([third.sn]);
  });

  it('outlives a repartition', () => outlives(() => repartition(system.config, 7, quietly)));

  it('outlives a loss of stock operations', () =>
    outlives(async () => {
      const { stock } = system.gateway.names;
      const lost = parseStockOperation({ sn: 'lost', isbn: deep, grade: 'new' });
      await system.gateway.send('stock', [toStockOperationRecord(lost)]);
      await system.deleteRecords(stock);
      expect(await acceptLoss(system.config, stock, true, quietly)).to.include({ accepted: true });
    }));

  it('outlives a restore from before moves, regrades and sales', async () => {
    let restore;
    await outlives(async () => (restore = await backUp(system)));
    await system.stock(books.map((book) => ({ operation: 'regrade', ...copiesOf(book, 3)[2], grade: 'like-new' })));
    await system.stock([{ operation: 'move', ...copiesOf(deep, 150)[149], warehouse: 'north' }]);
    await settle(
      { command: 'confirm', requestId: 'split', attempt: 1 },
      asking('many', [deep], 150, ['good'], { autoConfirm: true }),
    );
    await system.untilState('waiting', 'shipped');
    await outlives(async () => (await restore(), recover(system.config, quietly)));

    for (const [id, packages] of Object.entries({ split: 2, many: 2, waiting: 1 })) {
      await system.untilState(id, 'shipped');
      expect(await system.ordersOf(id), id).to.have.length(packages);
    }
    await expectSound(system);
  });
});
