// A customer shipment as an order.
import type { OrderItem, PlatformOrder } from '../platform.js';
import { find, type Rpc } from './rpc.js';

export const SHIPMENT = 'stock.shipment.out';

export interface TrytonShipment {
  id: number;
  state: 'draft' | 'waiting' | 'assigned' | 'picked' | 'packed' | 'shipped' | 'done' | 'cancelled';
  /** Null until it first waits for the warehouse. */
  number: string | null;
  _timestamp: string;
  shipping_reference: string | null;
  'carrier.': { 'party.': { name: string | null } } | null;
  'outgoing_moves.': { state: string; quantity: number; 'lot.': { number: string } | null }[];
}

const FIELDS = [
  ...['state', 'number', '_timestamp', 'shipping_reference', 'carrier.party.name'],
  ...['outgoing_moves.state', 'outgoing_moves.quantity', 'outgoing_moves.lot.number'],
];

export function readShipments(rpc: Rpc, domain: unknown[]): Promise<TrytonShipment[]> {
  return find<TrytonShipment>(rpc, SHIPMENT, domain, FIELDS);
}

/** Presses a button, unless the shipment has changed since it was read. Tryton would cancel one that has left. */
export async function press(rpc: Rpc, button: 'wait' | 'cancel', { id, _timestamp }: TrytonShipment): Promise<void> {
  await rpc(`${SHIPMENT}.${button}`, [[id]], { _timestamp: { [`${SHIPMENT},${id}`]: _timestamp } });
}

export function hasLeft({ state }: TrytonShipment): boolean {
  return state === 'shipped' || state === 'done';
}

/** Tryton deletes only a shipment that is a draft or cancelled, so one that is gone has shipped nothing. */
export function orderOf(
  { packageId, shipmentId, items }: { packageId: string; shipmentId: number; items: OrderItem[] },
  shipment: TrytonShipment | undefined,
): PlatformOrder {
  const order = { packageId, orderId: String(shipmentId), items };
  if (!shipment || shipment.state === 'cancelled') return { ...order, status: 'cancelled', shipments: [] };
  if (!hasLeft(shipment)) return { ...order, status: 'open', shipments: [] };
  // When a picker takes another lot, the named one keeps its move, with no quantity.
  const moves = shipment['outgoing_moves.'].filter(({ state, quantity }) => state !== 'cancelled' && quantity > 0);
  const sns = moves.flatMap((move) => move['lot.']?.number ?? []);
  return {
    ...order,
    status: 'shipped',
    shipments: [
      { trackingNumber: shipment.shipping_reference, carrier: shipment['carrier.']?.['party.'].name ?? null, sns },
    ],
  };
}
