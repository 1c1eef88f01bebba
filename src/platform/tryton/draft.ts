// An order as a draft shipment, which the warehouse does not work on.
import { groupBy } from '../../collections.js';
import type { Address, Shipping } from '../../contract/types.js';
import { digestOf } from '../../digest.js';
import type { NewOrder } from '../platform.js';
import type { Outcome } from './receipts.js';
import { create, decimal, find, findOrMake, type Rpc } from './rpc.js';
import { SHIPMENT } from './shipments.js';

interface Warehouse {
  storage_location: number;
  picking_location: number | null;
  output_location: number;
}

interface Lot {
  number: string;
  'product.': { id: number; code: string | null; default_uom: number };
}

interface Customer {
  addresses: number[];
  customer_location: number;
}

/** Makes a draft, or says why Tryton cannot have the order. */
export async function makeDraft(rpc: Rpc, order: NewOrder): Promise<Outcome> {
  const { packageId, items } = order;
  const [warehouse] = await find<Warehouse>(
    rpc,
    'stock.location',
    [
      ['type', '=', 'warehouse'],
      ['code', '=', order.warehouse],
      ['active', '=', true],
    ],
    ['storage_location', 'picking_location', 'output_location'],
  );
  if (!warehouse) return { refusal: 'unknown-warehouse' };

  const numbered = [
    ['number', 'in', items.map(({ sn }) => sn)],
    ['active', '=', true],
  ];
  const lots = await find<Lot>(rpc, 'stock.lot', numbered, ['number', 'product.code', 'product.default_uom']);
  const byCopy = groupBy(lots, (lot) => `${lot['product.'].code}/${lot.number}`);
  const matches = items.map(({ isbn, sn }) => byCopy.get(`${isbn}/${sn}`) ?? []);
  if (matches.some(({ length }) => length === 0)) return { refusal: 'unknown-copy' };
  if (matches.some(({ length }) => length > 1)) return { refusal: 'ambiguous-copy' };

  const customer = await customerAt(rpc, order.address);
  const company = await companyOf(rpc);
  const moves = matches.flat().map(({ id, 'product.': product }) => ({
    lot: id,
    product: product.id,
    unit: product.default_uom,
    quantity: 1,
    from_location: warehouse.output_location,
    to_location: customer.customer_location,
    // Tryton demands a price, and an order has none.
    unit_price: decimal('0'),
    currency: company.currency,
    company: company.id,
  }));
  const shipmentId = await create(rpc, SHIPMENT, {
    reference: packageId,
    company: company.id,
    customer: customer.id,
    delivery_address: customer.addresses[0],
    warehouse: warehouse.id,
    warehouse_storage: warehouse.picking_location ?? warehouse.storage_location,
    warehouse_output: warehouse.output_location,
    ...(await shippingTerms(rpc, order.shipping)),
    moves: [['create', moves]],
  });
  return { shipmentId, items };
}

/** The carrier is set if Tryton has one of that name. The staff read all of it in the description. */
async function shippingTerms(rpc: Rpc, shipping: Shipping | null): Promise<object> {
  if (!shipping) return {};
  const { carrier, service, note } = shipping;
  const [known] = carrier
    ? await find(
        rpc,
        'carrier',
        [
          ['party.name', '=', carrier],
          ['active', '=', true],
        ],
        ['id'],
      )
    : [];
  const description = [carrier, service, note].filter(Boolean).join('; ');
  return { carrier: known?.id ?? null, shipping_description: description.replace(/\s+/g, ' ') };
}

async function companyOf(rpc: Rpc): Promise<{ id: number; currency: number }> {
  const { company: id } = await rpc<{ company?: number | null }>('res.user.get_preferences', [true]);
  const [company] = await find<{ currency: number }>(rpc, 'company.company', [['id', '=', id ?? -1]], ['currency']);
  if (!company) throw new Error("the platform token's user has no current company in Tryton");
  return company;
}

/** One party for each address, so that a regular customer is there once. */
function customerAt(rpc: Rpc, address: Address) {
  const { recipient, line1, line2, district, city, region, postalCode, country, phone } = address;
  const code = `BO-${digestOf([recipient, line1, line2, district, city, region, postalCode, country, phone])}`;
  const read = () => find<Customer>(rpc, 'party.party', [['code', '=', code]], ['addresses', 'customer_location']);
  return findOrMake(
    async () => (await read())[0] ?? null,
    async () => {
      const [known] = country ? await find(rpc, 'country.country', [['code', '=', country.toUpperCase()]], ['id']) : [];
      const street = [line1, line2, district, region, known ? null : country].filter(Boolean).join('\n');
      await create(rpc, 'party.party', {
        code,
        name: recipient,
        addresses: [
          ['create', [{ street_unstructured: street, city, postal_code: postalCode, country: known?.id ?? null }]],
        ],
        // As a `phone`, a number that Tryton cannot parse would fail the order for ever.
        contact_mechanisms: [['create', phone ? [{ type: 'other', name: 'Phone', value: phone }] : []]],
      });
    },
  );
}
