// What the events of a request mean for one command. No I/O.
import type { Command } from '../input/command.js';
import { OutboundError } from './error.js';
import { isAboutState, rankOf } from './events.js';
import type { Goal, OutboundEvent } from './types.js';

const FORWARD = ['backordered', 'reserved', 'pending-merge', 'packed', 'ordered', 'shipped', 'partially-shipped'];
const LAST_STATES = new Set(['shipped', 'partially-shipped', 'cancelled', 'expired', 'rejected']);

export const GOALS: readonly Goal[] = [
  'backordered',
  'reserved',
  'pending-merge',
  'packed',
  'ordered',
  'shipped',
  'cancelled',
];

/** `unproven`: the events would settle it, but they may be those of another command with the same request id. */
export type Verdict = OutboundEvent | OutboundError | 'unproven' | null;

/** The events that came after a command was sent, repeats included. */
export class Evidence {
  readonly attempt: number;
  private readonly events = new Map<number, OutboundEvent>();
  private sawStateTwice = false;

  constructor(readonly command: Command) {
    this.attempt = command.kind === 'Reserve' ? 1 : (command.attempt ?? 1) + Number(command.kind === 'Reoutbound');
  }

  get size(): number {
    return this.events.size;
  }

  add(event: OutboundEvent): void {
    if (event.source !== this.command.source) return;
    const rank = rankOf(event);
    if (this.events.has(rank)) this.sawStateTwice ||= isAboutState(event);
    else this.events.set(rank, event);
  }

  verdict(goal: Goal): Verdict {
    const { kind, commandId } = this.command;
    const events = [...this.events.values()].sort((one, other) => rankOf(one) - rankOf(other));
    const refusal = events.find((event) => this.refuses(event));
    if (refusal) return failure(refusal);

    // A cancel that failed before this one was taken up says nothing about this one.
    const ownAt = events.findIndex((event) => event.commandId === commandId);
    const settling = events.slice(Math.max(0, ownAt)).map((event) => this.meaningOf(event, goal));
    const verdict = settling.find((meaning) => meaning !== null) ?? null;
    // A reserve or a re-outbound has content, which may differ from that of the attempt under way. It is known to be
    // accepted when an event names it, or when the service answers it as a repeat, by publishing the state again.
    const isProven = kind === 'Confirm' || kind === 'Cancel' || ownAt >= 0 || this.sawStateTwice;
    return verdict && !isProven ? 'unproven' : verdict;
  }

  private refuses({ type, command, commandId }: OutboundEvent): boolean {
    const isOwn = commandId === this.command.commandId && command === this.command.kind.toLowerCase();
    return isOwn && (type === 'command-refused' || type === 'cancel-failed');
  }

  private meaningOf(event: OutboundEvent, goal: Goal): OutboundEvent | OutboundError | null {
    const { type, state, attempt, requestId } = event;
    // A cancel that joined a running one shares its fate.
    if (goal === 'cancelled' && type === 'cancel-failed' && attempt === this.attempt) return failure(event);
    if (!isAboutState(event) || attempt < this.attempt) return null;
    if (attempt > this.attempt) {
      return new OutboundError('stale-attempt', `${JSON.stringify(requestId)} is at attempt ${attempt}.`, { event });
    }
    if (goal === 'cancelled' ? state === goal : FORWARD.indexOf(state) >= FORWARD.indexOf(goal)) return event;
    if (!LAST_STATES.has(state)) return null;
    return failure(event, FORWARD.includes(state) ? 'already-shipped' : undefined);
  }
}

function failure(event: OutboundEvent, reason = event.reason ?? event.type): OutboundError {
  const { requestId, type, detail } = event;
  const message = `${JSON.stringify(requestId)}: ${type} (${reason}).${detail ? ` ${detail}` : ''}`;
  return new OutboundError(reason, message, { event });
}
