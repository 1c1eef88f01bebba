import type { MessageFor } from '../../../src/contract/topics.js';
import { differs } from '../../../src/engine/decide.js';
import type { Context, Decision, Due } from '../../../src/engine/processor.js';
import { isCommand } from '../../../src/input/command.js';
import { hasParts, hasShipped, unknownRequest, wasUndone, type Request } from '../request.js';
import { advanceChange } from './changes.js';
import { expiryOf, onCommand, settleIntent } from './commands.js';
import { RequestContext, type Policy } from './context.js';
import { hasUnpacked } from './copies.js';
import { advanceEnding } from './ending.js';
import { onPartMessage, packIfDue } from './fulfilment.js';
import { stateOfParts } from './progress.js';
import { askAgainIfDue, deadlineOf, onAllocated, onDeadline, onMatched } from './reservation.js';
import { onRestore, type RecoveryMessage } from './restoring.js';
import { onExchanged, onSettled, settleShipments } from './shipping.js';

export type RequestMessage = MessageFor<'requests'> | RecoveryMessage;

/** The rules of a request, as a pure function. */
export function decide(
  before: Request | null,
  message: RequestMessage | Due,
  { now, partition, layout }: Context,
  policy: Policy,
): Decision<Request | null> {
  const start = before ?? unknownRequest(message.kind === 'Due' ? message.id : message.requestId, partition, now);
  const context = new RequestContext(start, now, policy, layout);
  const { request } = context;

  apply(context, message);
  // Each of these may clear the way for another. Packing comes last, since a waiting command may stop it.
  do advance(context);
  while (!request.recovery && (settleIntent(context) || packIfDue(context)));
  context.finishAnnouncing();

  const times = request.intents.map((intent) => expiryOf(request, intent) ?? Infinity);
  const dueAt = Math.min(deadlineOf(request) ?? Infinity, ...times);
  request.dueAt = dueAt === Infinity ? null : dueAt;
  return { state: differs(start, request) ? request : before, out: context.out, writes: context.writes };
}

function apply(context: RequestContext, message: RequestMessage | Due): void {
  const { request } = context;
  if (isCommand(message) || message.kind === 'InvalidCommand') return onCommand(context, message);
  switch (message.kind) {
    case 'Restore':
      return onRestore(context, message);
    case 'Overruled':
      return void (request.recovery = 'overruled');
    case 'Recovered':
      return void (request.recovery = null);
    case 'Due':
      // The timer was read before this step's messages were decided, and one of them may have moved it.
      return (deadlineOf(request) ?? Infinity) <= context.now ? onDeadline(context) : undefined;
    default:
      if (message.attempt !== request.attempt) return;
  }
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

/** Does what the attempt's state calls for, whichever message brought it there. */
function advance(context: RequestContext): void {
  const { request } = context;
  if (hasShipped(request.state) || wasUndone(request.state)) return;
  settleShipments(context);
  if (request.change) advanceChange(context, request.change);
  if (!request.change && !request.ending && !request.recovery) askAgainIfDue(context);
  if (request.ending) return advanceEnding(context, request.ending);
  const isBetween = request.change ?? (request.state === 'matching' || request.state === 'backordered');
  if (isBetween || !hasParts(request) || request.toMatch.length > 0 || hasUnpacked(request)) return;
  const next = stateOfParts(request);
  if (next && next.state !== request.state) context.enter(next.state, next.fields);
}
