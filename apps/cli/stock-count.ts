import { stat } from 'node:fs/promises';
import { FixedOffsetZone } from 'luxon';
import { chunked } from '../../src/collections.js';
import { parseDuration } from '../../src/config/settings.js';
import { ActionNeeded } from '../../src/errors.js';
import { parseLocalDate } from '../../src/files/dates.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type StockFile } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { iso } from '../../src/time.js';
import { readWarehouses } from '../../src/warehouses.js';
import { refuseImplausible } from '../operations/plausible.js';
import { compareStock, Count, type Difference, type Sighting, type Survey } from '../operations/stock-count.js';
import { describe, isSettled, KINDS, settle, unsettled, type Reported } from './differences.js';
import { counted, say, sayJson, warn } from './output.js';
import { checkRows } from './stock-import.js';
import { refusingLookalikes } from './stock-lookalikes.js';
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

const SNS_PER_LOOK_UP = 5_000;
/** A scanner's clock may be a little behind. */
const CLOCK_SKEW_MS = 60_000;

export async function countStock(path: string, options: CountOptions): Promise<void> {
  const { apply, json } = options;
  limitGarbage(20);
  const startedAt = Date.now();
  const file = await openStockFile(path, { ...options, ...fileSettings(), scan: true, onNotice: warn });
  const since = await startOfScan(path, options, startedAt);
  const reported: Reported[] = [];
  const { warehouse, ...counts } = await withDeployment(async (deployment) => {
    const { db } = deployment;
    const warehouse = (await readWarehouses(deployment)).spell(options.warehouse);
    const scan = await readScan(options.allowSimilarSns ? file : await refusingLookalikes(db, file), warehouse);
    const sightings = chunked(scan, SNS_PER_LOOK_UP);
    const survey: Survey = { source: 'scan', sightings, covers: (it) => it === warehouse, since, sns: new Set() };
    const count = new Count();
    const differences: Difference[][] = [];
    for await (const batch of compareStock(db, survey, count)) differences.push(batch);
    const report = (some: Reported[]) => some.forEach((it) => reported.push(it));
    if (apply) {
      await refuseImplausible(db, survey, count, differences, options.confirm);
      await settle(deployment, 'count', differences, report, options.timeout);
    } else report(differences.flat().map(unsettled));
    const { matching, reserved, meanwhile } = count;
    return { warehouse, scanned: survey.sns.size, matching, reserved, meanwhile };
  });

  reported.sort((one, other) => (one.sn < other.sn ? -1 : 1));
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

async function readScan(file: StockFile, warehouse: string): Promise<Sighting[]> {
  const scan: Sighting[] = [];
  const { invalid } = await checkRows(file, (copy) => scan.push({ ...copy, warehouse }));
  // The copy of a row that was left out would count as missing.
  if (invalid > 0) throw new ActionNeeded(`Nothing was compared, because of ${counted(invalid, 'bad row')}.`);
  return scan;
}
