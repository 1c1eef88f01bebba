import { randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { FixedOffsetZone } from 'luxon';
import { parseDuration } from '../../src/config/settings.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { parseLocalDate } from '../../src/files/dates.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type Copy, type StockFile } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { iso } from '../../src/time.js';
import { readWarehouses } from '../../src/warehouses.js';
import { compareScan, refuseImplausible, type Difference } from '../operations/stock-count.js';
import { counted, say, sayJson, warn } from './output.js';
import { checkRows } from './stock-import.js';
import { refusingLookalikes } from './stock-lookalikes.js';
import { answersFor } from './stock-operations.js';
import { fileSettings, withDeployment } from './support.js';

export interface CountOptions extends StockFileOptions {
  warehouse: string;
  since?: string;
  apply?: boolean;
  confirm?: number;
  allowSimilarSns?: boolean;
  timeout?: number;
  json?: boolean;
}

/** With --apply, what became of its operation. */
type Reported = Difference & { outcome?: string; reason?: string | null };

const KINDS = ['missing', 'unexpected', 'elsewhere'] as const;
/** A scanner's clock may be a little behind. */
const CLOCK_SKEW_MS = 60_000;

export async function countStock(path: string, options: CountOptions): Promise<void> {
  const { apply, json } = options;
  limitGarbage(20);
  const startedAt = Date.now();
  const file = await openStockFile(path, { ...options, ...fileSettings(), scan: true, onNotice: warn });
  const since = await startOfScan(path, options, startedAt);
  const { differences, warehouse, ...counts } = await withDeployment(async (deployment) => {
    const { db } = deployment;
    const scan = await readScan(options.allowSimilarSns ? file : await refusingLookalikes(db, file));
    const warehouse = (await readWarehouses(deployment)).spell(options.warehouse);
    const count = { warehouse, scanned: scan.size, ...(await compareScan(db, warehouse, scan, since)) };
    if (!apply) return count;
    await refuseImplausible(db, warehouse, count, options.confirm);
    return { ...count, differences: await settle(deployment, count.differences, scan, options) };
  });

  const reported: Reported[] = differences;
  if (reported.some((difference) => !isSettled(difference))) process.exitCode = 1;
  const lists = KINDS.map((kind) => [kind, reported.filter((difference) => difference.kind === kind)] as const);
  if (json) return sayJson({ warehouse, since: iso(since), ...counts, ...Object.fromEntries(lists) });

  for (const difference of lists.flatMap(([, list]) => list)) await say(describe(difference));
  const found = lists.map(([kind, list]) => `${list.length} ${kind}`).join(', ');
  await say(
    `Scanned ${counted(counts.scanned, 'copy', 'copies')} in ${warehouse}: ${counts.matching} as recorded, ${found}.`,
  );
  if (counts.reserved + counts.meanwhile > 0)
    await say(`Allowed for ${counts.reserved} in orders, and ${counts.meanwhile} that changed since ${iso(since)}.`);
  if (!apply && reported.some(({ operation }) => operation))
    await say(
      `Nothing was changed. --apply does that${options.since ? '' : ', with --since for when the scan began'}.`,
    );
}

const isSettled = ({ outcome }: Reported) => outcome !== undefined && outcome !== 'refused';

/** The file's own time is the end of the scan. It will do for a look, but not for a write-off. */
async function startOfScan(path: string, { since, timezone, apply }: CountOptions, now: number): Promise<number> {
  const saved = Math.floor((await stat(path)).mtimeMs);
  if (since === undefined) return saved;
  const ago = parseDuration(since);
  const start = ago === null ? parseLocalDate(since, '--since', null, timezone) : now - ago;
  const isLocal =
    ago === null && !timezone && start !== parseLocalDate(since, '--since', null, FixedOffsetZone.instance(60));
  if (apply && isLocal)
    throw new ActionNeeded(
      '--since does not say its time zone. Add its offset, as in 08:00+01:00, or give --timezone.',
    );
  if (start <= saved + CLOCK_SKEW_MS) return start;
  throw new ActionNeeded(
    `--since is ${iso(start)}, but the file was saved before that, at ${iso(saved)}. Give the time at which the scan ` +
      'began. Without an offset or --timezone, it is in UTC.',
  );
}

async function readScan(file: StockFile): Promise<Map<string, Copy>> {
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

function describe({ kind, sn, isbn, status, warehouse, holder, operation, outcome, reason }: Reported): string {
  const record =
    status === 'unknown' ? 'not on record' : `on record as ${status} in ${warehouse}${holder ? ` for ${holder}` : ''}`;
  const done = outcome ? `${operation} ${outcome}${reason ? ` (${reason})` : ''}` : `--apply would ${operation} it`;
  return `${kind.padEnd(12)}${sn}  ${isbn ?? 'no ISBN'}  ${record}: ${operation ? done : 'left to you'}`;
}
