import { expect } from 'chai';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const snsOf = (view) => view.lines.flatMap((line) => line.sns);
const OPEN = { shipAfterMs: null };

describe('cancelling, with a platform that misbehaves', () => {
  let system: System;
  let simulator;
  const byRecipient = {};

  before(async () => {
    system = await openSystem({
      OUTBOUND_PLATFORM_TIMEOUT: '1500ms',
      OUTBOUND_PLATFORM_POLL: '1s',
      OUTBOUND_BUSINESS_TYPES: JSON.stringify({
        purchase: { packingWindow: '0s' },
        // These are sealed by size alone, so that what merges does not depend on timing.
        pairs: { packingWindow: '1h', packageSize: 2 },
        brief: { hold: '200ms', backorder: '300ms' },
      }),
    });
    ({ simulator } = await system.run());
  });
  after(() => system.close());

  function behave(recipient, behaviour) {
    byRecipient[recipient] = behaviour;
    simulator.setBehaviour({ byRecipient });
  }

  /** Sends a confirmed request for a new book, all of whose copies it asks for. */
  async function order(requestId, behaviour, { copies = 1, recipient = requestId, ...fields } = {}) {
    const book = newIsbn();
    behave(recipient, behaviour);
    await system.stock(copiesOf(book, copies));
    await system.send(
      reserve(requestId, { [book]: copies }, { autoConfirm: true, address: { ...ADDRESS, recipient }, ...fields }),
    );
    return book;
  }

  const command = (command, requestId, attempt = 1) => system.send({ command, requestId, attempt });
  const ordersOf = async (requestId) =>
    (await simulator.orders()).filter((order) => order.items.some((item) => item.requestId === requestId));
  const movementsOf = async (book) =>
    (await system.read('log')).filter((row) => row.isbn === book).map((row) => row.movement);
  const failuresOf = (requestId) =>
    system.db.collection('packages').findOne({ 'parts.requestId': requestId, failures: { $gt: 0 } });

  it('takes a request out of its open package, and the platform never hears of it', async () => {
    const book = await order('open', {}, { businessType: 'pairs' });
    await system.untilState('open', 'pending-merge');
    await command('cancel', 'open');
    expect((await system.atRest('open'))[0].state).to.equal('cancelled');
    expect(await ordersOf('open')).to.deep.equal([]);
    expect(await movementsOf(book)).to.deep.equal(['received', 'reserved', 'released']);
  });

  it('cancels a merged order for one request, and repacks the other with its SNs', async () => {
    const merged = { businessType: 'pairs', recipient: 'Merged' };
    await order('goes', OPEN, merged);
    await order('stays', OPEN, merged);
    const before = await system.untilState('stays', 'ordered');
    await command('cancel', 'goes');
    await system.untilState('stays', 'pending-merge');
    await order('joins', {}, merged);
    const [goes, stays] = await system.atRest('goes', 'stays');
    expect([goes.state, stays.state, snsOf(stays)]).to.deep.equal(['cancelled', 'shipped', snsOf(before)]);
    expect((await ordersOf('stays')).map((order) => order.status)).to.deep.equal(['cancelled', 'shipped']);
    expect(stays.compensations[0]).to.include({ action: 'repack', cause: 'package-cancelled', outcome: 'done' });
  });

  it('cancels both requests of one package', async () => {
    for (const id of ['both-1', 'both-2']) await order(id, OPEN, { businessType: 'pairs', recipient: 'Both' });
    await system.untilState('both-2', 'ordered');
    for (const id of ['both-1', 'both-2']) await command('cancel', id);
    expect((await system.atRest('both-1', 'both-2')).map((view) => view.state)).to.deep.equal([
      'cancelled',
      'cancelled',
    ]);
    expect((await ordersOf('both-2')).map((order) => order.status)).to.deep.equal(['cancelled']);
  });

  it('holds the copies while a create may still land, and holds up no other package', async () => {
    const book = await order('late', { ...OPEN, faultyCalls: ['create'], hangWithLateEffect: 1, lateMs: 2_000 });
    await system.untilState('late', 'packed');
    await until('the create has timed out', () => failuresOf('late'));
    await command('cancel', 'late');
    await order('bystander', {});
    await system.untilState('bystander', 'shipped');
    expect((await system.show('late')).state).to.equal('cancelling');
    expect(await movementsOf(book)).to.deep.equal(['received', 'reserved']);
    behave('late', OPEN);
    await system.untilState('late', 'cancelled');
    expect((await ordersOf('late')).map((order) => order.status)).to.deep.equal(['cancelled']);
  });

  for (const fault of ['errorBeforeEffect', 'errorAfterEffect', 'hangAfterEffect', 'rateLimit']) {
    it(`makes one order through ${fault}`, async () => {
      await order(fault, { [fault]: 1 });
      await until('a call has failed', () => failuresOf(fault));
      behave(fault, {});
      await system.untilState(fault, 'shipped');
      expect(await ordersOf(fault)).to.have.length(1);
    });
  }

  for (const fault of ['callbackNever', 'callbackTwice', 'callbackBeforeAnswer', 'callbackOutOfOrder']) {
    it(`ships every part of an order through ${fault}`, async () => {
      const book = await order(fault, { [fault]: 1, shipInParts: 1 }, { copies: 3 });
      const [view] = await system.atRest(fault);
      expect([view.state, view.packages[0].trackingNumbers.length]).to.deep.equal(['shipped', 3]);
      expect((await movementsOf(book)).filter((movement) => movement === 'shipped')).to.have.length(3);
    });
  }

  for (const [fault, reason] of [
    ['refuseOrder', 'platform-refused'],
    ['cancelOnItsOwn', 'platform-cancelled'],
  ]) {
    it(`compensates after ${fault}, and can then go out again`, async () => {
      const book = await order(fault, { [fault]: 1 });
      expect((await system.atRest(fault))[0]).to.include({ state: 'cancelled', reason });
      behave(fault, {});
      await command('reoutbound', fault);
      await system.untilState(fault, 'shipped', 2);
      await system.atRest(fault);
      expect(await movementsOf(book)).to.deep.equal(['received', 'reserved', 'released', 'reserved', 'shipped']);
    });
  }

  it('ends shipped when the platform refuses the cancel, and refuses the waiting reoutbound', async () => {
    await order('refused', { ...OPEN, cancelRefused: 1 });
    const { packages } = await system.untilState('refused', 'ordered');
    await command('cancel', 'refused');
    await command('reoutbound', 'refused');
    await system.untilState('refused', 'ordered');
    await simulator.intervene(packages[0].packageId, 'ship');
    const { timeline, attempt } = await system.untilState('refused', 'shipped');
    expect(timeline.flatMap((event) => (event.command && event.reason) ?? [])).to.deep.equal([
      'cancel-refused',
      'already-shipped',
    ]);
    expect(attempt).to.equal(1);
  });

  it('ends a split request partially shipped when one package has left', async () => {
    await order('split', OPEN, { businessType: 'pairs', copies: 4 });
    const before = await system.untilState('split', 'ordered');
    await simulator.intervene(before.packages[1].packageId, 'ship');
    await command('cancel', 'split');
    const [view] = await system.atRest('split');
    expect([view.state, snsOf(view)]).to.deep.equal(['partially-shipped', snsOf(before).slice(2)]);
  });

  it('keeps the missing copy of a short shipment off sale until it is restored', async () => {
    const book = await order('short', { shipShort: 1 }, { copies: 2 });
    const [view] = await system.atRest('short');
    expect([view.state, snsOf(view).length, view.missingSns.length]).to.deep.equal(['partially-shipped', 1, 1]);
    await system.send(reserve('waits', { [book]: 1 }, { fill: 'backorder' }));
    expect((await system.atRest('waits'))[0].state).to.equal('backordered');
    await system.stock([{ operation: 'restore', sn: view.missingSns[0], isbn: book }]);
    expect(snsOf(await system.untilState('waits', 'reserved'))).to.deep.equal(view.missingSns);
  });

  it('keeps and flags a callback with a foreign SN or an unknown order', async () => {
    await order('odd', { callbackForeignSn: 1, callbackUnknownOrder: 1 });
    const [{ packageId }] = (await system.untilState('odd', 'shipped')).packages;
    const reasons = await until('both are flagged', async () => {
      const filter = { $or: [{ packageId }, { callback: { $ne: null } }] };
      const found = await system.db.collection('flags').distinct('reason', filter);
      return found.length === 2 && found;
    });
    expect(reasons).to.have.members(['foreign-sn', 'unknown-order']);
  });

  it('expires an unconfirmed hold, and two backorders that each hold what the other waits for', async () => {
    const [x, y, z] = [newIsbn(), newIsbn(), newIsbn()];
    await system.stock([x, y, z].flatMap((book) => copiesOf(book, 1)));
    const brief = { businessType: 'brief', fill: 'backorder' };
    await system.send(
      reserve('idle', { [z]: 1 }, brief),
      reserve('xy', { [x]: 2, [y]: 1 }, brief),
      reserve('yx', { [y]: 2, [x]: 1 }, brief),
    );
    const reasons = [];
    for (const id of ['idle', 'xy', 'yx']) reasons.push((await system.untilState(id, 'expired')).reason);
    expect(reasons).to.deep.equal(['hold-expired', 'backorder-deadline', 'backorder-deadline']);
    await system.send(reserve('after', { [x]: 1, [y]: 1, [z]: 1 }));
    expect((await system.atRest('after'))[0].state).to.equal('reserved');
  });

  it('has logged no street address', () => {
    expect(system.logLines.some((line) => line.requestId === 'split')).to.equal(true);
    expect(JSON.stringify(system.logLines)).not.to.contain(ADDRESS.line1);
  });
});
