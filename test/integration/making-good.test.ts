import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { openWithScriptedPlatform } from '../platform/scripted.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { until } from '../support/until.js';
import { expectSound, snsOf } from './maintenance/support.js';

describe('a confirmed request whose warehouse fails it', () => {
  let system, platform;
  before(async () => {
    system = await openWithScriptedPlatform();
    ({ platform } = system);
    await system.run();
  });
  after(() => system?.close());

  async function stock(count, fields = {}, isbn = newIsbn()) {
    const copies = copiesOf(isbn, count, fields).map((copy) => ({ ...copy, sn: copy.sn + (fields.warehouse ?? '') }));
    await system.stock(copies);
    return [isbn, ...copies.map(({ sn }) => sn)];
  }
  async function order(requestId, quantities, fields = {}) {
    await system.send(reserve(requestId, quantities, { autoConfirm: true, ...fields }));
    return platform.untilOpen(requestId);
  }
  const statusOf = async (sn) => (await system.cli(['trace', sn, '--json'])).json()[0].status;
  const ordersOf = (requestId) =>
    [...platform.orders.values()].filter(({ items }) => items.some((item) => item.requestId === requestId));
  const triesOf = ({ timeline }) => timeline.flatMap(({ detail }) => /^Try \d/.exec(detail)?.[0] ?? []);
  const flagOf = (sn) => until(`${sn} is flagged`, () => system.db.collection('flags').findOne({ sns: sn }));

  it('gets the next copy when the platform does not know the oldest, which then costs no second order', async () => {
    const [isbn, unknown, second, third] = await stock(3);
    platform.unknownSns.add(unknown);
    expect((await order('first', { [isbn]: 1 })).sns).to.eql([second]);
    expect((await order('second', { [isbn]: 1 })).sns).to.eql([third]);
    expect([platform.refusals.size, await statusOf(unknown)]).to.eql([1, 'quarantined']);
    expect((await system.cli(['status', '--json'])).json()[0].quarantined).to.equal(1);
    platform.ship('first', [second]);
    const view = await system.untilState('first', 'shipped', 1);
    expect([snsOf(view), view.missingSns, triesOf(view)]).to.eql([[second], [unknown], ['Try 1']]);
  });

  it('sends a spare for a copy that came short, but only once the order is final', async () => {
    const [isbn, one, two, spare] = await stock(3);
    await order('short', { [isbn]: 2 });
    await platform.callBack(platform.ship('short', [one], { final: false }));
    await until('the parcel is announced', async () =>
      (await system.show('short')).timeline.some(({ sns }) => sns.includes(one)),
    );
    expect([ordersOf('short').length, await statusOf(spare)]).to.eql([1, 'available']);
    platform.orderOf('short').status = 'shipped';
    expect((await platform.untilOpen('short')).sns).to.eql([spare]);
    platform.ship('short', [spare]);
    expect([snsOf(await system.untilState('short', 'shipped', 1)), await statusOf(two)]).to.eql([
      [one, spare],
      'quarantined',
    ]);
  });

  it('ends short after three tries, and a re-outbound then sends just the rest', async () => {
    const [isbn, first, ...others] = await stock(7);
    await order('unlucky', { [isbn]: 2 });
    await system.send({ command: 'reoutbound', requestId: 'unlucky', attempt: 1, commandId: 'waited' });
    platform.ship('unlucky', [first]);
    for (const spare of others.slice(1, 4)) {
      expect((await platform.untilOpen('unlucky')).sns).to.eql([spare]);
      platform.ship('unlucky', []);
    }
    const view = await system.untilState('unlucky', 'partially-shipped', 1);
    expect(triesOf(view)).to.eql(['Try 1', 'Try 2', 'Try 3']);
    expect(view.lines[0].shortage).to.include({ reason: 'short-shipment', missing: 1 });
    expect(view.timeline.at(-1)).to.include({ commandId: 'waited', reason: 'already-shipped' });

    expect((await system.cli(['reoutbound', 'unlucky'])).code).to.equal(0);
    expect((await platform.untilOpen('unlucky')).sns).to.eql([others[4]]);
    platform.ship('unlucky', [others[4]]);
    expect((await system.untilState('unlucky', 'shipped', 2)).quantity).to.equal(1);
  });

  it('goes south when north refuses, and takes the warehouses of a re-outbound', async () => {
    const [isbn, north] = await stock(1, { warehouse: 'north' });
    const [, south, other] = await stock(2, { warehouse: 'south' }, isbn);
    platform.refusing.set('north', 'warehouse-closed');
    expect((await order('either', { [isbn]: 1 }, { warehouses: ['north', 'south'] })).sns).to.eql([south]);
    expect(await statusOf(north)).to.equal('available');

    platform.refusing.set('north', 'undeliverable');
    await system.send(reserve('final', { [isbn]: 1 }, { warehouses: ['north', 'south'], autoConfirm: true }));
    expect((await system.untilState('final', 'cancelled')).reason).to.equal('platform-refused');
    await system.cli(['reoutbound', 'final', '--warehouses', 'SOUTH']);
    expect((await platform.untilOpen('final')).sns).to.eql([other]);
    platform.refusing.clear();
  });

  it('moves whole to its other warehouse if it may not be split, and its own has no spare', async () => {
    const [isbn, bad] = await stock(2, { warehouse: 'north' });
    const [, ...south] = await stock(2, { warehouse: 'south' }, isbn);
    platform.unknownSns.add(bad);
    expect((await order('whole', { [isbn]: 2 }, { warehouses: ['north', 'south'], split: false })).sns).to.eql(south);
  });

  it('replaces no named copy, and sends nothing more after a cancel that was refused', async () => {
    const [isbn, named, one, two] = await stock(4);
    await order('named', {}, { lines: [{ isbn, sns: [named] }] });
    platform.ship('named', []);
    expect((await system.untilState('named', 'cancelled')).reason).to.equal('short-shipment');

    expect((await order('regretted', { [isbn]: 2 })).sns).to.eql([one, two]);
    platform.pick('regretted');
    expect((await system.cli(['cancel', 'regretted', '--wait'])).code).to.equal(1);
    platform.ship('regretted', [one]);
    await system.untilState('regretted', 'partially-shipped');
    expect((await system.cli(['reoutbound', 'regretted', '--wait'])).stdout).to.include(
      'After a cancel, nothing more is sent',
    );
    expect([ordersOf('named').length, ordersOf('regretted').length]).to.eql([1, 1]);
  });

  it('waits for the flag of an unknown SN that left, and never sells that SN when it is received', async () => {
    const [isbn, , spare] = await stock(2);
    await order('stray', { [isbn]: 1 });
    platform.ship('stray', ['NOT-YET-RECEIVED']);
    const { _id: flag } = await flagOf('NOT-YET-RECEIVED');
    await until('it waits for the flag', async () => (await system.show('stray')).waitsFor.includes(`flag:${flag}`));
    const [event] = await system.stock([{ sn: 'NOT-YET-RECEIVED', isbn, receivedAt: '2001-01-01' }]);
    expect([event.reason, await statusOf(event.sn), ordersOf('stray').length]).to.eql([
      'left-already',
      'written-off',
      1,
    ]);
    expect((await system.cli(['status'])).stdout).to.include(`stray  ordered: Flag ${flag} is not resolved.`);

    await system.cli(['flags', 'resolve', flag]);
    expect((await platform.untilOpen('stray')).sns).to.eql([spare]);
  });

  it('withdraws the replacement of a copy that leaves late, or flags it if that is too late', async () => {
    for (const [requestId, isPicked] of [
      ['late', false],
      ['too-late', true],
    ]) {
      const [isbn, one, two, spare] = await stock(3);
      const { packageId, orderId } = await order(requestId, { [isbn]: 2 });
      platform.ship(requestId, [one]);
      await platform.untilOpen(requestId);
      if (isPicked) platform.pick(requestId);
      const shipment = { trackingNumber: `TRK-${requestId}`, sns: [two] };
      platform.orders.get(packageId).shipments.push(shipment);
      await platform.callBack({ packageId, orderId, type: 'shipped', final: true, ...shipment });
      if (isPicked) {
        await until('it is written off', async () => (await statusOf(two)) === 'written-off');
        platform.ship(requestId, [spare]);
      }
      expect(snsOf(await system.untilState(requestId, 'shipped'))).to.eql([one, isPicked ? spare : two]);
      expect(await statusOf(spare)).to.equal(isPicked ? 'shipped' : 'available');
    }
  });

  it('gets another copy for a held one that goes bad, unless its order cannot be stopped', async () => {
    const [isbn, first, second, third] = await stock(4);
    await order('torn', { [isbn]: 1 });
    expect((await system.cli(['stock', 'write-off', first])).code).to.equal(0);
    await platform.untilOpen('torn', ({ items }) => items[0].sn === second);
    platform.pick('torn');
    await system.stock([{ operation: 'mark-defective', sn: second, isbn }]);
    await until('the cancel is refused', async () =>
      (await system.show('torn')).compensations.some(({ outcome }) => outcome === 'refused'),
    );
    platform.ship('torn', [second]);
    expect(snsOf(await system.untilState('torn', 'shipped'))).to.eql([second]);
    expect([(await flagOf(second)).detail, await statusOf(third)]).to.eql([
      'A copy left that is defective: tell the buyer.',
      'available',
    ]);
  });

  it('ships what a backorder has with shipAvailable, and the rest as it arrives', async () => {
    const [isbn, first] = await stock(1);
    expect((await order('trickle', { [isbn]: 2 }, { fill: 'backorder', shipAvailable: true })).sns).to.eql([first]);
    platform.ship('trickle', [first]);
    await until('the first has left', async () => (await statusOf(first)) === 'shipped');
    expect((await system.show('trickle')).state).to.equal('backordered');
    await system.stock([{ sn: 'ARRIVED', isbn }]);
    await platform.untilOpen('trickle');
    platform.ship('trickle', ['ARRIVED']);
    expect(snsOf(await system.untilState('trickle', 'shipped'))).to.eql([first, 'ARRIVED']);
    await expectSound(system);
  });

  it('calls a platform failing that refuses every order, and keeps both the stock and the orders', async () => {
    const [isbn, ...sns] = await stock(60);
    const ids = range(12).map((number) => `run-${number}`);
    const quarantined = async () => (await system.cli(['status', '--json'])).json()[0].quarantined;
    const before = await quarantined();
    for (const sn of sns) platform.unknownSns.add(sn);
    await system.send(...ids.map((id) => reserve(id, { [isbn]: 1 }, { autoConfirm: true })));
    await until('it is failing', async () =>
      (await system.cli(['status'])).stdout.includes('refuses order after order as unknown-copy'),
    );
    platform.unknownSns.clear();
    for (const id of ids) await platform.untilOpen(id);
    expect((await quarantined()) - before).to.be.within(5, 12);
    await expectSound(system);
  });
});
