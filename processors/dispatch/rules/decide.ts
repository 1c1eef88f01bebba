import type { MessageFor } from '../../../src/contract/topics.js';
import type { CancelOrder, Sealed } from '../../../src/contract/types.js';
import type { Due, Outgoing } from '../../../src/engine/processor.js';
import { onCallback } from './callbacks.js';
import { hurry, onAnswered, startCall, type Answered, type CallPolicy } from './calls.js';
import { isClosed, type CallKind, type Flag, type Package } from '../package.js';
import { flagOf, PackageContext } from './context.js';

export type DispatchMessage = MessageFor<'dispatch'> | Answered;

export interface Circumstances {
  now: number;
  partition: number;
  policy: CallPolicy;
}

export interface Decision {
  /** The very object that was passed in, when nothing changed. */
  parcel: Package | null;
  out: Outgoing[];
  flags: Flag[];
  /** To be made once the decision is committed. */
  call: CallKind | null;
}

export function packageIdOf(message: DispatchMessage | Due): string {
  return message.kind === 'Due' ? message.id : message.packageId;
}

/** The rules of a sealed package, as a pure function. */
export function decide(before: Package | null, message: DispatchMessage | Due, circumstances: Circumstances): Decision {
  const { now, policy } = circumstances;
  if (!before) return decideUnknown(message, circumstances);
  const context = new PackageContext(before, now);
  const { parcel, out, flags } = context;
  let call: CallKind | null = null;
  switch (message.kind) {
    case 'Sealed':
      break;
    case 'CancelOrder':
      onCancelOrder(context, message);
      break;
    case 'Callback':
      onCallback(context, message);
      break;
    case 'Answered':
      onAnswered(context, message, policy);
      break;
    case 'Due':
      if ((parcel.dueAt ?? Infinity) <= now) call = startCall(context, policy);
  }
  hurry(context);
  const changed = (Object.keys(parcel) as (keyof Package)[]).some((field) => parcel[field] !== before[field]);
  return { parcel: changed ? parcel : before, out, flags, call };
}

function decideUnknown(message: DispatchMessage | Due, circumstances: Circumstances): Decision {
  if (message.kind === 'Sealed') {
    const context = new PackageContext(sealedPackage(message, circumstances), circumstances.now);
    // Dispatch announces the package, so that all news of it reaches a request from one sender, in order.
    context.tell(message.parts, (ref) => ({ kind: 'Packed', ...ref, packageId: message.packageId }));
    return { parcel: context.parcel, out: context.out, flags: [], call: null };
  }
  const flags =
    message.kind === 'Callback'
      ? [flagOf(message.packageId, circumstances.now, 'unknown-order', 'No package has this id.', message)]
      : [];
  return { parcel: null, out: [], flags, call: null };
}

function sealedPackage(sealed: Sealed, { now, partition }: Circumstances): Package {
  const { packageId, warehouse, businessType, address, parts } = sealed;
  return {
    _id: packageId,
    partition,
    dueAt: now,
    state: 'sealed',
    since: now,
    sealedAt: now,
    warehouse,
    businessType,
    address,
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

function onCancelOrder(context: PackageContext, { requestId, attempt, part, round }: CancelOrder): void {
  const { parcel } = context;
  // The request has been told how the package ended, or is about to be.
  if (isClosed(parcel)) return;
  if (parcel.state === 'sealed') return context.closeAsCancelled('requested', null);
  parcel.cancelFor = [...parcel.cancelFor, { requestId, attempt, part, round }];
}
