// Which call the platform gets next, when, and what its answer means.
import { partitionOf } from '../../src/contract/partitioner.js';
import type { PlatformAnswer, PlatformOrder } from '../../src/platform/platform.js';
import { applyEarlyCallbacks } from './callbacks.js';
import { isClosed, type CallKind, type Package } from './package.js';
import type { Turn } from './turn.js';

export interface CallPolicy {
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
}

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
const ANSWER_GRACE_MS = 2_000;
const LONGEST_POLL_FACTOR = 30;

/** The call is made only after this state is committed, so a crash can never hide that it may have been sent. */
export function startCall(turn: Turn, { timeoutMs }: CallPolicy): CallKind {
  const { parcel } = turn;
  if (parcel.state === 'sealed') turn.enter('creating');
  const kind = nextCall(parcel);
  parcel.calls++;
  parcel.callInFlight = kind;
  if (kind === 'query') parcel.doubt = false;
  // If the answer is lost with its owner, this timer makes the call again.
  parcel.dueAt = turn.now + timeoutMs + ANSWER_GRACE_MS;
  return kind;
}

function nextCall({ state, doubtedRefusal, denied, cancelFor }: Package): CallKind {
  if (state === 'creating') return doubtedRefusal === null ? 'create' : 'query';
  if (denied) return 'create';
  return cancelFor.length > 0 ? 'cancel' : 'query';
}

export function onAnswered(turn: Turn, { call, answer }: Answered, policy: CallPolicy): void {
  const { parcel } = turn;
  if (isClosed(parcel)) return;
  const kind = call === parcel.calls ? parcel.callInFlight : null;
  if (answer.outcome === 'order') learn(turn, answer.order);
  if (!kind || isClosed(parcel)) return;
  parcel.callInFlight = null;

  switch (answer.outcome) {
    case 'unknown':
      return backOff(turn, answer.cause, answer.retryAfterMs);
    case 'not-found':
      if (parcel.state === 'creating' && parcel.doubtedRefusal !== null) return refuse(turn, parcel.doubtedRefusal);
      // A create may still be on its way, so this never means cancelled.
      parcel.denied = true;
      return backOff(turn, 'The platform does not know the order.');
    case 'refused':
      if (parcel.state === 'creating') {
        if (parcel.earlyCallbacks.length === 0 && !parcel.doubt) return refuse(turn, answer.reason);
        parcel.doubtedRefusal = answer.reason;
        return backOff(turn, 'The platform refuses an order that it has sent callbacks for.');
      }
      if (kind !== 'cancel')
        return backOff(turn, `The platform refuses an order that it had accepted: ${answer.reason}`);
      turn.tell(parcel.cancelFor, (ref) => ({ kind: 'CancelRefused', ...ref, detail: answer.reason }));
      parcel.cancelFor = [];
      break;
    case 'order':
      if (kind === 'cancel') return backOff(turn, 'The platform has not decided on the cancel yet.');
      if (parcel.denied) {
        parcel.denied = false;
        return backOff(turn, 'The platform did not know the order until it was sent again.');
      }
  }
  parcel.failures = 0;
  parcel.lastFailure = null;
  parcel.dueAt = turn.now + pollDelay(parcel, turn.now, policy);
}

/** Brings the next call forward when there is something to ask, unless the platform needs a rest. */
export function hurry({ parcel, now }: Turn): void {
  const resting = parcel.callInFlight !== null || parcel.failures > 0;
  if (isClosed(parcel) || resting || (parcel.cancelFor.length === 0 && !parcel.doubt)) return;
  parcel.dueAt = Math.min(parcel.dueAt ?? now, now);
}

function refuse(turn: Turn, reason: string): void {
  turn.closeAsCancelled('platformRefused', reason);
  applyEarlyCallbacks(turn);
}

function learn(turn: Turn, order: PlatformOrder): void {
  const { parcel } = turn;
  parcel.orderId = order.orderId;
  if (parcel.state === 'creating') {
    turn.enter('ordered');
    turn.tell(parcel.parts, (ref) => ({ kind: 'Ordered', ...ref, orderId: order.orderId }));
  }
  applyEarlyCallbacks(turn);
  if (isClosed(parcel)) return;
  turn.addShipments(order.shipments, null);
  // Shipped beats cancelled: once anything has left, the rest is missing rather than free.
  if (order.status === 'cancelled' && parcel.shipments.length === 0) {
    turn.closeAsCancelled(parcel.cancelFor.length > 0 ? 'requested' : 'platformCancelled', null);
  } else if (order.status !== 'open' || turn.unshipped().length === 0) {
    turn.closeAsShipped();
  }
}

function backOff({ parcel, now }: Turn, cause: string, retryAfterMs: number | null = null): void {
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
