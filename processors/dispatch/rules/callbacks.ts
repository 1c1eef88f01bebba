// Callbacks come twice, late or out of order, so they are believed only where they add shipped copies.
// Whatever would release or quarantine a copy is first confirmed by asking the platform.
import type { Callback } from '../../../src/contract/types.js';
import { isClosed } from '../package.js';
import { digestOfCallback, type PackageContext } from './context.js';

const REMEMBERED_CALLBACKS = 500;
/** In callbacks and their SNs. What does not fit is learned from the query that `doubt` brings about. */
const EARLY_WEIGHT = 10_000;

export function onCallback(context: PackageContext, callback: Callback): void {
  const { parcel } = context;
  const digest = digestOfCallback(callback);
  const known = parcel.callbacks.find(({ id }) => id === callback.callbackId);
  if (known?.digest === digest) return;
  if (known) return context.flag('callback-id-reused', 'An earlier callback had this id and other content.', callback);
  parcel.callbacks = [...parcel.callbacks.slice(1 - REMEMBERED_CALLBACKS), { id: callback.callbackId, digest }];

  if (parcel.state !== 'creating') return applyCallback(context, callback);
  const early = [...parcel.earlyCallbacks, callback];
  if (early.reduce((weight, { sns }) => weight + 20 + sns.length, 0) <= EARLY_WEIGHT) parcel.earlyCallbacks = early;
  else parcel.doubt = true;
}

export function applyEarlyCallbacks(context: PackageContext): void {
  const early = context.parcel.earlyCallbacks;
  if (early.length === 0) return;
  context.parcel.earlyCallbacks = [];
  for (const callback of early) applyCallback(context, callback);
}

function applyCallback(context: PackageContext, callback: Callback): void {
  const { parcel } = context;
  if (callback.orderId !== parcel.orderId) {
    return context.flag('unknown-order', 'The package has no order with this id.', callback);
  }
  if (isClosed(parcel)) return checkAgainstClosed(context, callback);
  if (callback.type === 'shipped') context.addShipments([callback], callback);
  if (context.unshipped().length === 0) context.closeAsShipped();
  else if (callback.type === 'cancelled' || callback.final) parcel.doubt = true;
}

function checkAgainstClosed(context: PackageContext, callback: Callback): void {
  const { parcel } = context;
  if (callback.type !== parcel.state) {
    return context.flag('contradicts-order', `The order was ${parcel.state} before.`, callback, callback.sns);
  }
  const { shipments } = parcel;
  context.addShipments([callback], callback);
  const late = parcel.shipments.slice(shipments.length).flatMap((shipment) => shipment.sns);
  parcel.shipments = shipments;
  if (late.length > 0) context.flag('contradicts-order', 'The order was closed without these copies.', callback, late);
}
