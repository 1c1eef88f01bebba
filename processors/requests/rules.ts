import type { MessageFor } from '../../src/contract/topics.js';
import type { Layout } from '../../src/runtime/ports.js';
import type { Due, Outgoing } from '../../src/runtime/processor.js';
import { expiryOf, onCommand, settleIntents } from './commands.js';
import { isCurrentPart, onPartMessage, release, type PartMessage } from './fulfilment.js';
import { advance } from './progress.js';
import { unknownRequest, type Request } from './request.js';
import { beginEnding, onAllocated, onDeadline, onMatched } from './reservation.js';
import { Turn, type Policy } from './turn.js';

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
  const turn = new Turn(start, now, policy, layout);
  const { request } = turn;

  apply(turn, message);
  advance(turn);
  settleIntents(turn);

  const times = request.intents.map((intent) => expiryOf(request, intent) ?? Infinity);
  const dueAt = Math.min(request.deadline ?? Infinity, ...times);
  request.dueAt = dueAt === Infinity ? null : dueAt;
  const changed = (Object.keys(request) as (keyof Request)[]).some((field) => request[field] !== start[field]);
  return { request: changed ? request : before, out: turn.out };
}

function apply(turn: Turn, message: RequestMessage | Due): void {
  const { request } = turn;
  switch (message.kind) {
    case 'Reserve':
    case 'Confirm':
    case 'Cancel':
    case 'Reoutbound':
    case 'InvalidCommand':
      return onCommand(turn, message);
    case 'Due':
      // The timer was read before this step's messages were decided, and one of them may have moved it.
      return (request.deadline ?? Infinity) <= turn.now ? onDeadline(turn) : undefined;
    default:
      if (message.attempt !== request.attempt) return;
  }
  switch (message.kind) {
    case 'Matched':
      return onMatched(turn, message);
    case 'Allocated':
      return onAllocated(turn, message);
    case 'Settled':
      return onSettled(turn);
    default:
      return isCurrentPart(turn, message) ? onPartNews(turn, message) : undefined;
  }
}

function onSettled(turn: Turn): void {
  const { request } = turn;
  if (request.awaitedSettlements === 0 || --request.awaitedSettlements > 0) return;
  turn.finishCompensations('done', ({ action }) => action === 'release-copies' || action === 'quarantine-copies');
}

function onPartNews(turn: Turn, message: PartMessage): void {
  if (message.kind !== 'OrderCancelled' || message.cause === 'requested' || turn.request.ending) {
    return onPartMessage(turn, message);
  }
  // The platform dropped the order by itself. Packing it again would meet the same end, so the attempt is undone.
  const reason = message.cause === 'platformRefused' ? 'platform-refused' : 'platform-cancelled';
  release(turn, message.part, reason);
  beginEnding(turn, { state: 'cancelled', reason, detail: message.detail, cancel: null });
}
