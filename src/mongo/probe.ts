import type { Logger } from 'pino';
import { within } from '../deadline.js';
import { OVERDUE_MS, problemWith } from '../engine/calls.js';
import { sleep, systemClock } from '../engine/clock.js';
import type { Clock } from '../engine/ports.js';
import { messageOf } from '../errors.js';
import type { Fitness } from '../kafka/assignment.js';
import type { Mongo } from './connect.js';
import { DURABLE } from './lease.js';

const PAUSE_MS = 2_000;
/** About as long as an election takes. */
const CUT_OFF_MS = 11_000;
const CLOCK_TOLERANCE_MS = 5_000;

/** Finds out whether a commit would succeed, which an idle processor cannot tell, and whether our clock is MongoDB's. */
export class CommitProbe {
  problem: string | null = null;
  private hasWrongClock = false;
  private committedAt = performance.now();
  /** What to add to `performance.now()` for the time on which both last agreed. */
  private origin: number | null = null;
  private readonly stopping = new AbortController();

  private constructor(
    private readonly mongo: Mongo,
    private readonly logger: Logger,
  ) {}

  /** Resolves after the first try. */
  static async start(mongo: Mongo, logger: Logger): Promise<CommitProbe> {
    const probe = new CommitProbe(mongo, logger);
    await probe.write();
    void probe.keepWriting();
    return probe;
  }

  get fitness(): Fitness {
    if (this.hasWrongClock || this.origin === null) return 'unfit';
    return this.problem && performance.now() - this.committedAt > CUT_OFF_MS ? 'cut-off' : 'fit';
  }

  /** The system's clock, unless that has jumped. No hold then expires before the partitions are given up. */
  readonly clock: Clock = {
    ...systemClock,
    now: () => {
      const now = Date.now();
      const expected = this.origin === null ? now : Math.round(this.origin + performance.now());
      return Math.abs(now - expected) > 2 * CLOCK_TOLERANCE_MS ? expected : now;
    },
  };

  stop(): void {
    this.stopping.abort();
  }

  private async keepWriting(): Promise<void> {
    const { signal } = this.stopping;
    while (!(await sleep(systemClock, PAUSE_MS, signal).then(() => signal.aborted))) await this.write();
  }

  /** Only a real write needs a majority. */
  private async write(): Promise<void> {
    const { client, db } = this.mongo;
    const probes = db.collection<{ _id: string; at: Date }>('probes');
    const options = { upsert: true, returnDocument: 'after', writeConcern: DURABLE.writeConcern } as const;
    const sentAt = Date.now();
    try {
      const found = await within(OVERDUE_MS, () =>
        probes.findOneAndUpdate({ _id: 'commit' }, { $currentDate: { at: true } }, options),
      );
      const [at, now] = [found?.at.getTime() ?? sentAt, Date.now()];
      this.committedAt = performance.now();
      const offMs = Math.max(sentAt - at, at - now);
      const isWrong = offMs > CLOCK_TOLERANCE_MS;
      // The clock that jumped may be MongoDB's, and an answer that this process slept through says little of the time.
      if (!isWrong && Math.abs(now - sentAt) <= OVERDUE_MS) this.origin = at - this.committedAt;
      const way = `${Math.round(offMs / 1_000)} s ${at < sentAt ? 'ahead of' : 'behind'}`;
      this.problem = isWrong ? `This host's clock is ${way} MongoDB's, so it takes no partitions.` : null;
      if (isWrong && !this.hasWrongClock) this.logger.error(this.problem);
      this.hasWrongClock = isWrong;
    } catch (error) {
      this.problem = problemWith(
        'commit',
        `${messageOf(error)} (${client.options.srvHost ?? client.options.hosts.join()})`,
      );
    }
  }
}
