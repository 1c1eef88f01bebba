// Tryton's customer shipments: reading them, and pressing their buttons.
import { find, type Instant, type Rpc } from './rpc.js';

export const SHIPMENT = 'stock.shipment.out';
export const MOVE = 'stock.move';

export interface TrytonMove {
  id: number;
  create_date: Instant;
  state: string;
  quantity: number;
  package: number | null;
  'lot.': { number: string } | null;
}

export interface TrytonShipment {
  id: number;
  state: 'draft' | 'waiting' | 'assigned' | 'picked' | 'packed' | 'shipped' | 'done' | 'cancelled';
  /** Null until it first waits for the warehouse. */
  number: string | null;
  reference: string | null;
  company: number;
  create_uid: number;
  create_date: Instant;
  _timestamp: string;
  shipping_reference: string | null;
  'carrier.': { 'party.': { name: string | null } } | null;
  'outgoing_moves.': TrytonMove[];
  'packages.': { id: number; parent: number | null; shipping_reference: string | null }[];
}

const FIELDS = [
  ...['state', 'number', 'reference', 'company', 'create_uid', 'create_date', '_timestamp'],
  ...['shipping_reference', 'carrier.party.name', 'packages.parent', 'packages.shipping_reference'],
  ...['state', 'quantity', 'package', 'lot.number', 'create_date'].map((it) => `outgoing_moves.${it}`),
];

export function readShipments(rpc: Rpc, domain: unknown[]): Promise<TrytonShipment[]> {
  return find<TrytonShipment>(rpc, SHIPMENT, domain, FIELDS);
}

/** For all of them, or for none if one has changed since it was read. Tryton would cancel one that has left. */
export async function press(rpc: Rpc, button: 'wait' | 'cancel', shipments: TrytonShipment[]): Promise<void> {
  const _timestamp = Object.fromEntries(shipments.map(({ id, _timestamp }) => [`${SHIPMENT},${id}`, _timestamp]));
  await rpc(`${SHIPMENT}.${button}`, [shipments.map(({ id }) => id)], { _timestamp, company: shipments[0]?.company });
}
