import type { Clock } from './ports.js';

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(milliseconds, call) {
    const timeout = setTimeout(call, Math.max(0, Math.min(milliseconds, LONGEST_TIMEOUT_MS)));
    return () => clearTimeout(timeout);
  },
};

/** Ends early, without an error, when the signal is aborted. */
export function sleep(clock: Clock, milliseconds: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = () => {
      cancel();
      signal.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(milliseconds, wake);
    signal.addEventListener('abort', wake);
  });
}

/** The wait after so many failures in a row, while a server is away. */
export function outageDelay(failures: number): number {
  return Math.min(50 * 2 ** failures, 1000);
}

/** Lets loops wait until something they depend on has changed. A waiter checks its condition again when it wakes. */
export class Bell {
  private waiters: (() => void)[] = [];

  wait(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  readonly ring = (): void => {
    if (this.waiters.length === 0) return;
    const woken = this.waiters;
    this.waiters = [];
    for (const wake of woken) wake();
  };
}
