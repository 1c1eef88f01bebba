// Background work that one worker does for all.
import type { Logger } from 'pino';
import { within } from '../../src/deadline.js';
import { sleep, systemClock } from '../../src/engine/clock.js';
import { messageOf } from '../../src/errors.js';

const LOOK_MS = 500;
const RETRY_MS = 2_000;
const GOODBYE_MS = 1_000;

export interface Chore {
  /** What it does, for the log: "Cannot …". */
  name: string;
  /** The owner of this key's partition of requests does it. */
  key: string;
  /** Yields how long to rest. It starts afresh after a failure, and when its partition has been away. */
  run(signal: AbortSignal): AsyncIterable<number>;
}

/** Returns what stops it. */
export function startChore(chore: Chore, owns: (key: string) => boolean, logger: Logger): () => Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const isOurs = () => !signal.aborted && owns(chore.key);

  async function keepRunning(): Promise<void> {
    for (let lastCause = null; !signal.aborted; await sleep(systemClock, lastCause ? RETRY_MS : LOOK_MS, signal)) {
      try {
        for await (const restMs of isOurs() ? chore.run(signal) : []) {
          lastCause = null;
          await sleep(systemClock, restMs, signal);
          if (!isOurs()) break;
        }
      } catch (error) {
        const cause = messageOf(error);
        if (!signal.aborted && cause !== lastCause) logger.warn({ cause }, `Cannot ${chore.name}; trying again`);
        lastCause = cause;
      }
    }
  }

  const running = keepRunning();
  return () => (stopping.abort(), within(GOODBYE_MS, () => running).catch(() => {}));
}
