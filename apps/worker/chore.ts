// Background work that one worker does for all.
import type { Logger } from 'pino';
import { within } from '../../src/deadline.js';
import { sleep, systemClock } from '../../src/engine/clock.js';
import { messageOf } from '../../src/errors.js';

const LOOK_MS = 500;
/** A former owner has stopped by the time that the next one looks. */
const WATCH_MS = 200;
const RETRY_MS = 2_000;
const GOODBYE_MS = 1_000;

export interface Chore {
  /** What it does, for the log: "Cannot …". */
  name: string;
  /** The owner of this key's partition of requests does it. */
  key: string;
  /** Yields how long to rest. The signal ends it when its partition goes, and it starts afresh after that or a failure. */
  run(signal: AbortSignal): AsyncIterable<number>;
}

/** Returns what stops it. */
export function startChore(chore: Chore, owns: (key: string) => boolean, logger: Logger): () => Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;

  async function runWhileOurs(onProgress: () => void): Promise<void> {
    const term = new AbortController();
    const end = () => term.abort();
    const watching = setInterval(() => owns(chore.key) || end(), WATCH_MS);
    signal.addEventListener('abort', end);
    try {
      for await (const restMs of chore.run(term.signal)) {
        onProgress();
        await sleep(systemClock, restMs, term.signal);
        if (term.signal.aborted) break;
      }
    } catch (error) {
      if (!term.signal.aborted) throw error;
    } finally {
      clearInterval(watching);
      signal.removeEventListener('abort', end);
    }
  }

  async function keepRunning(): Promise<void> {
    let lastCause: string | null = null;
    while (!signal.aborted) {
      try {
        if (owns(chore.key)) await runWhileOurs(() => (lastCause = null));
      } catch (error) {
        const cause = messageOf(error);
        if (cause !== lastCause) logger.warn({ cause }, `Cannot ${chore.name}; trying again`);
        lastCause = cause;
      }
      await sleep(systemClock, lastCause ? RETRY_MS : LOOK_MS, signal);
    }
  }

  const running = keepRunning();
  return () => (stopping.abort(), within(GOODBYE_MS, () => running).catch(() => {}));
}
