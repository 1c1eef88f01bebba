import type { Logger } from 'pino';
import { erasuresDue } from '../../processors/requests/index.js';
import type { Deployment } from '../../src/deployment.js';
import { sleep, systemClock } from '../../src/engine/clock.js';
import { messageOf } from '../../src/errors.js';
import { toCommandRecord } from '../../src/input/command.js';
import { untilHandled } from '../operations/queries/awaiting.js';

const SWEEP_MS = 60_000;

/** Sends an erase for each request that is past OUTBOUND_ERASE_AFTER, as an operator would. Returns what stops it. */
export function enforceRetention({ config, db, gateway }: Deployment, isOurTurn: () => boolean, logger: Logger) {
  const stopping = new AbortController();
  const { signal } = stopping;

  async function sweep(keptMs: number): Promise<void> {
    for await (const commands of erasuresDue(db, Date.now() - keptMs)) {
      signal.throwIfAborted();
      await untilHandled(db, await gateway.send('commands', commands.map(toCommandRecord)), signal);
    }
  }

  async function keepSweeping(keptMs: number): Promise<void> {
    while (!signal.aborted) {
      try {
        if (isOurTurn()) await sweep(keptMs);
      } catch (error) {
        if (!signal.aborted) logger.warn({ cause: messageOf(error) }, 'Cannot erase old addresses; trying again');
      }
      await sleep(systemClock, Math.min(keptMs, SWEEP_MS), signal);
    }
  }

  if (config.eraseAfterMs !== null) void keepSweeping(config.eraseAfterMs);
  return () => Promise.resolve(stopping.abort());
}
