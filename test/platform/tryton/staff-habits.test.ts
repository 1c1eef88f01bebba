import { expect } from 'chai';
import { connectTryton, create, find } from '../../../src/platform/tryton/rpc.js';
import { Rejected } from '../../../src/platform/tryton/transport.js';
import { closedAfterEach, collect, errorOf, startStub } from '../fixtures.js';
import { orderOf, over, timeoutMs, useTryton } from './support.js';

const SHIPMENT = 'stock.shipment.out';

describe('the Tryton adapter, with a real server that staff use as they like', () => {
  // Tryton doubles a pause after each failed login, so six would take up to a minute.
  const tryton = useTryton({ TRYTOND_SESSION__MAX_ATTEMPT: '1' });
  const closed = closedAfterEach();
  let rpc, platform, staff, shelf;
  before(async () => {
    staff = tryton.staff;
    rpc = connectTryton({ url: tryton.url, token: staff.token, timeoutMs });
    platform = over(rpc);
    shelf = await tryton.shelve(50);
  });

  const first = async (model, domain, fields = ['id']) => (await find(staff.rpc, model, [domain], fields))[0];
  const read = (id, ...fields) => first(SHIPMENT, ['id', '=', id], fields);
  const press = (button, ...ids) => staff.rpc(`${SHIPMENT}.${button}`, [ids]);
  const write = (model, id, values) => staff.rpc(`${model}.write`, [[id], values]);
  const adapterUser = async () => (await first('res.user', ['login', '=', 'outbound'])).id;
  const parcel = (id, ...sns) => ({ trackingNumber: `TRK-${id}`, carrier: 'Example Post', sns });
  const asked = async (packageId) => (await platform.query(packageId)).order;

  async function placed(copies, more = {}) {
    const order = { ...orderOf(shelf.splice(0, copies)), ...more };
    const since = Date.now();
    const answer = await platform.create(order);
    expect(answer.order?.status, JSON.stringify(answer)).to.equal('open');
    return { ...order, since, id: Number(answer.order.orderId), sns: order.items.map(({ sn }) => sn) };
  }

  /** An order as release 0.2.0 left it: its receipt lists no moves. */
  async function placedEarlier(copies) {
    const order = await placed(copies);
    const { packageId, id, items } = order;
    const receipt = await first('party.contact_mechanism', ['party.code', '=', packageId]);
    const comment = JSON.stringify({ packageId, shipmentId: id, items });
    await write('party.contact_mechanism', receipt.id, { comment });
    return order;
  }

  async function halved({ packageId, sns }) {
    const halves = await staff.split(packageId, [sns[1]]);
    await press('wait', ...halves);
    return halves;
  }

  /** A record rule that allows an action only for the records in a domain. */
  async function forbid(action, domain, model = SHIPMENT) {
    const id = await create(staff.rpc, 'ir.rule.group', {
      name: 'House rule',
      model,
      global_p: true,
      ...Object.fromEntries(['read', 'write', 'create', 'delete'].map((it) => [`perm_${it}`, it === action])),
      rules: [['create', [{ domain: JSON.stringify(domain) }]]],
    });
    return { lift: () => staff.rpc('ir.rule.group.delete', [[id]]) };
  }

  /** The adapter, but `change` may give a call other parameters, or throw. */
  const meddled = (change) =>
    over(async (method, params, context) => rpc(method, (await change(method, params)) ?? params, context));

  for (const [release, place] of [
    ['this release', placed],
    ['release 0.2.0', placedEarlier],
  ]) {
    describe(`an order of ${release}`, () => {
      it('is both halves of a split, each with its tracking number', async () => {
        const { packageId, sns, since } = await place(2);
        const [old, added] = await staff.split(packageId, [sns[1]]);
        expect((await asked(packageId)).status).to.equal('open');
        expect(await tryton.states(packageId)).to.eql(['draft', 'draft']);

        await press('wait', old, added);
        await staff.ship(added);
        expect(await platform.cancel(packageId)).to.eql({ outcome: 'refused', reason: 'already-shipped' });
        expect(await asked(packageId)).to.deep.include({ status: 'open', shipments: [parcel(added, sns[1])] });
        await staff.ship(old);
        const order = await asked(packageId);
        expect(order).to.deep.include({ status: 'shipped', shipments: [parcel(old, sns[0]), parcel(added, sns[1])] });
        expect(await collect(platform.ordersSince(since))).to.eql([order]);
      });

      it('includes a half that got another reference', async () => {
        const order = await place(2);
        const [old, added] = await halved(order);
        await write(SHIPMENT, added, { reference: 'second half' });
        await press('cancel', old);
        expect((await asked(order.packageId)).status).to.equal('open');
        await staff.ship(added);
        const shipments = [parcel(added, order.sns[1])];
        expect(await asked(order.packageId)).to.deep.include({ status: 'shipped', shipments });
      });

      it('is unknown while another current company hides it, and cancelled once it is deleted', async () => {
        const { packageId, id, since } = await place(1);
        const user = await adapterUser();
        const { company } = await read(id, 'company');
        const { currency } = await first('company.company', ['id', '=', company], ['currency']);
        const party = await create(staff.rpc, 'party.party', { name: 'Sister Books' });
        const other = await create(staff.rpc, 'company.company', { party, currency });
        await write('res.user', user, { companies: [['add', [other]]], company: other });
        const next = orderOf(shelf.splice(0, 1));
        try {
          const cause = new RegExp(`hides shipment ${id} .* current company`);
          expect((await platform.create(next)).cause).to.match(cause);
          expect((await platform.query(packageId)).cause).to.match(cause);
          expect((await platform.cancel(packageId)).cause).to.match(cause);
          expect((await errorOf(collect(platform.ordersSince(since))))?.message).to.match(cause);
        } finally {
          await write('res.user', user, { company });
        }
        expect((await asked(packageId)).status).to.equal('open');
        expect((await platform.create(next)).order.status).to.equal('open');
        await press('cancel', id);
        await press('delete', id);
        expect((await asked(packageId)).status).to.equal('cancelled');
      });
    });
  }

  it('plans a shipment for today, so that scheduled assignment takes it', async () => {
    const { id } = await placed(1);
    const schedule = { method: 'ir.cron|stock_shipment_assign_try', interval_number: 1, interval_type: 'days' };
    await staff.rpc('ir.cron.run_once', [[await create(staff.rpc, 'ir.cron', schedule)]]);
    const today = await staff.rpc('ir.date.today', []);
    expect(await read(id, 'state', 'planned_date')).to.eql({ id, state: 'assigned', planned_date: today });
  });

  it('cancels all of a split, or none of it once a half is picked, also at the last moment', async () => {
    const [early, late] = [await placed(2), await placed(2)];
    await staff.split(early.packageId, [early.sns[1]]);
    expect((await platform.cancel(early.packageId)).order.status).to.equal('cancelled');
    expect(await tryton.states(early.packageId)).to.eql(['cancelled', 'cancelled']);

    const [, added] = await halved(late);
    const overtaken = meddled((method) => (method === `${SHIPMENT}.cancel` ? staff.pick(added) : null));
    expect(await overtaken.cancel(late.packageId)).to.eql({ outcome: 'refused', reason: 'already-picking' });
    expect(await tryton.states(late.packageId)).to.eql(['waiting', 'picked']);
  });

  it('follows a split that took every move, past a substitution, and gives it the note', async () => {
    const { packageId, sns } = await placed(1, { shipping: { carrier: null, service: null, note: 'Ring\ntwice' } });
    const [, added] = await staff.split(packageId, sns);
    await press('wait', added);
    for (const poll of [1, 2]) expect((await asked(packageId)).status, `poll ${poll}`).to.equal('open');
    expect(await tryton.notes(added)).to.eql(['Shipping instructions\nNote: Ring\ntwice']);
    const taken = shelf.pop().sn;
    await staff.ship(added, { [sns[0]]: taken });
    expect(await asked(packageId)).to.deep.include({ status: 'shipped', shipments: [parcel(added, taken)] });
  });

  it('follows a half that has neither its reference nor its moves any more', async () => {
    const order = await placed(2);
    const [old, added] = await halved(order);
    await write(SHIPMENT, added, { reference: null });
    await press('cancel', old);
    const taken = shelf.pop().sn;
    await staff.ship(added, { [order.sns[1]]: taken });
    expect(await asked(order.packageId)).to.deep.include({ status: 'shipped', shipments: [parcel(added, taken)] });
  });

  it('is unknown, and cancels nothing, while a record rule hides one half or its moves too', async () => {
    const order = await placed(2);
    const [old, added] = await halved(order);
    const cause = `hides a part of shipment ${old}`;
    const rules = [await forbid('read', [['id', '!=', added]])];
    try {
      expect((await platform.cancel(order.packageId)).cause).to.include(cause);
      expect((await read(old, 'state')).state).to.equal('waiting');
      await press('cancel', old);
      expect((await platform.query(order.packageId)).cause).to.include(cause);
      rules.push(await forbid('read', [['lot.number', '!=', order.sns[1]]], 'stock.move'));
      expect((await platform.query(order.packageId)).cause).to.include(cause);
    } finally {
      for (const rule of rules) await rule.lift();
    }
    expect(await tryton.states(order.packageId)).to.eql(['cancelled', 'waiting']);
  });

  it('makes no second shipment for an order whose receipt was deleted', async () => {
    const order = await placed(1);
    await staff.rpc('party.party.delete', [[(await first('party.party', ['code', '=', order.packageId])).id]]);
    expect((await platform.create(order)).order.orderId).to.equal(String(order.id));
    expect(await tryton.states(order.packageId)).to.eql(['waiting']);
  });

  describe('a customer', () => {
    async function labelOf(id) {
      const params = [[id], ['delivery_address.full_address']];
      const [shipment] = await staff.rpc(`${SHIPMENT}.read`, params, { address_with_party: true });
      return shipment['delivery_address.'].full_address;
    }
    const changes = {
      async edited({ id, addresses }) {
        await write('party.party', id, { name: 'Somebody Else' });
        await write('party.address', addresses[0], { street: '1 Wrong Way' });
      },
      async erased({ id }) {
        await write('party.party', id, { active: false });
        await staff.runWizard('party.erase', { ask: { party: id } }, 'erase');
      },
      async merged({ id, name }) {
        const destination = await create(staff.rpc, 'party.party', { name });
        await staff.runWizard('party.replace', { ask: { source: id, destination } }, 'replace');
      },
    };
    const customerOf = ({ address }) => first('party.party', ['name', '=', address.recipient], ['name', 'addresses']);

    for (const [changed, change] of Object.entries(changes)) {
      it(`who was ${changed} gets other orders at the address that they give`, async () => {
        const earlier = await placed(1);
        const label = await labelOf(earlier.id);
        expect(label).to.include(earlier.address.recipient).and.include('12 Folio Street');
        const open = await placed(1, { address: earlier.address });
        await platform.cancel(earlier.packageId);
        await change(await customerOf(earlier));
        const later = await placed(1, { address: earlier.address });
        expect([await labelOf(open.id), await labelOf(later.id)]).to.eql([label, label]);
      });

      it(`who was ${changed} between two tries of a create gets that order at its address`, async () => {
        const order = orderOf([shelf[0]]);
        const cut = meddled((method) => (method === `${SHIPMENT}.create` ? Promise.reject(new Error('cut')) : null));
        expect((await cut.create(order)).cause).to.equal('cut');
        await change(await customerOf(order));
        const label = await labelOf(Number((await platform.create(order)).order.orderId));
        expect(label).to.include(order.address.recipient).and.include('12 Folio Street');
      });
    }

    it('may have tabs and line breaks in every field', async () => {
      const fields = ['recipient', 'line1', 'line2', 'district', 'city', 'region', 'postalCode', 'country', 'phone'];
      const { id } = await placed(1, { address: Object.fromEntries(fields.map((it) => [it, `${it}\r\n2\t3`])) });
      const label = await labelOf(id);
      for (const field of ['recipient', 'city', 'postalCode']) expect(label).to.include(`${field} 2 3`);
      const { 'customer.': customer } = await read(id, 'customer.contact_mechanisms.value');
      expect(customer['contact_mechanisms.'][0].value).to.equal('phone 2 3');
    });
  });

  describe('what Tryton rejects', () => {
    it('is refused when a value is not valid', async () => {
      // A service cannot be moved.
      const copy = { sn: 'E-BOOK', isbn: '9780141439518' };
      const unit = (await first('product.uom', ['symbol', '=', 'u'])).id;
      const book = { name: 'E-book', code: copy.isbn, type: 'service', default_uom: unit, products: [] };
      const template = await create(staff.rpc, 'product.template', book);
      const product = await create(staff.rpc, 'product.product', { template });
      await create(staff.rpc, 'stock.lot', { number: copy.sn, product });
      const order = orderOf([copy]);
      expect(await platform.create(order)).to.eql({ outcome: 'refused', reason: 'invalid-order' });
      expect(await tryton.states(order.packageId)).to.eql([]);
    });

    it('is refused when it is the address', async () => {
      const strict = meddled((method, [list]) => {
        if (method === 'party.party.create' && list[0].addresses) list[0].addresses[0][1][0].city = 'a\nb';
      });
      expect(await strict.create(orderOf([shelf[0]]))).to.eql({ outcome: 'refused', reason: 'invalid-address' });
    });

    it('is not refused when the user lacks a right, which can be mended', async () => {
      const order = orderOf([shelf[0]]);
      const rule = await forbid('create', [['id', '=', -1]]);
      const answer = await platform.create(order);
      await rule.lift();
      expect(answer.cause).to.include('not allowed');
      expect((await platform.create(order)).order.status).to.equal('open');
    });

    it("is ordered without the carrier when that carrier's module objects", async () => {
      const demanding = meddled((method, [list]) => {
        if (method === `${SHIPMENT}.create` && list[0].carrier) throw new Rejected(method, 'A phone is needed.');
      });
      const shipping = { carrier: 'Example Post', service: null, note: null };
      const { order } = await demanding.create({ ...orderOf([shelf[0]]), shipping });
      expect(await tryton.notes(order.orderId)).to.eql(['Shipping instructions\nCarrier: Example Post']);
    });

    it('is told without the address, though Tryton has it on one line', async () => {
      const order = orderOf([shelf[0]]);
      order.address.recipient = 'Ada\tReader\n';
      const quoting = meddled((method, [list]) => {
        if (method === 'party.party.create') throw new Rejected(method, `"${list[0].name}" is locked.`);
      });
      expect((await quoting.create(order)).cause).to.equal('Tryton rejected party.party.create: "…" is locked.');
    });
  });

  it("reports each parcel's own tracking number, also for a box inside it", async () => {
    const { packageId, id, sns } = await placed(4);
    await staff.pick(id);
    const { company, 'outgoing_moves.': moves } = await read(id, 'company', 'outgoing_moves.lot.number');
    const type = await create(staff.rpc, 'stock.package.type', { name: 'Box' });
    const pack = (sn, more) =>
      create(staff.rpc, 'stock.package', {
        company,
        type,
        shipment: `${SHIPMENT},${id}`,
        moves: [['add', [moves.find((move) => move['lot.'].number === sn).id]]],
        ...more,
      });
    await pack(sns[1], { parent: await pack(sns[0], { shipping_reference: 'PARCEL-1' }) });
    await pack(sns[2], { shipping_reference: 'PARCEL-2' });
    await pack(sns[3]);
    await staff.send(id);
    expect((await asked(packageId)).shipments).to.eql([
      { ...parcel(id, sns[0], sns[1]), trackingNumber: 'PARCEL-1' },
      { ...parcel(id, sns[2]), trackingNumber: 'PARCEL-2' },
      parcel(id, sns[3]),
    ]);
  });

  describe('signing in', () => {
    /** The server behind a relay that counts logins. `route` gives the path to pass a call on to, or null for 405. */
    async function relayed(token, route = (path) => path) {
      const relay = closed(
        await startStub(async (response, { url, headers: { authorization }, body }) => {
          if (!route(url)) return response.writeHead(405).end();
          const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
          const answer = await fetch(new URL(route(url), tryton.url), { method: 'POST', headers, body });
          response.writeHead(answer.status).end(await answer.text());
        }),
      );
      const clock = { now: 0 };
      const url = relay.url + new URL(tryton.url).pathname;
      return {
        clock,
        platform: over(connectTryton({ url, token, timeoutMs }, () => clock.now)),
        logins: () => relay.calls.filter(({ body }) => JSON.parse(body).method === 'common.db.login').length,
      };
    }

    async function newcomer(login) {
      const password = 'not-set-yet-anywhere';
      const { clock, platform, logins } = await relayed(`${login}:${password}`);
      return {
        hire: () => create(staff.rpc, 'res.user', { name: login, login, password }),
        async askAt(seconds) {
          clock.now = seconds * 1000;
          const { cause, outcome } = await platform.query('none');
          return [logins(), cause ?? outcome];
        },
      };
    }

    it('rests after a refusal, says so, and gets in once the password is right', async () => {
      const { hire, askAt } = await newcomer('early');
      const refused =
        'Tryton refused the login: check the platform token. The next try is at 1970-01-01T00:00:30.000Z.';
      for (const seconds of [0, 1, 2, 3, 4, 5, 6, 29]) expect(await askAt(seconds)).to.eql([1, refused]);
      await hire();
      expect(await askAt(30)).to.eql([2, 'not-found']);
    });

    it('keeps silent for longer than a lock-out lasts, and twice as long if that was too short', async () => {
      const { hire, askAt } = await newcomer('locked');
      for (const seconds of [0, 30]) await askAt(seconds);
      await hire();
      const lockedOut = await askAt(90);
      expect(lockedOut[1]).to.include('refused the login after too many failed ones');
      expect(await askAt(90 + 329)).to.eql([3, lockedOut[1]]);
      const still = await askAt(90 + 330);
      expect(await askAt(90 + 330 + 659)).to.eql([4, still[1]]);
    });

    it('names the version that is needed when the server has the route of Tryton 7', async () => {
      const { platform } = await relayed(staff.token, (path) => (path.endsWith('/rpc/') ? null : `${path}rpc/`));
      expect((await platform.create(orderOf([shelf[0]]))).cause).to.include('Tryton 8.0 or later is needed');
    });

    it('names the URL when no database is there', async () => {
      const lost = over(connectTryton({ url: `${tryton.url}/more`, token: staff.token, timeoutMs }));
      expect((await lost.query('none')).cause).to.include('the platform URL');
    });
  });
});
