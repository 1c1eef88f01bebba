import type { MessageFor } from '../../../src/contract/topics.js';
import { differs } from '../../../src/engine/decide.js';
import type { Context, Decision, Due } from '../../../src/engine/processor.js';
import { isCommand } from '../../../src/input/command.js';
import { hasEnded, hasParts, hasShipped, isTravelling, unknownRequest, wasUndone, type Request } from '../request.js';
import { advanceAcquisition, matchAgain, onMatched } from './acquisition.js';
import { advanceChange } from './changes.js';
import { expiryOf, onCommand, settleIntent } from './commands.js';
import { RequestContext, type Policy } from './context.js';
import { hasUnpacked } from './copies.js';
import { deadlineOf, whyExpired } from './deadlines.js';
import { advanceEnding, beginEnding } from './ending.js';
import { dropDigests, eraseRemarks } from './erasure.js';
import { onPartMessage, packIfDue } from './fulfilment.js';
import { onShippedLate, settleLate } from './late.js';
import { endLooking, moveIfDue } from './moves.js';
import { hasSent, stateOfParts } from './progress.js';
import { advanceReservation, onAllocated } from './reservation.js';
import { makeGood } from './setbacks.js';
import { onDoubted, onExchanged, onSettled, settleShipments } from './shipping.js';
import { onReview, type Review } from './waiting.js';
import { explained, isWaitingState } from './wants.js';

export type RequestMessage = MessageFor<'requests'> | Review;

/** The rules of a request, as a pure function. */
export function decide(
  before: Request | null,
  message: RequestMessage | Due,
  step: Context,
  policy: Policy,
): Decision<Request | null> {
  const { now, partition } = step;
  const start = before ?? unknownRequest(message.kind === 'Due' ? message.id : message.requestId, partition, now);
  const context = new RequestContext(start, step, policy);
  const { request } = context;

  apply(context, message);
  // Each of these may clear the way for another. Packing comes last, since a waiting command may stop it.
  do advance(context);
  while (settleLate(context) || settleIntent(context) || moveIfDue(context) || packIfDue(context));
  endLooking(context);
  context.finishAnnouncing();
  if (request.erasedAt !== null) dropDigests(request);

  request.dueAt = dueAtOf(request);
  return { state: differs(start, request) ? request : before, out: context.out, writes: context.writes };
}

export function dueAtOf(request: Request): number | null {
  const times = request.intents.map((intent) => expiryOf(request, intent) ?? Infinity);
  if (request.acquisition?.phase === 'waiting') times.push(request.acquisition.until);
  const dueAt = Math.min(deadlineOf(request) ?? Infinity, ...times);
  return dueAt === Infinity ? null : dueAt;
}

function apply(context: RequestContext, message: RequestMessage | Due): void {
  const { request } = context;
  if (isCommand(message) || message.kind === 'InvalidCommand') return onCommand(context, message);
  if (message.kind === 'Due') {
    // The timer was read before this step's messages were decided, and one of them may have moved it.
    if ((deadlineOf(request) ?? Infinity) > context.now) return;
    return expire(context);
  }
  // These are about the request, whichever attempt it is at.
  if (message.kind === 'Review') return onReview(context, message);
  if (message.kind === 'ShippedLate') return onShippedLate(context, message);
  if (message.kind === 'Doubted') return onDoubted(context, message);
  if (message.kind === 'Operated') {
    if (request.erasedAt !== null) eraseRemarks(context);
    return void (message.operation === 'restock' && context.tell('returned', { sns: [message.sn] }));
  }
  if (message.attempt !== request.attempt) return;
  switch (message.kind) {
    case 'Matched':
      return onMatched(context, message);
    case 'Allocated':
      return onAllocated(context, message);
    case 'Settled':
      return onSettled(context, message);
    case 'Exchanged':
      return onExchanged(context, message);
    default:
      return onPartMessage(context, message);
  }
}

/** A backorder that has begun to send its copies only stops waiting for the rest. */
function expire(context: RequestContext): void {
  const { request } = context;
  if (!hasSent(request) && !request.parts.some(isTravelling))
    return beginEnding(context, { state: 'expired', reason: whyExpired(request), detail: null, cancel: null });
  Object.assign(request, { givenUp: request.givenUp ?? 'backorder-deadline', deadline: null });
  matchAgain(context, request.lines);
}

/** Does what the attempt's state calls for, whichever message brought it there. */
function advance(context: RequestContext): void {
  const { request } = context;
  if (hasShipped(request.state) || wasUndone(request.state)) return;
  settleShipments(context);
  makeGood(context);
  if (request.acquisition) advanceAcquisition(context, request.acquisition);
  if (request.change) advanceChange(context, request.change);
  if (!request.change && !request.ending) advanceReservation(context);
  if (request.ending) return advanceEnding(context, request.ending);
  const isBetween = request.change ?? (isWaitingState(request) || request.late.length > 0);
  if (isBetween || !hasParts(request) || request.toMatch.length > 0 || hasUnpacked(request)) return;
  const next = stateOfParts(request);
  if (!next || next.state === request.state) return;
  if (hasEnded(next.state)) Object.assign(request, { paused: null, deadline: null, moves: [] });
  if (hasEnded(next.state) && next.state !== 'shipped')
    request.lines = request.lines.map((it) => explained(request, it));
  context.enter(next.state, next.fields);
}
