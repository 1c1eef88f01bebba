import { InvariantBroken } from '../collections.js';
import { ActionNeeded, messageOf } from '../errors.js';
import { outageDelay, sleep } from './clock.js';
import { RuleFailed } from './decide.js';
import { Feed } from './feed.js';
import type { Assignment, Membership } from './ports.js';
import type { Processor } from './processor.js';
import { StepSize } from './step-size.js';
import type { Surroundings } from './surroundings.js';
import { Task, type TaskContext } from './task.js';

/** A task that lasted this long was healthy, whatever ended it. */
const HEALTHY_TASK_MS = 5_000;
/** Rules are deterministic, so only the time or a changed state can get one past its fault. */
const STALL_MS = 5 * 60_000;
const FAULTS = [InvariantBroken, TypeError, RangeError];

export interface ProcessorHealth {
  /** `waiting` passes by itself when a server comes back. `stopped` does not. */
  status: 'joining' | 'running' | 'waiting' | 'stopped';
  partitions: number[];
  problem: string | null;
  /** The partitions that stand still because a rule throws, with the id of what it throws on. */
  stalled?: { partition: number; subject: string }[];
}

/** Runs one processor on whichever partitions its consumer group assigns to this worker. */
export class Runner<Message> {
  private readonly context: TaskContext<Message>;
  private readonly stopping = new AbortController();
  private readonly stalled = new Map<number, RuleFailed>();
  /** By partition, what a rule last threw on. */
  private readonly suspects = new Map<number, string>();
  private lastFailure: string | null = null;
  private task: Task<Message> | null = null;
  private state: ProcessorHealth = { status: 'joining', partitions: [], problem: null };

  constructor(processor: Processor<unknown, Message>, membership: Membership, surroundings: Surroundings) {
    const logger = surroundings.logger.child({ processor: processor.name });
    const feed = new Feed(processor, surroundings);
    this.context = { ...surroundings, logger, processor, membership, feed, stepSize: new StepSize() };
  }

  get health(): ProcessorHealth {
    const problem = this.task?.calls.problem;
    return problem ? { ...this.state, status: 'waiting', problem } : this.state;
  }

  /** Resolves after `stop`. Rejects with ActionNeeded when going on would lose or misplace records. */
  async run(): Promise<void> {
    const { membership, clock } = this.context;
    const { signal } = this.stopping;
    let failures = 0;
    // Asking the group again after each failure keeps a former owner from taking back what it has lost.
    for (let assignment; (assignment = await membership.confirm(signal));) {
      const startedAt = clock.now();
      try {
        await this.serve(assignment);
        this.state = { status: 'joining', partitions: [], problem: null };
      } catch (error) {
        const stopped = error instanceof ActionNeeded;
        this.state = { status: stopped ? 'stopped' : 'waiting', partitions: [], problem: messageOf(error) };
        if (stopped) throw error;
        if (error instanceof RuleFailed && this.stall(error)) continue;
        this.logFailure(error);
        failures = clock.now() - startedAt < HEALTHY_TASK_MS ? failures + 1 : 0;
        await sleep(clock, outageDelay(failures), signal);
      }
    }
    this.state = { status: 'stopped', partitions: [], problem: null };
  }

  stop(): void {
    this.stopping.abort();
  }

  /** A store's own code can be at fault too. As with a rule, only a repeat shows that. */
  private logFailure(error: unknown): void {
    const { logger } = this.context;
    const cause = messageOf(error);
    const isFault = cause === this.lastFailure && FAULTS.some((kind) => error instanceof kind);
    this.lastFailure = cause;
    if (isFault) return logger.error({ err: error }, 'A fault in the program failed a step; taking over again');
    logger.warn({ cause }, 'A step failed; taking over again');
    logger.debug(
      { stack: ((error instanceof RuleFailed ? error.cause : error) as Error).stack },
      'Where the step failed',
    );
  }

  /** A former owner can read state that its successor has changed, so a rule must fail in two tasks to be at fault. */
  private stall(failure: RuleFailed): boolean {
    const { processor, partition, subject, labels, cause } = failure;
    // A chained step fails for both of its tasks.
    if (processor !== this.context.processor.name) return false;
    const isRepeat = this.suspects.get(partition) === subject;
    this.suspects.set(partition, subject);
    if (!isRepeat) return false;
    this.stalled.set(partition, failure);
    this.context.logger.error(
      { partition, subject, ...labels, err: cause },
      'A rule failed; its partition stands still',
    );
    return true;
  }

  private async serve({ partitions, revoked }: Assignment): Promise<void> {
    const { processor, store, layout, clock, logger } = this.context;
    const { stalled } = this;
    for (const partition of stalled.keys()) if (!partitions.includes(partition)) stalled.delete(partition);
    const task = new Task(this.context, await store.takeOver(processor.name, partitions, layout.epoch), stalled);
    const signals = [revoked, this.stopping.signal];
    for (const signal of signals) signal.addEventListener('abort', task.leave);
    if (signals.some((signal) => signal.aborted)) task.leave();
    logger.info({ partitions }, 'Took over');
    this.task = task;
    const failures = [...stalled.values()];
    this.state = { status: 'running', partitions, problem: failures[0]?.message ?? null };
    if (failures.length > 0) this.state.stalled = failures.map(({ partition, subject }) => ({ partition, subject }));
    const tryAgain = () => {
      stalled.clear();
      task.leave();
    };
    const cancelRetry = failures.length > 0 ? clock.after(STALL_MS, tryAgain) : null;
    try {
      await task.run();
    } finally {
      this.task = null;
      cancelRetry?.();
      for (const signal of signals) signal.removeEventListener('abort', task.leave);
    }
  }
}
