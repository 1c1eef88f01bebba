// The wait of a caller that is answered with the request. The command's events decide, as they do for the client.
// The view adds only what no event tells: that the request is at rest, and that matching has caught up with it.
import { isRestingState, type RequestView } from '../../../processors/requests/index.js';
import { isAboutState } from '../../../src/client/events.js';
import { Evidence, type Notice } from '../../../src/client/outcome.js';
import type { OutboundEvent } from '../../../src/client/types.js';
import type { Goal } from '../../../src/contract/goals.js';
import { isChange, type Command } from '../../../src/input/command.js';

export class CommandWait {
  readonly evidence: Evidence;
  /** The highest version that an event has shown. */
  heard = 0;
  private mayRest = false;

  /** Without a goal, it lasts until the request is at rest, or until a change is applied. */
  constructor(
    readonly command: Command,
    private readonly until: Goal | null,
  ) {
    this.evidence = new Evidence(command);
  }

  add(event: OutboundEvent): void {
    // The view has the copies, and a file's commands all wait at once.
    this.evidence.add(isAboutState(event) ? { ...event, lines: [], packages: [] } : event);
    this.heard = Math.max(this.heard, event.version);
    this.mayRest = !isAboutState(event) || isRestingState(event.state);
  }

  /** Whether the view is worth reading. */
  get mayBeOver(): boolean {
    return (this.until === null && this.mayRest) || this.evidence.refusal !== null || this.verdict() !== null;
  }

  /** The view must have been read after the command was handled. */
  isOverAt(view: RequestView): boolean {
    if (this.refusalAt(view) || (this.until === null && view.atRest)) return true;
    const verdict = this.verdict();
    if (!verdict || view.version < verdict.event.version || this.isDeferredAt(view)) return false;
    return verdict.is === 'outlived' || view.attempt > verdict.event.attempt || !isSettling(view);
  }

  /** A view can be ahead of the events. */
  refusalAt({ timeline }: RequestView): Notice | null {
    const { evidence } = this;
    // These may have gone to another command under the same id.
    const isAnothers = ({ reason }: Notice) =>
      reason === 'invalid-command' || (reason === 'command-id-reused' && evidence.isAnswered);
    return evidence.refusal ?? timeline.findLast((it) => evidence.isRefusedBy(it) && !isAnothers(it)) ?? null;
  }

  isDeferredAt({ waitingCommands }: RequestView): boolean {
    return waitingCommands.some(({ commandId }) => commandId === this.command.commandId);
  }

  private verdict() {
    const goal = this.until ?? (isChange(this.command) ? 'applied' : null);
    return goal && this.evidence.verdict(goal);
  }
}

/** Matching has yet to answer, so a look at the copies would not agree with the view. */
export function isSettling({ state, atRest, compensations }: RequestView): boolean {
  if (isRestingState(state)) return !atRest;
  return (
    state === 'matching' || compensations.some(({ cause, outcome }) => cause === 'amended' && outcome === 'pending')
  );
}
