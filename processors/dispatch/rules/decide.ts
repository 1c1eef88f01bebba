import { NO_ADDRESS } from '../../../src/contract/address.js';
import type { MessageFor } from '../../../src/contract/topics.js';
import type { CancelOrder, Sealed, StockHint } from '../../../src/contract/types.js';
import { differs } from '../../../src/engine/decide.js';
import type { Context, Decision, Due } from '../../../src/engine/processor.js';
import { routeFor } from '../../../src/platform/routes.js';
import { isClosed, type FlagReason, type Package } from '../package.js';
import { onCallback } from './callbacks.js';
import { hurry, onAnswered, onDue, type Answered, type CallPolicy } from './calls.js';
import { endChecks, onCheckOrder, withoutOrder } from './checks.js';
import { flagOf, PackageContext } from './context.js';

export type PackageMessage = Exclude<MessageFor<'dispatch'>, StockHint> | Answered;

/** The rules of a sealed package, as a pure function. */
export function decide(
  before: Package | null,
  message: PackageMessage | Due,
  { now, partition, layout }: Context,
  policy: CallPolicy,
): Decision<Package | null> {
  const start = before ?? (message.kind === 'Sealed' ? sealedPackage(message, now, partition, policy) : null);
  if (!start) {
    const writes =
      message.kind === 'Callback'
        ? [flagOf(message.packageId, now, 'unknown-order', 'No package has this id.', message)]
        : [];
    return { state: null, out: message.kind === 'CheckOrder' ? withoutOrder(message.movements, false) : [], writes };
  }
  const context = new PackageContext(start, now, layout.partitions);
  const { parcel, out, writes } = context;
  switch (message.kind) {
    case 'Sealed':
      // Dispatch announces the package, so that all news of it reaches a request from one sender, in order.
      if (!before) context.tell(parcel.parts, (ref) => ({ kind: 'Packed', ...ref, packageId: parcel._id }));
      break;
    case 'CancelOrder':
      onCancelOrder(context, message);
      break;
    case 'ErasePackage':
      parcel.isErased = true;
      break;
    case 'Flagged':
      context.flag(message.reason as FlagReason, message.detail, null, message.sns);
      break;
    case 'Callback':
      onCallback(context, message, policy.platforms);
      break;
    case 'CheckOrder':
      onCheckOrder(context, message, policy.platforms);
      break;
    case 'Answered':
      onAnswered(context, message, policy);
      break;
    case 'Due':
      if ((parcel.dueAt ?? Infinity) <= now) onDue(context, message, policy);
  }
  if (isClosed(parcel) && !isClosed(start)) endChecks(context, Infinity);
  hurry(context);
  if (parcel.isErased && isClosed(parcel)) erase(parcel);
  return { state: differs(start, parcel) ? parcel : start, out, writes };
}

function sealedPackage(sealed: Sealed, now: number, partition: number, { platforms }: CallPolicy): Package {
  const { packageId, warehouse, businessType, address, shipping, parts } = sealed;
  return {
    _id: packageId,
    partition,
    dueAt: now,
    state: 'sealed',
    since: now,
    sealedAt: now,
    warehouse,
    platform: routeFor(platforms, warehouse).name,
    businessType,
    address,
    shipping,
    parts,
    orderId: null,
    shipments: [],
    cancelFor: [],
    cancelCause: null,
    calls: 0,
    callInFlight: null,
    failures: 0,
    lastFailure: null,
    denied: false,
    doubtedRefusal: null,
    doubt: false,
    callbacks: [],
    earlyCallbacks: [],
  };
}

/** What the platform has said may quote the address. */
function erase(parcel: Package): void {
  const shipping = parcel.shipping?.note ? { ...parcel.shipping, note: null } : (parcel.shipping ?? null);
  Object.assign(parcel, { address: NO_ADDRESS, shipping, lastFailure: null, doubtedRefusal: null });
}

function onCancelOrder(context: PackageContext, { requestId, attempt, part, round, traceparent }: CancelOrder): void {
  const { parcel } = context;
  // The request has been told how the package ended, or is about to be.
  if (isClosed(parcel)) return;
  if (parcel.state === 'sealed' || parcel.isSpared) return context.closeAsCancelled('requested');
  parcel.cancelFor = [...parcel.cancelFor, { requestId, attempt, part, round }];
  if (traceparent) parcel.parts = parcel.parts.map((it) => (it.requestId === requestId ? { ...it, traceparent } : it));
}
