import { expect } from 'chai';
import { connectTryton, find } from '../../../src/platform/tryton/rpc.js';
import { collect } from '../fixtures.js';
import { orderOf, over, timeoutMs, useTryton } from './support.js';

describe('the Tryton adapter, against a real server', () => {
  const tryton = useTryton();
  let rpc, platform, spare;
  before(async () => {
    rpc = connectTryton({ url: tryton.url, token: tryton.staff.token, timeoutMs });
    platform = over(rpc);
    spare = await tryton.shelve(8);
  });

  const left = ({ order }) => order.shipments.flatMap(({ sns }) => sns);

  /**
   * Runs `scene` for each gap between the RPCs of a call. `pause` starts the call and holds it in that gap, which to
   * Tryton is the same as a kill, and gives the function that lets it go on.
   */
  async function inEveryGap(scene, first = 1) {
    for (let gap = first; ; gap++) {
      let isOver = false;
      await scene(async (call) => {
        let made = 0;
        let reach, resume;
        const reached = new Promise((resolve) => (reach = resolve));
        const held = over(async (...args) => {
          if (made++ === gap) await new Promise((resolve) => ((resume = resolve), reach(false)));
          return rpc(...args);
        });
        const answer = call(held);
        isOver = await Promise.race([reached, answer.then(() => true)]);
        return () => (resume?.(), answer);
      });
      if (isOver) return gap - 1;
    }
  }

  it('ships the named copies to the address, and reports the tracking number', async () => {
    const order = orderOf(await tryton.shelve(2));
    order.address = { ...order.address, line2: '二楼', district: 'Holbeck', phone: 'ask at the door' };
    order.shipping = { carrier: 'Example Post', service: 'next day', note: 'Ring twice' };
    const { packageId, items } = order;
    expect((await platform.create(order)).order).to.deep.include({ status: 'open', items, shipments: [] });
    const fields = ['delivery_address.full_address', 'customer.name', 'carrier.party.name', 'shipping_description'];
    const [shipment] = await find(rpc, 'stock.shipment.out', [['reference', '=', packageId]], fields);
    for (const text of Object.values({ ...order.address, recipient: null, phone: null }).filter(Boolean)) {
      expect(shipment['delivery_address.'].full_address).to.include(text);
    }
    expect([shipment['customer.'].name, shipment['carrier.']['party.'].name, shipment.shipping_description]).to.eql([
      order.address.recipient,
      'Example Post',
      null,
    ]);
    expect(await tryton.notes(shipment.id)).to.eql([
      'Shipping instructions\nCarrier: Example Post\nService: next day\nNote: Ring twice',
    ]);

    await tryton.staff.pick(packageId);
    expect(await platform.cancel(packageId)).to.eql({ outcome: 'refused', reason: 'already-picking' });
    await tryton.staff.send(packageId);
    expect((await platform.query(packageId)).order).to.deep.include({
      status: 'shipped',
      shipments: [{ trackingNumber: `TRK-${shipment.id}`, carrier: 'Example Post', sns: items.map(({ sn }) => sn) }],
    });
  });

  it('reports the lot that the picker took', async () => {
    const [named, kept, taken] = await tryton.shelve(3);
    const order = orderOf([named, kept]);
    await platform.create(order);
    await tryton.staff.ship(order.packageId, { [named.sn]: taken.sn });
    expect(left(await platform.query(order.packageId))).to.have.members([kept.sn, taken.sn]);
  });

  it('refuses what Tryton cannot have, for good', async () => {
    const [copy, doubled] = await tryton.shelve(2);
    await tryton.staff.receive([doubled]);
    const late = orderOf([{ ...copy, sn: 'LATE' }]);
    for (const [order, reason] of [
      [{ ...orderOf([copy]), warehouse: 'north' }, 'unknown-warehouse'],
      [orderOf([{ ...copy, isbn: '9780141439518' }]), 'unknown-copy'],
      [orderOf([doubled]), 'ambiguous-copy'],
      [late, 'unknown-copy'],
    ]) {
      const named = reason !== 'unknown-warehouse' && { sns: [order.items[0].sn] };
      expect(await platform.create(order)).to.eql({ outcome: 'refused', reason, ...named });
    }
    await tryton.staff.receive(late.items);
    expect(await platform.create(late)).to.eql({ outcome: 'refused', reason: 'unknown-copy', sns: ['LATE'] });
    expect(await platform.query(late.packageId)).to.eql({ outcome: 'not-found' });
  });

  it('lists orders over several pages, past refusals', async () => {
    const since = Date.now();
    const orders = [orderOf([spare[0]]), orderOf([{ ...spare[0], sn: 'NONE' }]), orderOf([spare[0]])];
    const answers = [];
    for (const order of orders) answers.push(await platform.create(order));
    expect(await collect(platform.ordersSince(since))).to.eql([answers[0].order, answers[2].order]);
  });

  it('signs in again when its session has ended', async () => {
    const users = [['login', '=', 'outbound']];
    const [{ id }] = await find(tryton.staff.rpc, 'res.user', users, ['id']);
    // Tryton ends a user's sessions when the user is switched off.
    for (const active of [false, true]) await tryton.staff.rpc('res.user.write', [[id], { active }]);
    expect(await platform.query('none')).to.eql({ outcome: 'not-found' });
  });

  // What becomes of the twin's order matters only from the gap in which the held create has seen the draft.
  const LAST_READ = 15;
  for (const [ending, state, finish, first] of [
    ['left open', 'waiting', () => {}, 1],
    ['cancelled', 'cancelled', (packageId) => platform.cancel(packageId), LAST_READ],
    ['picked', 'picked', (packageId) => tryton.staff.pick(packageId), LAST_READ],
  ]) {
    it(`makes one shipment when a create stops or pauses in any gap, and its twin's order is ${ending}`, async () => {
      const gaps = await inEveryGap(async (pause) => {
        const order = orderOf([state === 'picked' ? spare.pop() : spare[0]]);
        const resume = await pause((held) => held.create(order));
        const twin = await platform.create(order);
        expect(await tryton.states(order.packageId)).to.eql(['waiting']);
        await finish(order.packageId);
        expect((await resume()).order).to.include({ orderId: twin.order.orderId });
        // A create that wakes just before it makes its draft cancels that draft again.
        const [own, ...spares] = await tryton.states(order.packageId);
        expect([own, spares.filter((other) => other !== 'cancelled')]).to.eql([state, []]);
      }, first);
      expect(gaps).to.be.above(LAST_READ + 1);
    });
  }

  it('keeps to a create that overtakes a refusal', async () => {
    const order = orderOf([{ ...spare[0], sn: 'ARRIVING' }]);
    let twin;
    const overtaken = over(async (method, ...rest) => {
      if (method === 'party.party.create') {
        await tryton.staff.receive(order.items);
        twin = await platform.create(order);
      }
      return rpc(method, ...rest);
    });
    expect(await overtaken.create(order)).to.eql(twin);
    expect(twin.outcome).to.equal('order');
  });

  it('never cancels a shipment that leaves while the cancel pauses in any gap', async () => {
    const outcomes = [];
    await inEveryGap(async (pause) => {
      const order = orderOf(await tryton.shelve(1));
      await platform.create(order);
      const resume = await pause((held) => held.cancel(order.packageId));
      const [before] = await tryton.states(order.packageId);
      if (before === 'waiting') await tryton.staff.ship(order.packageId);
      const answer = await resume();
      outcomes.push(`${answer.reason ?? answer.order.status} ${await tryton.states(order.packageId)}`);
    });
    expect(outcomes).to.eql([...Array(2).fill('already-shipped done'), ...Array(2).fill('cancelled cancelled')]);
  });

  it('cancels once when a cancel stops or pauses in any gap, and a twin finishes it', async () => {
    await inEveryGap(async (pause) => {
      const order = orderOf([spare[0]]);
      await platform.create(order);
      const resume = await pause((held) => held.cancel(order.packageId));
      const twin = await platform.cancel(order.packageId);
      expect(twin.order.status).to.equal('cancelled');
      expect(await resume()).to.eql(twin);
    });
  });
});
