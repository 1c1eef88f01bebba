import type { MessageFor } from '../../../src/contract/topics.js';
import type { Layout } from '../../../src/engine/ports.js';
import type { Due, Outgoing } from '../../../src/engine/processor.js';
import { expiryOf, onCommand, settleIntents } from './commands.js';
import { isCurrentPart, onPartMessage, release, type PartMessage } from './fulfilment.js';
import { advance } from './progress.js';
import { unknownRequest, type Request } from '../request.js';
import { beginEnding, onAllocated, onDeadline, onMatched } from './reservation.js';
import { RequestContext, type Policy } from './context.js';

export type RequestMessage = MessageFor<'requests'>;

export interface Circumstances {
  now: number;
  partition: number;
  policy: Policy;
  layout: Layout;
}

export interface Decision {
  /** The very object that was passed in, when nothing changed. */
  request: Request | null;
  out: Outgoing[];
}

export function requestIdOf(message: RequestMessage | Due): string {
  return message.kind === 'Due' ? message.id : message.requestId;
}

/** The rules of a request, as a pure function. */
export function decide(before: Request | null, message: RequestMessage | Due, circumstances: Circumstances): Decision {
  const { now, partition, policy, layout } = circumstances;
  const start = before ?? unknownRequest(requestIdOf(message), partition, now);
  const context = new RequestContext(start, now, policy, layout);
  const { request } = context;

  apply(context, message);
  advance(context);
  settleIntents(context);

  const times = request.intents.map((intent) => expiryOf(request, intent) ?? Infinity);
  const dueAt = Math.min(request.deadline ?? Infinity, ...times);
  request.dueAt = dueAt === Infinity ? null : dueAt;
  const changed = (Object.keys(request) as (keyof Request)[]).some((field) => request[field] !== start[field]);
  return { request: changed ? request : before, out: context.out };
}

function apply(context: RequestContext, message: RequestMessage | Due): void {
  const { request } = context;
  switch (message.kind) {
    case 'Reserve':
    case 'Confirm':
    case 'Cancel':
    case 'Reoutbound':
    case 'InvalidCommand':
      return onCommand(context, message);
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
