// What the events of a request mean for one command. No I/O.
import { progressTo, type Goal } from '../contract/goals.js';
import { attemptOf, endsWaiting, goalOf, nameOf, type Command } from '../input/command.js';
import { OutboundError } from './error.js';
import { isAboutState, rankOf } from './events.js';
import type { OutboundEvent } from './types.js';

const REFUSALS = new Set(['command-refused', 'cancel-failed', 'amend-failed', 'pause-failed']);

/** The events that came after a command was sent. Some may be old ones that are delivered again. */
export class Evidence {
  private readonly events = new Map<number, OutboundEvent>();
  /** The earliest state event or erasure that names the command, which only an accepted one gets. */
  private acceptance: OutboundEvent | null = null;

  constructor(private readonly command: Command) {}

  add(event: OutboundEvent): void {
    const { source, commandId } = this.command;
    if (event.source !== source) return;
    const rank = rankOf(event);
    if (!this.events.has(rank)) this.events.set(rank, event);
    const isAcceptance =
      (isAboutState(event) || event.type === 'erased') && (event.inReplyTo === commandId || this.isNamedBy(event));
    if (isAcceptance && !(this.acceptance && rankOf(this.acceptance) <= rank)) this.acceptance = event;
  }

  /** Null while the events do not settle it. */
  verdict(until: Goal): OutboundEvent | OutboundError | null {
    const { command, acceptance } = this;
    const events = [...this.events.values()].sort((one, other) => rankOf(one) - rankOf(other));
    const refusal = events.find((event) => REFUSALS.has(event.type) && this.isNamedBy(event));
    if (refusal) return failure(refusal);

    // These ask for nothing but a state of one attempt, so it does not matter whose command brought that about.
    const needsNoProof = command.kind === 'Confirm' || (command.kind === 'Cancel' && !endsWaiting(command));
    const attempt = attemptOf(command) ?? acceptance?.attempt;
    if (attempt === undefined || !(acceptance ?? needsNoProof)) return null;
    const goal = goalOf(command, until);
    if (goal === 'applied') return acceptance;

    for (const event of events) {
      if (!isAboutState(event) || event.attempt < attempt || (acceptance && rankOf(event) < rankOf(acceptance)))
        continue;
      const progress = progressTo(goal, event.state);
      // The repeat of an old cancel finds the request at work on a later attempt.
      const isOutlived = command.kind === 'Cancel' && acceptance && !progress && event.state !== 'cancelling';
      if (event.attempt > attempt || isOutlived) {
        const message = `${JSON.stringify(event.requestId)} is at attempt ${event.attempt}.`;
        return new OutboundError('stale-attempt', message, { event });
      }
      if (progress === 'reached') return event;
      if (progress === 'missed') return failure(event, event.state.endsWith('shipped') ? 'already-shipped' : undefined);
    }
    return null;
  }

  private isNamedBy({ command, commandId }: OutboundEvent): boolean {
    return commandId === this.command.commandId && (command === null || command === nameOf(this.command));
  }
}

function failure(event: OutboundEvent, reason = event.reason ?? event.type): OutboundError {
  const { requestId, type, detail } = event;
  const message = `${JSON.stringify(requestId)}: ${type} (${reason}).${detail ? ` ${detail}` : ''}`;
  return new OutboundError(reason, message, { event });
}
