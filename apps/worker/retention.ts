import { erasuresDue } from '../../processors/requests/index.js';
import type { Deployment } from '../../src/deployment.js';
import { toCommandRecord } from '../../src/input/command.js';
import { untilHandled } from '../operations/queries/awaiting.js';
import type { Chore } from './chore.js';

const SWEEP_MS = 60_000;

/** Sends an erase for each request that is past OUTBOUND_ERASE_AFTER, as an operator would. */
export function retentionChores({ config: { eraseAfterMs }, db, gateway }: Deployment): Chore[] {
  if (eraseAfterMs === null) return [];
  const run = async function* (signal: AbortSignal) {
    for (;;) {
      for await (const commands of erasuresDue(db, Date.now() - eraseAfterMs)) {
        signal.throwIfAborted();
        await untilHandled(db, await gateway.send('commands', commands.map(toCommandRecord)), signal);
      }
      yield Math.min(eraseAfterMs, SWEEP_MS);
    }
  };
  return [{ name: 'erase old addresses', key: 'retention', run }];
}
