import { randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type Copy } from '../../src/files/stock-file.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { iso } from '../../src/time.js';
import { compareScan, type Difference } from '../operations/stock-count.js';
import { counted, say, sayJson, warn } from './output.js';
import { checkRows } from './stock-import.js';
import { answersFor } from './stock-operations.js';
import { fileSettings, withDeployment } from './support.js';

export interface CountOptions extends StockFileOptions {
  warehouse: string;
  since?: number;
  apply?: boolean;
  timeout?: number;
  json?: boolean;
}

/** With --apply, what became of its operation. */
type Reported = Difference & { outcome?: string; reason?: string | null };

const KINDS = ['missing', 'unexpected', 'elsewhere'] as const;

export async function countStock(path: string, options: CountOptions): Promise<void> {
  const { warehouse, apply, json } = options;
  const scan = await readScan(path, options);
  const since = options.since ?? Math.floor((await stat(path)).mtimeMs);
  const { differences, ...counts } = await withDeployment(async (deployment) => {
    const count = await compareScan(deployment.db, warehouse, scan, since);
    if (!apply) return count;
    // A misspelt name would move every scanned copy, and the wrong file would write off a whole warehouse.
    if (count.matching === 0 && count.differences.some(({ status }) => status === 'available')) {
      throw new ActionNeeded(
        `No scanned copy is on record in ${warehouse}, so nothing was changed. Check the file and --warehouse.`,
      );
    }
    return { ...count, differences: await settle(deployment, count.differences, scan, options) };
  });

  const reported: Reported[] = differences;
  if (reported.some((difference) => !isSettled(difference))) process.exitCode = 1;
  const lists = KINDS.map((kind) => [kind, reported.filter((difference) => difference.kind === kind)] as const);
  if (json)
    return sayJson({ warehouse, since: iso(since), scanned: scan.size, ...counts, ...Object.fromEntries(lists) });

  for (const difference of lists.flatMap(([, list]) => list)) await say(describe(difference));
  const found = lists.map(([kind, list]) => `${list.length} ${kind}`).join(', ');
  await say(
    `Scanned ${counted(scan.size, 'copy', 'copies')} in ${warehouse}: ${counts.matching} as recorded, ${found}.`,
  );
  if (counts.reserved + counts.meanwhile > 0)
    await say(`Allowed for ${counts.reserved} reserved, and ${counts.meanwhile} that changed since ${iso(since)}.`);
  if (!apply && reported.some(({ operation }) => operation)) await say('Nothing was changed. --apply does that.');
}

/** A copy that a request took just before its operation came is allowed for, like any that is reserved. */
const isSettled = ({ kind, outcome, reason }: Reported) =>
  outcome !== undefined && (outcome !== 'refused' || (kind === 'missing' && reason === 'held'));

async function readScan(path: string, options: CountOptions): Promise<Map<string, Copy>> {
  const file = await openStockFile(path, { ...options, ...fileSettings(), scan: true, onNotice: warn });
  const scan = new Map<string, Copy>();
  const { invalid } = await checkRows(file, (copy) => scan.set(copy.sn, copy));
  // The copy of a row that was left out would count as missing.
  if (invalid > 0) throw new ActionNeeded(`Nothing was compared, because of ${counted(invalid, 'bad row')}.`);
  return scan;
}

async function settle(
  { config, gateway }: Deployment,
  differences: Difference[],
  scan: Map<string, Copy>,
  { warehouse, timeout }: CountOptions,
): Promise<Reported[]> {
  const operationId = `count-${randomUUID()}`;
  const operations = differences.flatMap(({ kind, sn, isbn, operation }) => {
    if (operation === null) return [];
    const fields = { ...(operation === 'receive' && scan.get(sn)), ...(kind !== 'missing' && { warehouse }) };
    return parseStockOperation({ ...fields, operation, operationId, sn, isbn, reason: `count: ${kind}` }, config);
  });
  const answers = new Map((await answersFor(gateway, operations, timeout)).map((event) => [event.sn, event]));
  return differences.map((difference) => {
    const answer = answers.get(difference.sn);
    return answer ? { ...difference, outcome: answer.outcome, reason: answer.reason } : difference;
  });
}

function describe({ kind, sn, isbn, status, warehouse, operation, outcome, reason }: Reported): string {
  const record = status === 'unknown' ? 'not on record' : `on record as ${status} in ${warehouse}`;
  const done = outcome ? `${operation} ${outcome}${reason ? ` (${reason})` : ''}` : `--apply would ${operation} it`;
  return `${kind.padEnd(12)}${sn}  ${isbn ?? 'no ISBN'}  ${record}: ${operation ? done : 'left to you'}`;
}
