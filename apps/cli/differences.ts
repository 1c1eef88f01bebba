// Settles and prints the differences of a count or a sync.
import { randomUUID } from 'node:crypto';
import type { Deployment } from '../../src/deployment.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import type { Differences } from '../operations/plausible.js';
import type { Difference } from '../operations/stock-count.js';
import { NO_WORKER_HINT, patiently } from './support.js';

/** With --apply, what became of its operation. */
export type Reported = Omit<Difference, 'seen'> & { outcome?: string; reason?: string | null };

export const KINDS = ['missing', 'unexpected', 'elsewhere'] as const;

export const isSettled = ({ outcome }: Reported) => outcome !== undefined && outcome !== 'refused';

export const unsettled = ({ seen, ...difference }: Difference): Reported => difference;

/** `report` hears of each difference once, in batches. Sending waits for it. */
export async function settle(
  { config, gateway }: Deployment,
  by: 'count' | 'sync',
  differences: Differences,
  report: (some: Reported[]) => Promise<void> | void,
  timeout?: number,
): Promise<void> {
  const operationId = `${by}-${randomUUID()}`;
  const unanswered = new Map<string, Reported>();
  const done: Reported[] = [];
  async function* operations() {
    for await (const batch of differences) {
      const some = batch.flatMap((difference) => {
        const { kind, sn, isbn, operation, seen } = difference;
        if (operation === null) {
          done.push(unsettled(difference));
          return [];
        }
        unanswered.set(sn, unsettled(difference));
        const place = operation === 'restore' || operation === 'move' ? { warehouse: seen?.warehouse } : {};
        const fields = operation === 'receive' ? seen : place;
        return parseStockOperation({ ...fields, operation, operationId, sn, isbn, reason: `${by}: ${kind}` }, config);
      });
      if (some.length > 0) yield some;
      await report(done.splice(0));
    }
  }
  let answered = 0;
  await patiently(timeout, (progress, signal) => {
    const tell = () => progress.update(`${answered} answered`, NO_WORKER_HINT);
    tell();
    return applyStock(
      gateway,
      operations(),
      ({ sn, outcome, reason }) => {
        done.push({ ...unanswered.get(sn)!, outcome, reason });
        unanswered.delete(sn);
        answered++;
        tell();
      },
      signal,
    );
  });
  await report(done);
}

export function describe({ kind, sn, isbn, status, warehouse, holder, operation, outcome, reason }: Reported): string {
  const record =
    status === 'unknown' ? 'not on record' : `on record as ${status} in ${warehouse}${holder ? ` for ${holder}` : ''}`;
  const done = outcome ? `${operation} ${outcome}${reason ? ` (${reason})` : ''}` : `--apply would ${operation} it`;
  return `${kind.padEnd(11)} ${sn}  ${isbn ?? 'no ISBN'}  ${record}: ${operation ? done : 'left to you'}`;
}
