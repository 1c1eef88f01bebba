import type { MessageFor } from '../../../src/contract/topics.js';
import { differs } from '../../../src/engine/decide.js';
import type { Context, Decision, Due } from '../../../src/engine/processor.js';
import { isCommand } from '../../../src/input/command.js';
import { unknownRequest, type Request } from '../request.js';
import { expiryOf, onCommand, settleIntents } from './commands.js';
import { RequestContext, type Policy } from './context.js';
import { isCurrentPart, onPartMessage, release, type PartMessage } from './fulfilment.js';
import { advance } from './progress.js';
import { beginEnding, onAllocated, onDeadline, onMatched } from './reservation.js';
import { onRestore, type Restore } from './restoring.js';

export type RequestMessage = MessageFor<'requests'> | Restore;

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
  advance(context);
  settleIntents(context);

  const times = request.intents.map((intent) => expiryOf(request, intent) ?? Infinity);
  const dueAt = Math.min(request.deadline ?? Infinity, ...times);
  request.dueAt = dueAt === Infinity ? null : dueAt;
  return { state: differs(start, request) ? request : before, out: context.out };
}

function apply(context: RequestContext, message: RequestMessage | Due): void {
  const { request } = context;
  if (isCommand(message) || message.kind === 'InvalidCommand') return onCommand(context, message);
  switch (message.kind) {
    case 'Restore':
      return onRestore(context, message);
    case 'Due':
      // The timer was read before this step's messages were decided, and one of them may have moved it.
      return (request.deadline ?? Infinity) <= context.now ? onDeadline(context) : undefined;
    default:
      if (message.attempt !== request.attempt) return;
  }
  switch (message.kind) {
    case 'Matched':
      return onMatched(context, message);
    case 'Allocated':
      return onAllocated(context, message);
    case 'Settled':
      return onSettled(context);
    default:
      return isCurrentPart(context, message) ? onPartNews(context, message) : undefined;
  }
}

function onSettled(context: RequestContext): void {
  const { request } = context;
  if (request.awaitedSettlements === 0 || --request.awaitedSettlements > 0) return;
  context.finishCompensations('done', ({ action }) => action === 'release-copies' || action === 'quarantine-copies');
}

function onPartNews(context: RequestContext, message: PartMessage): void {
  if (message.kind !== 'OrderCancelled' || message.cause === 'requested' || context.request.ending) {
    return onPartMessage(context, message);
  }
  // The platform dropped the order by itself. Packing it again would meet the same end, so the attempt is undone.
  const reason = message.cause === 'platformRefused' ? 'platform-refused' : 'platform-cancelled';
  release(context, message.part, reason);
  beginEnding(context, { state: 'cancelled', reason, detail: message.detail, cancel: null });
}
