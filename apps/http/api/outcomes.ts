// Follows commands for the callers that wait. Events say when to look, and the stored request gives the answer.
import { isRestingState, loadRequests, outcomeOf, type Request } from '../../../processors/requests/index.js';
import { batched } from '../../../src/batching.js';
import { isAboutState } from '../../../src/client/events.js';
import type { OutboundEvent } from '../../../src/client/types.js';
import type { Watch, Watcher } from '../../../src/client/watcher.js';
import { progressTo, type Goal } from '../../../src/contract/goals.js';
import type { Deployment } from '../../../src/deployment.js';
import { outageDelay, sleep, systemClock } from '../../../src/engine/clock.js';
import { goalOf, isChange, type Command } from '../../../src/input/command.js';
import { isOutage } from '../../../src/mongo/outage.js';

/** Notes the events after which a wait may be over. */
class Cues {
  isDue = false;
  readonly versions = new Set<number>();

  constructor(
    readonly command: Command,
    readonly until: Goal | null,
  ) {}

  add(event: OutboundEvent): void {
    this.versions.add(event.version);
    this.isDue ||= !isAboutState(event) || this.mayEndAt(event);
  }

  private mayEndAt({ state, attempt }: OutboundEvent): boolean {
    const { command, until } = this;
    // Only first attempts come in such numbers that a look is worth saving.
    if (attempt > 1 || isChange(command)) return true;
    return until ? progressTo(goalOf(command, until), state) !== null : isRestingState(state);
  }
}

export type Following = Watch<Cues>;

/** One reader of outbound.events, and one read of MongoDB for all whose events came together. */
export class Outcomes {
  private readonly load: (requestId: string) => Promise<Map<string, Request>>;

  constructor(
    { db }: Deployment,
    private readonly watcher: Watcher,
  ) {
    this.load = batched((requestIds) => loadRequests(db, requestIds));
  }

  /** Call it before the command is sent. */
  follow(command: Command, until: Goal | null): Promise<Following> {
    return this.watcher.watch([command.requestId], new Cues(command, until));
  }

  /** Resolves once the wait for the command is over. */
  async end(following: Following, signal: AbortSignal) {
    const { listener: cues, bell } = following;
    const { command, until } = cues;
    signal.addEventListener('abort', bell.ring);
    for (let looks = 0; ;) {
      while (!cues.isDue && !signal.aborted && !following.failure) await bell.wait();
      signal.throwIfAborted();
      if (following.failure) throw following.failure;
      cues.isDue = false;
      try {
        const request = (await this.load(command.requestId)).get(command.requestId);
        if (!request) continue;
        const { isHandled, isOver, isWaiting, refusal } = outcomeOf(request, command, until);
        // A stored refusal may be that of an earlier try without a command id. Ours is published, or published again.
        if (isHandled && isOver && (!refusal || cues.versions.has(refusal.version)))
          return { request, isWaiting, refusal };
        // No event says that matching has taken back the copies that a live request let go.
        if (request.awaitedSettlements === 0 || request.ending) continue;
      } catch (error) {
        if (!isOutage(error)) throw error;
      }
      await sleep(systemClock, outageDelay(looks++) / 5, signal);
      cues.isDue = true;
    }
  }

  forget(following: Following): void {
    this.watcher.forget(following);
  }
}
