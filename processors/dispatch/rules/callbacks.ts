// Callbacks come twice, late or out of order, so they are believed only where they add copies that the order
// names. Whatever would release, quarantine or exchange a copy is first confirmed by asking the platform.
import { LIMITS } from '../../../src/contract/limits.js';
import type { Callback } from '../../../src/contract/types.js';
import { routeOf, titleOf, type Routes } from '../../../src/platform/routes.js';
import { isClosed, snsOf } from '../package.js';
import { digestOfCallback, type PackageContext } from './context.js';
import { addShipments, closeAsShipped, isComplete, newsIn, tellShipments } from './shipments.js';

const REMEMBERED_CALLBACKS = 500;
/** In callbacks and their SNs. What does not fit is learned from the query that `doubt` brings about. */
const EARLY_WEIGHT = 10_000;

export function onCallback(context: PackageContext, callback: Callback, routes: Routes): void {
  const { parcel } = context;
  if (callback.platform && callback.platform !== routeOf(routes, parcel)?.name)
    return context.flag(
      'unknown-order',
      `It came from ${titleOf(callback.platform)}, and another has the order.`,
      callback,
    );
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
  const named = new Set(parcel.substitutes ? [] : snsOf(parcel.parts));
  const listed = callback.type === 'shipped' ? newsIn(parcel, [callback]).flatMap(({ sns }) => sns) : [];
  addShipments(context, [{ ...callback, sns: listed.filter((sn) => named.has(sn)) }], new Map());
  const others = listed.filter((sn) => !named.has(sn));
  if (others.length > 0)
    parcel.unconfirmed = [...new Set([...(parcel.unconfirmed ?? []), ...others])].slice(0, LIMITS.copiesPerPackage);
  if (isComplete(parcel)) return closeAsShipped(context);
  tellShipments(context, false);
  if (callback.type === 'cancelled' || callback.final || parcel.unconfirmed?.length) parcel.doubt = true;
}

function checkAgainstClosed(context: PackageContext, callback: Callback): void {
  const { parcel } = context;
  const late = newsIn(parcel, [callback]).flatMap(({ sns }) => sns);
  // They may be on sale again.
  if (late.length > 0) parcel.doubt = true;
  if (callback.type !== parcel.state) {
    return context.flag('contradicts-order', `The order was ${parcel.state} before.`, callback, callback.sns);
  }

  if (late.length > 0) context.flag('contradicts-order', 'The order was closed without these copies.', callback, late);
}
