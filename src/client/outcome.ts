// What the events of a request mean for one command, at every entrance. No I/O.
import { progressTo, type Goal } from '../contract/goals.js';
import { attemptOf, endsWaiting, goalOf, nameOf, type Command } from '../input/command.js';
import { OutboundError } from './error.js';
import { isAboutState, rankOf } from './events.js';
import type { OutboundEvent } from './types.js';

const REFUSALS = new Set(['command-refused', 'cancel-failed', 'amend-failed', 'pause-failed']);

/** What an event has in common with an entry of a request's timeline. */
export type Notice = Pick<OutboundEvent, 'type' | 'source' | 'command' | 'commandId' | 'reason' | 'detail'>;

export interface Verdict {
  /** `missed`: its attempt has ended short of the goal. `outlived`: the request is at a later one. */
  is: 'reached' | 'missed' | 'outlived' | 'refused';
  event: OutboundEvent;
}

/** The events that came after a command with an id was sent. Some may be old ones that are delivered again. */
export class Evidence {
  /** An event shows that a worker has handled the command. */
  isAnswered = false;
  /** The event that refused it, or that said it failed. */
  refusal: OutboundEvent | null = null;
  private readonly events = new Map<number, OutboundEvent>();
  /** The earliest state event or erasure that names the command, which only an accepted one gets. */
  private acceptance: OutboundEvent | null = null;

  constructor(private readonly command: Command) {}

  add(event: OutboundEvent): void {
    const { command } = this;
    if (event.source !== command.source) return;
    const rank = rankOf(event);
    if (!this.events.has(rank)) this.events.set(rank, event);
    if (this.isRefusedBy(event)) this.refusal ??= event;
    const isAnswer = event.inReplyTo === command.commandId || this.isNamedBy(event);
    const isAcceptance = isAnswer && (isAboutState(event) || event.type === 'erased');
    if (isAcceptance && !(this.acceptance && rankOf(this.acceptance) <= rank)) this.acceptance = event;
    // No event names a confirm that takes effect at once.
    const isConfirmed = command.kind === 'Confirm' && event.attempt === command.attempt;
    this.isAnswered ||= isAnswer || (isConfirmed && event.type === 'pending-merge');
  }

  /** Null while the events do not settle it. */
  verdict(until: Goal): Verdict | null {
    const { command, acceptance, refusal } = this;
    if (refusal) return { is: 'refused', event: refusal };

    // These ask for nothing but a state of one attempt, so it does not matter whose command brought that about.
    const needsNoProof = command.kind === 'Confirm' || (command.kind === 'Cancel' && !endsWaiting(command));
    const attempt = attemptOf(command) ?? acceptance?.attempt;
    if (attempt === undefined || !(acceptance ?? needsNoProof)) return null;
    const goal = goalOf(command, until);
    if (goal === 'applied') return acceptance && { is: 'reached', event: acceptance };

    for (const [rank, event] of [...this.events].sort(([one], [other]) => one - other)) {
      const tellsState = isAboutState(event) || this.isNamedBy(event);
      if (!tellsState || event.attempt < attempt || (acceptance && rank < rankOf(acceptance))) continue;
      const progress = progressTo(goal, event.state);
      // The repeat of an old cancel finds the request at work on a later attempt.
      const isOutlived = command.kind === 'Cancel' && acceptance && !progress && event.state !== 'cancelling';
      if (event.attempt > attempt || isOutlived) return { is: 'outlived', event };
      if (progress) return { is: progress, event };
    }
    return null;
  }

  isRefusedBy(notice: Notice): boolean {
    return REFUSALS.has(notice.type) && notice.source === this.command.source && this.isNamedBy(notice);
  }

  private isNamedBy({ command, commandId }: Notice): boolean {
    return commandId === this.command.commandId && (command === null || command === nameOf(this.command));
  }
}

/** How the client tells of a goal that was not reached. */
export function failureOf({ is, event }: Verdict): OutboundError {
  const { requestId, type, state, attempt, detail } = event;
  const request = JSON.stringify(requestId);
  if (is === 'outlived') return new OutboundError('stale-attempt', `${request} is at attempt ${attempt}.`, { event });
  const reason = is === 'missed' && state.endsWith('shipped') ? 'already-shipped' : (event.reason ?? type);
  return new OutboundError(reason, `${request}: ${type} (${reason}).${detail ? ` ${detail}` : ''}`, { event });
}
