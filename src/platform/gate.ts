// One backoff for all of a worker's calls. Failing orders look like a failing platform, so a probe tells them apart:
// a query for a package that cannot exist, which a platform that is up answers with not-found.
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Clock } from '../engine/ports.js';
import { messageOf } from '../errors.js';
import { unknown, type Operation } from './answers.js';
import type { Platform, PlatformAnswer } from './platform.js';
import { RefusalRun, TRY_ELSEWHERE } from './refusals.js';

export const PROBE_PACKAGE_ID = 'PKG-probe-0-0';
const FAILURES_IN_A_ROW = 3;
const PROBE_EVERY_MS = 1_000;
/** A shorter failure is not worth an operator's attention. */
const FAILED_PROBES_TO_TELL = 3;
/** Between the calls for orders that keep failing. With the probes, that makes fewer than five a second. */
const RATION_GAP_MS = 350;
/** For how long every create must fail. With few orders, the fault may be theirs. */
const FAILING_CREATES_MS = { many: 5_000, few: 60_000 };
const REMEMBERED_ORDERS = 100_000;

export interface Failing {
  since: number;
  cause: string;
}

export interface CallWatcher {
  onCall(call: Operation | 'probe', outcome: PlatformAnswer['outcome'], milliseconds: number): void;
  onFailing(failing: Failing | null): void;
  onFeedFailing(failing: Failing | null): void;
}

export interface GateOptions {
  concurrency: number;
  clock: Clock;
  logger: Logger;
  watcher?: CallWatcher;
}

/** From some failures in a row until any call is answered. */
interface Hold {
  failedProbes: number;
  /** One order goes with each probe, in case it is only queries that fail. */
  mayCall: boolean;
  /** The platform's Retry-After. */
  restUntil: number;
}

export class PlatformGate {
  private inFlight = 0;
  private streak: (Failing & { count: number }) | null = null;
  private hold: Hold | null = null;
  private trustedUntil = -Infinity;
  private wake: (() => void) | null = null;
  private cancelTick = () => {};

  /** The orders whose last calls failed while the platform was up. */
  private readonly strikes = new LRUCache<string, { count: number; cause: string }>({
    maxSize: REMEMBERED_ORDERS,
    sizeCalculation: () => 1,
  });
  private rationedUntil = -Infinity;
  private refusals: RefusalRun | null = null;
  /** The creates that have failed while the platform was up, since one was last answered. */
  private failedCreates: { since: number; orders: number } | null = null;
  /** It answers, and takes no order. */
  private refusing: Failing | null = null;

  constructor(
    private readonly platform: Platform,
    private readonly options: GateOptions,
  ) {}

  /** How many calls may start now. */
  get capacity(): number {
    const free = this.options.concurrency - this.inFlight;
    return this.hold ? Math.min(free, Number(this.hold.mayCall)) : free;
  }

  /** `wake` hears when the capacity has grown. Probes go out only until the returned function is called. */
  attach(wake: () => void): () => void {
    this.wake = wake;
    if (this.hold) this.tickLater(this.hold);
    if (this.refusing) this.options.watcher?.onFailing(this.refusing);
    return () => {
      if (this.wake !== wake) return;
      this.wake = null;
      this.cancelTick();
      this.options.watcher?.onFailing(null);
    };
  }

  /** `isOutage` says that a failure or a refusal is the platform's as a whole, and nothing against the order. */
  async call(
    call: Operation,
    packageId: string,
    ask: (platform: Platform) => Promise<PlatformAnswer>,
  ): Promise<{ answer: PlatformAnswer; isOutage: boolean }> {
    const { clock, logger } = this.options;
    const struck = this.strikes.get(packageId);
    const isRationed = struck !== undefined && struck.count >= FAILURES_IN_A_ROW;
    if (isRationed && !this.hold) {
      if (clock.now() < this.rationedUntil) return { answer: unknown(struck.cause), isOutage: false };
      // Until one of them succeeds, which suggests that the others will too.
      if (this.rationedUntil > -Infinity) this.rationedUntil = clock.now() + RATION_GAP_MS;
    }
    if (this.hold) this.hold.mayCall = false;
    const beganInOutage = this.isDown;
    this.inFlight++;
    const answer = await this.make(call, ask);
    this.inFlight--;

    const isOutage = beganInOutage || this.isDown;
    if (answer.outcome !== 'unknown') {
      this.strikes.delete(packageId);
      if (isRationed) this.rationedUntil = -Infinity;
    } else if (!isOutage) {
      const { cause } = answer;
      this.strikes.set(packageId, { count: (struck?.count ?? 0) + 1, cause });
      if (isRationed) this.rationedUntil = Math.max(this.rationedUntil, clock.now());
      if (call === 'create') this.noteFailedCreate(!struck, cause);
      if (!struck && !this.hold) logger.warn({ packageId, call, cause }, 'A platform call failed; trying again');
    }
    this.wake?.();
    if (answer.outcome === 'unknown' || call !== 'create') return { answer, isOutage };
    return { answer, isOutage: !this.believes(answer) };
  }

  /** Whether an order whose refusal was put down to the platform may be made anew. */
  mayRetry(): boolean {
    return this.refusals?.takeTurn(this.options.clock.now()) ?? true;
  }

  private believes(answer: PlatformAnswer): boolean {
    const { clock, logger, watcher } = this.options;
    this.failedCreates = null;
    if (answer.outcome === 'order') this.refusals = null;
    if (this.refusing && !this.refusals?.isLong) {
      logger.info('The platform takes orders again');
      watcher?.onFailing((this.refusing = null));
    }
    if (answer.outcome !== 'refused' || !TRY_ELSEWHERE.has(answer.reason)) return true;
    const run = (this.refusals ??= new RefusalRun(clock.now()));
    const isBelieved = run.add();
    if (run.isLong) this.takesNoOrder(run.since, `it refuses order after order as ${answer.reason}`);
    return isBelieved;
  }

  /** Orders that were failing before the last answer prove nothing. */
  private noteFailedCreate(isNew: boolean, cause: string): void {
    const now = this.options.clock.now();
    if (isNew) (this.failedCreates ??= { since: now, orders: 0 }).orders++;
    const { since = now, orders = 0 } = this.failedCreates ?? {};
    if (now - since >= FAILING_CREATES_MS[orders < FAILURES_IN_A_ROW ? 'few' : 'many'])
      this.takesNoOrder(since, `it answers queries and fails every create: ${cause}`);
  }

  private takesNoOrder(since: number, cause: string): void {
    if (this.refusing) return;
    this.refusing = { since, cause };
    this.options.logger.error({ cause }, 'The platform is failing; orders wait');
    if (this.wake) this.options.watcher?.onFailing(this.refusing);
  }

  private get isDown(): boolean {
    return (this.hold?.failedProbes ?? 0) > 0;
  }

  private async make(call: Operation | 'probe', ask: (platform: Platform) => Promise<PlatformAnswer>) {
    const { clock, watcher } = this.options;
    const beganAt = clock.now();
    const answer = await ask(this.platform).catch((error: unknown) => unknown(messageOf(error)));
    watcher?.onCall(call, answer.outcome, clock.now() - beganAt);
    if (answer.outcome !== 'unknown') this.release();
    else {
      const { since = beganAt, count = 0 } = this.streak ?? {};
      this.streak = { since, cause: answer.cause, count: count + 1 };
      if (call !== 'probe' && count + 1 >= FAILURES_IN_A_ROW && clock.now() >= this.trustedUntil) this.beginHold();
    }
    return answer;
  }

  private beginHold(): void {
    if (this.hold) return;
    this.hold = { failedProbes: 0, mayCall: false, restUntil: 0 };
    if (this.wake) void this.probe(this.hold);
    this.tickLater(this.hold);
  }

  /** A probe does not wait for the one before, which may hang for the whole timeout. */
  private tickLater(hold: Hold): void {
    const { clock } = this.options;
    this.cancelTick();
    if (!this.wake) return;
    this.cancelTick = clock.after(Math.max(PROBE_EVERY_MS, hold.restUntil - clock.now()), () => {
      if (clock.now() >= hold.restUntil) {
        hold.mayCall = true;
        void this.probe(hold);
        this.wake?.();
      }
      this.tickLater(hold);
    });
  }

  private async probe(hold: Hold): Promise<void> {
    const { clock, logger, watcher } = this.options;
    const answer = await this.make('probe', (platform) => platform.query(PROBE_PACKAGE_ID));
    if (answer.outcome !== 'unknown' || hold !== this.hold || !this.streak) return;
    hold.restUntil = clock.now() + (answer.retryAfterMs ?? 0);
    // A long Retry-After would put the next probes, and so the news, off for as long.
    const wasTold = hold.failedProbes >= FAILED_PROBES_TO_TELL;
    hold.failedProbes += Math.max(1, Math.floor((answer.retryAfterMs ?? 0) / PROBE_EVERY_MS));
    if (hold.failedProbes < FAILED_PROBES_TO_TELL) return;
    const { since, cause } = this.streak;
    if (!wasTold) logger.error({ since: new Date(since).toISOString(), cause }, 'The platform is failing; orders wait');
    if (this.wake) watcher?.onFailing({ since, cause });
  }

  private release(): void {
    const { hold, streak, options } = this;
    this.streak = null;
    if (!hold) return;
    const now = options.clock.now();
    this.hold = null;
    this.trustedUntil = now + PROBE_EVERY_MS;
    this.cancelTick();
    if (hold.failedProbes >= FAILED_PROBES_TO_TELL) {
      options.logger.info({ failedForMs: now - (streak?.since ?? now) }, 'The platform is back');
      options.watcher?.onFailing(this.refusing);
    }
    this.wake?.();
  }
}
