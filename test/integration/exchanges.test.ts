import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { listFlags } from '../../processors/dispatch/index.js';
import { openWithScriptedPlatform } from '../platform/scripted.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { until } from '../support/until.js';
import { expectSound, snsOf } from './maintenance/support.js';

let system: Awaited<ReturnType<typeof openWithScriptedPlatform>>;

function useSystem(settings = {}) {
  before(async () => {
    system = await openWithScriptedPlatform(settings);
    await system.run();
  });
  after(() => system?.close());
}

/** A new book, and the SNs of its copies, oldest first. */
async function shelve(count, fields = {}) {
  const copies = copiesOf(newIsbn(), count, fields);
  await system.stock(copies);
  return [copies[0].isbn, ...copies.map(({ sn }) => sn)];
}

async function request(requestId, book, state = 'ordered', { quantity = 1, ...fields } = {}) {
  await system.send(reserve(requestId, { [book]: quantity }, { autoConfirm: state !== 'reserved', ...fields }));
  return snsOf(await system.untilState(requestId, state));
}

const untilHolds = (requestId, state, sns) =>
  until(
    `${requestId} is ${state} with ${sns}`,
    async () => {
      const view = await system.show(requestId);
      expect([view.state, snsOf(view)]).to.eql([state, sns]);
      return view;
    },
    15_000,
  );
const untilStatus = (sn, status) =>
  until(`${sn} is ${status}`, async () => (await traceCopy(system.db, sn)).status === status, 15_000);
const untilFlagged = (sn) =>
  until(`${sn} is flagged`, async () => (await listFlags(system.db)).find(({ sns }) => sns.includes(sn)), 15_000);

async function findings() {
  await system.caughtUp();
  return (await runAudit(system.deployment)).findings.map(({ kind, subject }) => [kind, subject]);
}

async function exchangeEvents(requestId) {
  await system.caughtUp();
  const events = await system.read('events');
  return events
    .filter((event) => event.requestId === requestId && event.exchanges.length > 0)
    .map(({ type, reason, exchanges, ...event }) => ({
      type,
      reason,
      sns: snsOf(event),
      exchanges: exchanges.map(({ sn, by }) => [sn, by]),
    }));
}

describe('a platform that ships other copies than we named', () => {
  useSystem();

  it('exchanges a free copy, shows it everywhere, and sells the one that stayed', async () => {
    const [book, named, taken] = await shelve(2);
    system.platform.atOnce.set('free', [taken]);
    await system.send(reserve('free', { [book]: 1 }, { autoConfirm: true }));
    await untilHolds('free', 'shipped', [taken]);

    expect(await exchangeEvents('free')).to.eql([
      { type: 'ordered', reason: 'substituted', sns: [taken], exchanges: [[named, taken]] },
    ]);
    const rows = (await system.read('log')).filter(({ exchangedWith }) => exchangedWith);
    expect(rows.map(({ sn, movement, exchangedWith }) => [sn, movement, exchangedWith])).to.eql([
      [named, 'released', taken],
      [taken, 'reserved', named],
      [taken, 'shipped', named],
    ]);
    expect((await system.cli(['trace', named])).stdout).to.include(`substituted  exchanged with ${taken}`);
    expect((await system.cli(['show', 'free'])).stdout).to.include(`${taken} in place of ${named}`);
    expect(await request('next', book, 'reserved')).to.eql([named]);
  });

  it('believes a query about an order that is still open', async () => {
    const [book, first, second, taken] = await shelve(3);
    await request('open', book, 'ordered', { quantity: 2 });
    system.platform.ship('open', [taken], { final: false });
    await untilStatus(taken, 'shipped');
    // It cannot be known yet which of the named copies stays.
    const [left] = snsOf(
      await until('it is told', async () => {
        const view = await system.show('open');
        return snsOf(view).includes(taken) && view;
      }),
    ).filter((sn) => sn !== taken);
    const freed = left === first ? second : first;
    expect(await request('hopeful', book, 'reserved')).to.eql([freed]);
    system.platform.ship('open', [freed]);
    expect(snsOf(await system.untilState('open', 'shipped'))).to.have.members([taken, freed]);
    await untilHolds('hopeful', 'reserved', [left]);
  });

  it('gives the copy that stayed to the request that held the other, and tells its sender', async () => {
    const [book, named, taken] = await shelve(2);
    await request('taker', book);
    await request('holder', book, 'reserved');
    system.platform.ship('taker', [taken]);
    await untilHolds('taker', 'shipped', [taken]);
    await untilHolds('holder', 'reserved', [named]);
    expect(await exchangeEvents('holder')).to.eql([
      { type: 'reserved', reason: 'substituted', sns: [named], exchanges: [[taken, named]] },
    ]);
  });

  it('matches that request again when the copy that stayed does not meet its terms', async () => {
    const [named, taken, spare] = copiesOf(newIsbn(), 3);
    await system.stock([
      { ...named, grade: 'good' },
      { ...taken, grade: 'new' },
      { ...spare, grade: 'new' },
    ]);
    await request('any', named.isbn, 'ordered', { lines: [{ isbn: named.isbn, sns: [named.sn] }] });
    const lines = [{ isbn: named.isbn, quantity: 1, grades: ['new'] }];
    expect(await request('choosy', named.isbn, 'reserved', { lines })).to.eql([taken.sn]);
    system.platform.ship('any', [taken.sn]);
    await untilHolds('choosy', 'reserved', [spare.sn]);
    await untilStatus(named.sn, 'available');
  });

  it('orders again for a request whose own order names the copy that left', async () => {
    const [book, named, taken] = await shelve(2);
    await request('quick', book);
    await request('slow', book);
    const stale = system.platform.orderOf('slow');
    system.platform.ship('quick', [taken]);
    await until('a new order names the other copy', () => system.platform.orderOf('slow').items[0].sn === named);
    expect(stale.status).to.equal('cancelled');
    system.platform.ship('slow', [named]);
    await untilHolds('slow', 'shipped', [named]);
  });

  for (const how of ['at once', 'one after the other']) {
    it(`ends right when two orders swap copies ${how}`, async () => {
      const [book, first, second] = await shelve(2);
      const [one, other] = [`one ${how}`, `other ${how}`];
      await request(one, book);
      await request(other, book);
      system.platform.pick(other);
      system.platform.ship(one, [second]);
      if (how !== 'at once') await untilHolds(other, 'ordered', [first]);
      system.platform.ship(other, [first]);
      await untilHolds(one, 'shipped', [second]);
      await untilHolds(other, 'shipped', [first]);
    });
  }

  it('has flagged and quarantined nothing so far', async () => {
    await expectSound(system);
    expect(await listFlags(system.db)).to.eql([]);
    expect(await system.db.collection('holds').countDocuments({ 'copies.status': 'quarantined' })).to.equal(0);
  });

  it('takes a copy of another book from its holder, and an operator puts the rest right', async () => {
    const [[book, named], [wrongBook, taken, spare]] = [await shelve(1), await shelve(2)];
    await request('mistaken', book);
    await request('robbed', wrongBook, 'reserved');
    system.platform.ship('mistaken', [taken]);
    expect((await system.untilState('mistaken', 'cancelled')).missingSns).to.eql([named]);
    await untilHolds('robbed', 'reserved', [spare]);
    await untilStatus(taken, 'written-off');
    await untilStatus(named, 'quarantined');
    const { id } = await untilFlagged(taken);
    expect(await findings()).to.eql([]);

    const { stdout } = await system.cli(['flags', 'list']);
    expect(stdout).to.include(id).and.include('outbound stock restore');
    for (const args of [
      ['stock', 'restore', named, taken],
      ['flags', 'resolve', id],
    ])
      expect((await system.cli(args)).code).to.equal(0);
    expect(await request('after-all', book, 'reserved')).to.eql([named]);
    expect(await request('returned', wrongBook, 'reserved')).to.eql([taken]);
  });

  it('writes off a copy of another condition, and quarantines the named one', async () => {
    const [named, taken] = copiesOf(newIsbn(), 2);
    await system.stock([named, { ...taken, condition: 'defective' }]);
    await request('condition', named.isbn);
    system.platform.ship('condition', [taken.sn]);
    await untilFlagged(taken.sn);
    await untilStatus(taken.sn, 'written-off');
    await untilStatus(named.sn, 'quarantined');
  });

  it('counts a like copy from another warehouse, and gives its holder one from there', async () => {
    const [named, taken, spare] = copiesOf(newIsbn(), 3);
    await system.stock([named, ...[taken, spare].map((copy) => ({ ...copy, warehouse: 'south' }))]);
    await request('either', named.isbn, 'ordered', { warehouses: ['main', 'south'] });
    await request('southern', named.isbn, 'reserved', { warehouse: 'south' });
    system.platform.ship('either', [taken.sn]);
    await untilHolds('either', 'shipped', [taken.sn]);
    await untilHolds('southern', 'reserved', [spare.sn]);
    await untilStatus(named.sn, 'available');
  });

  it('writes off a quarantined copy that turns up in the parcel of another book', async () => {
    const [[oneBook, one], [otherBook, other]] = [await shelve(1), await shelve(1)];
    await request('left label', oneBook);
    await request('right label', otherBook);
    system.platform.pick('right label');
    system.platform.ship('left label', [other]);
    await untilStatus(one, 'quarantined');
    system.platform.ship('right label', [one]);
    for (const sn of [one, other]) await untilStatus(sn, 'written-off');
  });

  it('ships a quarantined copy that a picker has found', async () => {
    const [book, mislaid, named] = await shelve(2);
    await request('short', book);
    system.platform.ship('short', []);
    await untilHolds('short', 'ordered', [named]);
    system.platform.ship('short', [mislaid]);
    await untilHolds('short', 'shipped', [mislaid]);
    await untilStatus(named, 'available');
  });

  it('stays clean when a copy that left by mistake in the first of two parcels comes back', async () => {
    const [[book, named], [wrongBook, taken]] = [await shelve(1), await shelve(1)];
    await request('parcels', book);
    system.platform.ship('parcels', [taken], { final: false });
    await untilStatus(taken, 'written-off');
    system.platform.ship('parcels', [named]);
    await untilHolds('parcels', 'shipped', [named]);
    await system.stock([{ operation: 'restore', sn: taken, isbn: wrongBook }]);
    expect(await findings()).to.eql([]);
  });

  it('flags an SN that no copy has', async () => {
    const [book, named] = await shelve(1);
    await request('stranger', book);
    system.platform.ship('stranger', ['NO-SUCH-SN']);
    await untilFlagged('NO-SUCH-SN');
    await untilStatus(named, 'quarantined');
    expect(await findings()).to.eql([]);
  });

  it('flags an SN that had shipped, which the audit finds until an operator has settled it', async () => {
    const [book, first, second] = await shelve(2);
    await request('earlier', book);
    system.platform.ship('earlier', [first]);
    await system.untilState('earlier', 'shipped');
    await request('later', book);
    system.platform.ship('later', [first]);
    await untilFlagged(first);
    await untilStatus(second, 'quarantined');
    expect(await findings()).to.eql([['left-twice', first]]);

    await system.stock([{ operation: 'restock', sn: first, isbn: book, requestId: 'earlier' }]);
    await system.stock([{ operation: 'write-off', sn: first, isbn: book }]);
    expect(await findings()).to.eql([]);
  });

  it('has the audit find a copy that left twice by mistake', async () => {
    const [wrongBook, taken] = await shelve(1);
    for (const requestId of ['once', 'twice']) {
      await request(requestId, (await shelve(1))[0]);
      system.platform.ship(requestId, [taken]);
      await system.untilState(requestId, requestId === 'once' ? 'cancelled' : 'ordered');
      await until('it is flagged', () =>
        system.db.collection('flags').findOne({ sns: taken, packageId: system.platform.orderOf(requestId).packageId }),
      );
    }
    expect(await findings()).to.eql([['left-twice', taken]]);
    for (const operation of ['restore', 'write-off']) await system.stock([{ operation, sn: taken, isbn: wrongBook }]);
    expect(await findings()).to.eql([]);
  });

  it('has the audit find a copy that left unknown to us, until it is written off', async () => {
    const [book, named, unseen] = await shelve(2);
    await request('closed', book);
    system.platform.ship('closed', [named]);
    await system.untilState('closed', 'shipped');
    system.platform.ship('closed', [unseen]);
    expect(await findings()).to.eql([['left-on-sale', unseen]]);

    await system.stock([{ operation: 'write-off', sn: unseen, isbn: book }]);
    expect(await findings()).to.eql([]);
  });
});

describe('a callback that lists other copies than we named', () => {
  useSystem({ OUTBOUND_PLATFORM_POLL: '1h' });

  it('is believed once a query confirms it, with the carrier of an order that had shipping terms', async () => {
    const [book, named, taken] = await shelve(2);
    const shipping = { carrier: 'Example Post', service: 'next day', note: 'Ring twice' };
    await request('confirmed', book, 'ordered', { shipping, address: { ...ADDRESS, district: 'Holbeck' } });
    expect(system.platform.orderOf('confirmed')).to.deep.nested.include({ shipping, 'address.district': 'Holbeck' });
    await system.platform.callBack(system.platform.ship('confirmed', [taken]));
    const { packages } = await untilHolds('confirmed', 'shipped', [taken]);
    expect(packages[0].shipments).to.eql([{ trackingNumber: 'TRK-confirmed-0', carrier: 'Example Post' }]);
    await untilStatus(named, 'available');
  });

  it('is only flagged when the query denies it', async () => {
    const [book, named, rumoured] = await shelve(2);
    await request('denied', book);
    await system.platform.callBack({ ...system.platform.ship('denied', [named]), sns: [rumoured] });
    await untilFlagged(rumoured);
    await untilHolds('denied', 'shipped', [named]);
    await untilStatus(rumoured, 'available');
  });

  it('takes a copy off sale that left with an order that was closed already', async () => {
    const [book, named, extra] = await shelve(2);
    await request('generous', book);
    await system.platform.callBack(system.platform.ship('generous', [named]));
    await system.untilState('generous', 'shipped');
    await system.platform.callBack(system.platform.ship('generous', [extra]));
    await untilStatus(extra, 'written-off');
    expect(await findings()).to.eql([]);
  });
});
