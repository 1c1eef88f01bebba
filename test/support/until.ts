import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `check` returns something truthy, and returns that. A check that throws is tried again. */
export async function until<T>(
  description: string,
  check: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<Truthy<T>> {
  const deadline = new AbortController();
  // A timer of its own also ends the wait for a check that never returns.
  const timer = setTimeout(() => deadline.abort(), timeoutMs);
  const expired = new Promise<null>((resolve) => deadline.signal.addEventListener('abort', () => resolve(null)));
  let lastError: unknown = null;
  try {
    while (!deadline.signal.aborted) {
      try {
        const value = await Promise.race([check(), expired]);
        if (value) return value as Truthy<T>;
        if (!deadline.signal.aborted) lastError = null;
      } catch (error) {
        lastError = error;
      }
      await sleep(25);
    }
  } finally {
    clearTimeout(timer);
  }
  const reason = lastError === null ? '' : ` (the last check threw ${String(lastError)})`;
  throw new Error(`Gave up after ${timeoutMs} ms waiting until ${description}${reason}`);
}
