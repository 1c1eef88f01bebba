// Which call the platform gets next, when, and what its answer means.
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Due } from '../../../src/engine/processor.js';
import type { PlatformAnswer, PlatformOrder } from '../../../src/platform/platform.js';
import { routeFor, routeOf, titleOf, type Route, type Routes } from '../../../src/platform/routes.js';
import { isClosed, snsOf, type CallKind, type Package } from '../package.js';
import { applyEarlyCallbacks } from './callbacks.js';
import { endChecks } from './checks.js';
import type { PackageContext } from './context.js';
import { addShipments, closeAsShipped, isComplete, newsIn, tellShipments, type Books } from './shipments.js';

export interface CallPolicy {
  platforms: Routes;
  timeoutMs: number;
  /** How long an order may be silent before the platform is asked about it. */
  pollMs: number;
}

/** The outcome of a call, as the owner tells it to itself. */
export interface Answered {
  kind: 'Answered';
  packageId: string;
  call: number;
  answer: PlatformAnswer;
  /** The platform that was asked. */
  route?: Route;
  books?: Books;
  /** The platform is down as a whole. The worker spaces the calls then, so this order's own wait need not grow. */
  isOutage?: boolean;
}

/** A timer, with what the owner has looked up for it. */
export interface PackageDue extends Due {
  /** Those that stand in the way of a sealed package. */
  obstacles?: string[];
  /** For one that is spared. */
  mayRetry?: boolean;
}

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
const ANSWER_GRACE_MS = 2_000;
const LONGEST_POLL_FACTOR = 30;
const MOVED = 'Its order is not at the new address of its platform. Give the old one an entry in OUTBOUND_PLATFORMS.';
const REFUSING = 'The platform refuses order after order.';

export function onDue(context: PackageContext, { obstacles = [], mayRetry }: PackageDue, policy: CallPolicy): void {
  const { parcel } = context;
  if (obstacles.length > 0 || mayRetry) return context.closeAsCancelled('requested', { obstacles });
  if (parcel.isSpared) return backOff(context, REFUSING);
  startCall(context, policy);
}

/** The call is made only after this state is committed, so a crash can never hide that it may have been sent. */
function startCall(context: PackageContext, { timeoutMs, platforms }: CallPolicy): void {
  const { parcel } = context;
  if (parcel.state === 'sealed') parcel.platform = routeFor(platforms, parcel.warehouse).name;
  const route = routeOf(platforms, parcel);
  if (!route) return backOff(context, `No setting names ${titleOf(parcel.platform)}.`);
  if (parcel.state === 'sealed') context.enter('creating');
  if (parcel.orderId === null) parcel.platform = route.name;
  parcel.platformAddress ??= route.address;
  const kind = isAnother(parcel, route) ? 'query' : nextCall(parcel);
  parcel.calls++;
  parcel.callInFlight = kind;
  if (kind === 'query') parcel.doubt = false;
  // If the answer is lost with its owner, this timer makes the call again.
  parcel.dueAt = context.now + timeoutMs + ANSWER_GRACE_MS;
}

/** Under a new name or at a new address, a platform must show the order before it is told anything. */
function isAnother({ orderId, platform, platformAddress }: Package, { name, address }: Route): boolean {
  return orderId !== null && (platform !== name || platformAddress !== address);
}

function nextCall({ state, doubtedRefusal, denied, cancelFor, unchecked }: Package): CallKind {
  if (state === 'creating') return doubtedRefusal === null ? 'create' : 'query';
  if (denied && state === 'ordered') return 'create';
  return cancelFor.length > 0 && !unchecked?.length ? 'cancel' : 'query';
}

export function onAnswered(
  context: PackageContext,
  { call, answer, route, books = new Map(), isOutage }: Answered,
  policy: CallPolicy,
): void {
  const { parcel } = context;
  const kind = call === parcel.calls ? parcel.callInFlight : null;
  if (answer.outcome === 'order') {
    if (route) Object.assign(parcel, { platform: route.name, platformAddress: route.address });
    learn(context, answer.order, books, kind === 'query');
  }
  if (answer.outcome !== 'unknown') endChecks(context, call);
  if (!kind) return;
  parcel.callInFlight = null;
  if (isClosed(parcel)) {
    if (answer.outcome === 'unknown') return backOff(context, answer.cause, answer.retryAfterMs);
    return void Object.assign(parcel, { dueAt: null, failures: 0 });
  }

  switch (answer.outcome) {
    case 'unknown':
      if (isOutage) parcel.failures = 0;
      return backOff(context, answer.cause, answer.retryAfterMs);
    case 'not-found':
      if (parcel.state === 'creating' && parcel.doubtedRefusal !== null)
        return refuse(context, { reason: parcel.doubtedRefusal });
      if (route && isAnother(parcel, route)) return backOff(context, MOVED);
      // A create may still be on its way, so this never means cancelled.
      parcel.denied = true;
      return backOff(context, 'The platform does not know the order.');
    case 'refused':
      if (parcel.state === 'creating') {
        if (parcel.earlyCallbacks.length === 0 && !parcel.doubt) return refuse(context, answer, isOutage);
        parcel.doubtedRefusal = answer.reason;
        return backOff(context, 'The platform refuses an order that it has sent callbacks for.');
      }
      if (kind !== 'cancel')
        return backOff(context, `The platform refuses an order that it had accepted: ${answer.reason}`);
      context.tell(parcel.cancelFor, (ref) => ({ kind: 'CancelRefused', ...ref, detail: answer.reason }));
      parcel.cancelFor = [];
      break;
    case 'order':
      if (kind === 'cancel') return backOff(context, 'The platform has not decided on the cancel yet.');
      if (parcel.denied) {
        parcel.denied = false;
        return backOff(context, 'The platform did not know the order until it was sent again.');
      }
  }
  parcel.failures = 0;
  parcel.lastFailure = null;
  parcel.dueAt = context.now + pollDelay(parcel, context.now, policy);
}

/** Brings the next call forward when there is something to ask, unless the platform needs a rest. */
export function hurry({ parcel, now }: PackageContext): void {
  const resting = parcel.callInFlight !== null || parcel.failures > 0;
  if (resting || (parcel.cancelFor.length === 0 && !parcel.doubt && !parcel.unchecked?.length)) return;
  parcel.dueAt = Math.min(parcel.dueAt ?? now, now);
}

function refuse(context: PackageContext, refusal: { reason: string; sns?: string[] }, isOutage = false): void {
  const { parcel } = context;
  const named = new Set(refusal.sns);
  const sns = snsOf(parcel.parts).filter((sn) => named.has(sn));
  if (isOutage && sns.length > 0) {
    parcel.isSpared = true;
    return parcel.cancelFor.length > 0 ? context.closeAsCancelled('requested') : backOff(context, REFUSING);
  }
  context.closeAsCancelled('platformRefused', { detail: refusal.reason, sns });
  applyEarlyCallbacks(context);
}

function learn(context: PackageContext, order: PlatformOrder, books: Books, isQueried: boolean): void {
  const { parcel } = context;
  if (isClosed(parcel)) return addShipments(context, order.shipments, books);
  parcel.orderId = order.orderId;
  if (parcel.state === 'creating') {
    context.enter('ordered');
    context.tell(parcel.parts, (ref) => ({ kind: 'Ordered', ...ref, orderId: order.orderId }));
  }
  applyEarlyCallbacks(context);
  addShipments(context, order.shipments, books);
  if (isClosed(parcel)) return;
  // A query that began before the last callback may be behind it.
  if (parcel.unconfirmed?.length && (order.status !== 'open' || (isQueried && !parcel.doubt))) {
    const denied = newsIn(parcel, [{ trackingNumber: null, carrier: null, sns: parcel.unconfirmed }]).flatMap(
      ({ sns }) => sns,
    );
    if (denied.length > 0)
      context.flag(
        'foreign-sn',
        'A callback listed copies that the order does not: ask the warehouse whether they left.',
        null,
        denied,
      );
    parcel.unconfirmed = [];
  }
  // Shipped beats cancelled: once anything has left, the rest is missing rather than free.
  if (order.status === 'cancelled' && parcel.shipments.length === 0) {
    context.closeAsCancelled(parcel.cancelFor.length > 0 ? 'requested' : 'platformCancelled');
  } else if (order.status !== 'open' || isComplete(parcel)) {
    closeAsShipped(context);
  } else {
    tellShipments(context, false);
  }
}

function backOff({ parcel, now }: PackageContext, cause: string, retryAfterMs: number | null = null): void {
  const ceiling = Math.min(FIRST_BACKOFF_MS * 2 ** parcel.failures++, LONGEST_BACKOFF_MS);
  // The hash spreads the retries of packages that failed together, and keeps this function pure.
  const jittered = ceiling / 2 + partitionOf(`${parcel._id}/${parcel.calls}`, ceiling / 2);
  parcel.lastFailure = cause;
  parcel.dueAt = now + Math.max(jittered, Math.min(retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS));
}

/** An order that has been open for days is asked about less often. */
function pollDelay({ since }: Package, now: number, { pollMs }: CallPolicy): number {
  return Math.min(Math.max(pollMs, Math.floor((now - since) / 4)), LONGEST_POLL_FACTOR * pollMs);
}
