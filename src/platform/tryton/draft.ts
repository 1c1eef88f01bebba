// An order as a draft shipment, which the warehouse does not work on.
import { groupBy } from '../../collections.js';
import type { NewOrder } from '../platform.js';
import { customerFor } from './customer.js';
import type { Refusal } from './receipts.js';
import { create, decimal, find, IN_ENGLISH, withContext, type Rpc } from './rpc.js';
import { SHIPMENT } from './shipments.js';
import { hasStatus, Rejected } from './transport.js';

/** How Tryton says that a value is not valid. Anything else, such as a missing right, may be mended. */
const INVALID_VALUE = /^(The value|The number of digits in the value|A value is required) /;

interface Warehouse {
  storage_location: number;
  picking_location: number | null;
  output_location: number;
}

interface Lot {
  number: string;
  'product.': { id: number; code: string | null; default_uom: number };
}

/** Makes a draft, or says why Tryton cannot have the order. */
export async function makeDraft(rpc: Rpc, order: NewOrder): Promise<{ shipmentId: number } | Refusal> {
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
  const sns = items.flatMap(({ sn }, index) => (matches[index]?.length === 1 ? [] : sn));
  if (sns.length > 0)
    return { refusal: matches.some(({ length }) => length === 0) ? 'unknown-copy' : 'ambiguous-copy', sns };

  const company = await companyOf(rpc);
  const inCompany = withContext(rpc, { company: company.id, ...IN_ENGLISH });
  const customer = await customerFor(inCompany, order).catch(nullIfInvalid);
  if (!customer) return { refusal: 'invalid-address' };
  const moves = matches.flat().map(({ id, 'product.': product }) => ({
    lot: id,
    product: product.id,
    unit: product.default_uom,
    quantity: 1,
    from_location: warehouse.output_location,
    to_location: customer.location,
    // Tryton demands a price, and an order has none.
    unit_price: decimal('0'),
    currency: company.currency,
    company: company.id,
  }));
  const draft = {
    reference: packageId,
    company: company.id,
    customer: customer.id,
    delivery_address: customer.address,
    // Scheduled assignment passes over a shipment without one.
    planned_date: await inCompany('ir.date.today', []),
    warehouse: warehouse.id,
    warehouse_storage: warehouse.picking_location ?? warehouse.storage_location,
    warehouse_output: warehouse.output_location,
    moves: [['create', moves]],
  };
  const carrier = await carrierNamed(rpc, order.shipping?.carrier);
  const shipmentId = await createDraft(inCompany, draft, carrier).catch(nullIfInvalid);
  return shipmentId === null ? { refusal: 'invalid-order' } : { shipmentId };
}

/** A carrier's module has demands of its own. Staff can meet them, and they find the carrier's name in the note. */
async function createDraft(rpc: Rpc, draft: object, carrier: number | null): Promise<number> {
  try {
    return await create(rpc, SHIPMENT, { ...draft, carrier });
  } catch (error) {
    if (carrier === null || !(error instanceof Rejected)) throw error;
    return createDraft(rpc, draft, null);
  }
}

function nullIfInvalid(error: unknown): null {
  if (hasStatus(error, 413) || (error instanceof Rejected && INVALID_VALUE.test(error.reason))) return null;
  throw error;
}

async function carrierNamed(rpc: Rpc, name?: string | null): Promise<number | null> {
  if (!name) return null;
  const named = [
    ['party.name', '=', name],
    ['active', '=', true],
  ];
  return (await find(rpc, 'carrier', named, ['id']))[0]?.id ?? null;
}

async function companyOf(rpc: Rpc): Promise<{ id: number; currency: number }> {
  const { company: id } = await rpc<{ company?: number | null }>('res.user.get_preferences', [true]);
  const [company] = await find<{ currency: number }>(rpc, 'company.company', [['id', '=', id ?? -1]], ['currency']);
  if (!company) throw new Error("the platform token's user has no current company in Tryton");
  return company;
}
