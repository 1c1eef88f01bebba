// What shipments say about an order. Staff can split one, so an order is all the shipments that carry its moves.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, sumOf } from '../../collections.js';
import type { Shipment } from '../../contract/types.js';
import type { PlatformOrder } from '../platform.js';
import type { Accepted } from './receipts.js';
import type { TrytonMove, TrytonShipment } from './shipments.js';

export interface Standing {
  receipt: Accepted;
  parts: TrytonShipment[];
  /** The drafts of creates that lost a race. */
  spares: TrytonShipment[];
}

/** Sorts the shipments that were found for an order. */
export function standingOf(receipt: Accepted, related: TrytonShipment[]): Standing {
  const { shipmentId, author } = receipt;
  const moveIds = new Set(receipt.moveIds);
  const isOwn = (shipment: TrytonShipment) =>
    shipment.id === shipmentId || movesOf([shipment]).some(({ id }) => moveIds.has(id));
  // The new half of a split has no number either, but its moves are older than it is.
  const isSpare = ({ number, create_uid, create_date, 'outgoing_moves.': moves }: TrytonShipment) =>
    !number &&
    create_uid === author &&
    moves.length > 0 &&
    moves.every((move) => isDeepStrictEqual(move.create_date, create_date));
  const spares = related.filter((shipment) => !isOwn(shipment) && isSpare(shipment));
  return { receipt, parts: related.filter((shipment) => !spares.includes(shipment)), spares };
}

export function orderOf(standing: Standing): PlatformOrder {
  const { receipt, parts } = standing;
  const { packageId, shipmentId, items } = receipt;
  // A split can leave a part with no moves. Until all has left, staff may be about to give it new ones.
  const isOpen = parts.some((part) => isUnderWay(part) && (movesOf([part]).length > 0 || isShort(standing)));
  const status = isOpen ? 'open' : parts.some(hasLeft) ? 'shipped' : 'cancelled';
  return { packageId, orderId: String(shipmentId), status, items, shipments: parts.flatMap(parcelsOf) };
}

/** Whether fewer copies have left than were ordered. */
export function isShort({ receipt, parts }: Standing): boolean {
  return sumOf(parts.flatMap(parcelsOf), ({ sns }) => sns.length) < receipt.items.length;
}

export function movesOf(shipments: TrytonShipment[]): TrytonMove[] {
  return shipments.flatMap((shipment) => shipment['outgoing_moves.']);
}

/** The moves that the order began with, and that none of its parts has. */
export function missingMoves({ receipt, parts }: Standing): number[] {
  const present = new Set(movesOf(parts).map(({ id }) => id));
  return (receipt.moveIds ?? []).filter((id) => !present.has(id));
}

export function hasLeft({ state }: TrytonShipment): boolean {
  return state === 'shipped' || state === 'done';
}

export function isUnderWay(shipment: TrytonShipment): boolean {
  return shipment.state !== 'cancelled' && !hasLeft(shipment);
}

export function isPicked({ state }: TrytonShipment): boolean {
  return state === 'picked' || state === 'packed';
}

/** Not one that staff have set back to draft, which has a number. */
export function isNewDraft({ state, number }: TrytonShipment): boolean {
  return state === 'draft' && !number;
}

/** What has left. A copy has the number of the innermost package around it that has one, or else the shipment's. */
function parcelsOf(shipment: TrytonShipment): Shipment[] {
  if (!hasLeft(shipment)) return [];
  const packages = new Map(shipment['packages.'].map((parcel) => [parcel.id, parcel]));
  const numberOf = (id: number | null): string | null => {
    const parcel = id === null ? undefined : packages.get(id);
    return parcel ? parcel.shipping_reference || numberOf(parcel.parent) : shipment.shipping_reference;
  };
  const carrier = shipment['carrier.']?.['party.'].name ?? null;
  // When a picker takes another lot, the named one may keep its move, with no quantity.
  const moves = movesOf([shipment]).filter(({ state, quantity }) => state !== 'cancelled' && quantity > 0);
  return Array.from(
    groupBy(moves, (move) => numberOf(move.package)),
    ([trackingNumber, inside]) => ({ trackingNumber, carrier, sns: inside.flatMap((it) => it['lot.']?.number ?? []) }),
  );
}
