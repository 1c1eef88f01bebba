// What staff do to stock in Tryton's own client, each by the document that Tryton has for it.
import { create, decimal, find } from '../../../src/platform/tryton/rpc.js';

export async function openStockroom(staff) {
  const { rpc, known } = staff;
  const { company, currency, unit } = known;
  const one = async (model, domain, fields = ['id']) => (await find(rpc, model, domain, fields))[0];
  const location = (name, type = 'storage', more = {}) => create(rpc, 'stock.location', { name, type, ...more });
  const party = await create(rpc, 'party.party', { name: 'Example Press', addresses: [['create', [{}]]] });
  const { addresses, customer_location: customer } = await one(
    'party.party',
    [['id', '=', party]],
    ['addresses', 'customer_location'],
  );
  const lost = (await one('stock.location', [['type', '=', 'lost_found']])).id;
  const zones = {};
  for (const zone of ['input', 'output', 'storage']) zones[`${zone}_location`] = await location(`North ${zone}`);
  await location('North', 'warehouse', { code: 'north', lost_found_location: lost, ...zones });
  const warehouse = (code) => one('stock.location', [['code', '=', code]], Object.keys(zones));
  const [main, north] = [await warehouse('main'), await warehouse('north')];
  const shelves = { main: main.storage_location, north: north.storage_location, defective: known.defective, lost };
  const lotOf = (sn) => one('stock.lot', [['number', '=', sn]], ['product']);
  const price = { currency, unit_price: decimal('0') };
  const moveOf = async (sn, from_location, to_location, more = {}) => {
    const { id: lot, product } = await lotOf(sn);
    return { lot, product, company, unit, quantity: 1, from_location, to_location, ...more };
  };
  async function carryOut(model, values, ...buttons) {
    const id = await create(rpc, model, { company, ...values });
    for (const button of buttons) await rpc(`${model}.${button}`, [[id]]);
    return id;
  }
  const inMain = { warehouse: main.id, warehouse_input: main.input_location, warehouse_storage: main.storage_location };

  return {
    async deliver(copies) {
      const moves = [];
      for (const { sn, isbn, quantity = 1 } of copies) {
        await create(rpc, 'stock.lot', { number: sn, product: await staff.productOf(isbn) });
        moves.push(await moveOf(sn, known.supplier, main.input_location, { ...price, quantity }));
      }
      await carryOut('stock.shipment.in', { supplier: party, ...inMain, moves: [['create', moves]] }, 'receive', 'do');
    },
    async takeBack(sn) {
      const moves = [['create', [await moveOf(sn, customer, main.input_location, price)]]];
      await carryOut(
        'stock.shipment.out.return',
        { customer: party, contact_address: addresses[0], ...inMain, moves },
        'receive',
        'do',
      );
    },
    /** Between `main`, `north`, `defective` and `lost`. */
    async move(sn, from, to) {
      const [from_location, to_location] = [shelves[from], shelves[to]];
      const moves = [['create', [await moveOf(sn, from_location, to_location)]]];
      await carryOut(
        'stock.shipment.internal',
        { from_location, to_location, moves, carrier: known.carrier },
        'wait',
        'assign_force',
        ...(to === 'north' ? ['pack', 'ship'] : []),
        'do',
      );
    },
    /** By SN, whether it was found in `main`. */
    async count(found) {
      const lines = [];
      for (const [sn, isThere] of Object.entries(found)) {
        const { id: lot, product } = await lotOf(sn);
        lines.push({ lot, product, quantity: Number(isThere) });
      }
      const date = await rpc('ir.date.today', []);
      await carryOut(
        'stock.inventory',
        { location: shelves.main, date, empty_quantity: 'keep', lines: [['create', lines]] },
        'confirm',
      );
    },
    /** A sale that is none of our orders. */
    async sellOverCounter(sn) {
      const moves = [['create', [await moveOf(sn, main.output_location, customer, price)]]];
      const zones = { warehouse: main.id, warehouse_output: main.output_location, warehouse_storage: shelves.main };
      const sale = { customer: party, delivery_address: addresses[0], ...zones, moves };
      await staff.ship(await carryOut('stock.shipment.out', sale, 'wait'));
    },
    async grade(sn, grade) {
      const { id, product } = await lotOf(sn);
      await rpc('product.product.write', [[product], { description: grade }]);
      await rpc('stock.lot.write', [[id], { number: sn }]);
    },
  };
}
