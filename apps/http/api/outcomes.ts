// Follows commands for the callers that wait.
import { loadRequests, viewOf, type Request, type RequestView } from '../../../processors/requests/index.js';
import { batched } from '../../../src/batching.js';
import type { Notice } from '../../../src/client/outcome.js';
import type { Watch, Watcher } from '../../../src/client/watcher.js';
import { required } from '../../../src/collections.js';
import type { Goal } from '../../../src/contract/goals.js';
import type { Deployment } from '../../../src/deployment.js';
import { outageDelay, sleep, systemClock } from '../../../src/engine/clock.js';
import type { Command } from '../../../src/input/command.js';
import { NotLogged, untilLogged } from '../../../src/mongo/logged.js';
import { isOutage } from '../../../src/mongo/outage.js';
import { CommandWait, isSettling } from '../../operations/queries/command-wait.js';

export type Following = Watch<CommandWait>;
/** Null for a command that is deferred, while its request is at rest. */
type Outcome = { refusal: Notice; copies: Pick<RequestView, 'lines' | 'cancelledSns'> } | { view: RequestView } | null;

/** One reader of outbound.events, and one read of MongoDB for all whose events came together. */
export class Outcomes {
  private readonly load: (requestId: string) => Promise<Map<string, Request>>;

  constructor(
    private readonly deployment: Deployment,
    private readonly watcher: Watcher,
  ) {
    this.load = batched((requestIds) => loadRequests(deployment.db, requestIds));
  }

  /** Call it before the command is sent. */
  follow(command: Command, until: Goal | null): Promise<Following> {
    return this.watcher.watch([command.requestId], new CommandWait(command, until));
  }

  /** Resolves once the wait for the command is over. */
  async end(following: Following, signal: AbortSignal): Promise<Outcome> {
    const { listener: wait, bell } = following;
    const { evidence } = wait;
    signal.addEventListener('abort', bell.ring);
    for (let looks = 0; ;) {
      signal.throwIfAborted();
      if (evidence.refusal) return { refusal: evidence.refusal, copies: evidence.refusal };
      if (following.failure) throw following.failure;
      // Taken before the look, so that it rings for an event that comes meanwhile.
      const news = bell.wait();
      if (!evidence.isAnswered || !wait.mayBeOver) {
        await news;
        continue;
      }
      const view = await this.look(wait);
      if (view && wait.isOverAt(view)) {
        const refusal = wait.refusalAt(view);
        return refusal ? { refusal, copies: view } : wait.isDeferredAt(view) ? null : { view };
      }
      // No event says that MongoDB is back, or that matching has taken back the copies that a request let go.
      await (!view || isSettling(view) ? sleep(systemClock, outageDelay(looks++) / 5, signal) : news);
    }
  }

  forget(following: Following): void {
    this.watcher.forget(following);
  }

  /** Null while MongoDB or Kafka is away. An event proves that its step is logged, which spares a query. */
  private async look(wait: CommandWait): Promise<RequestView | null> {
    const { requestId } = wait.command;
    try {
      const view = viewOf(required((await this.load(requestId)).get(requestId), 'request for a handled command'));
      await untilLogged(this.deployment.db, [requestId], () => wait.heard >= view.version);
      return view;
    } catch (error) {
      if (isOutage(error) || error instanceof NotLogged) return null;
      throw error;
    }
  }
}
