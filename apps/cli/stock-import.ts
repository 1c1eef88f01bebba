import { randomBytes } from 'node:crypto';
import type { Db } from 'mongodb';
import { findCopies, findMovements, recordVersionOf } from '../../processors/matching/index.js';
import { groupBy } from '../../src/collections.js';
import type { StockEvent, StockOperation } from '../../src/contract/types.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { writeDryRun } from '../../src/files/dry-run.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type Copy, type StockFile } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { readWarehouses, type Warehouses } from '../../src/warehouses.js';
import { counted, say, sayJson, warn } from './output.js';
import { RowReport } from './row-report.js';
import { changesIn, describeChanges, isAsExported, isOutdated, type Change } from './stock-corrections.js';
import { refusingLookalikes } from './stock-lookalikes.js';
import { fileSettings, NO_WORKER_HINT, patiently, withDeployment } from './support.js';

export interface ImportOptions extends StockFileOptions {
  dryRun?: boolean;
  skipInvalid?: boolean;
  update?: boolean;
  overwrite?: boolean;
  allowSimilarSns?: boolean;
  timeout?: number;
  json?: boolean;
}

/** The JSON summary lists so many rows of each kind: bad, refused and differing. */
const LISTED_ROWS = 10_000;

export async function importStock(path: string, options: ImportOptions): Promise<void> {
  limitGarbage(20);
  const reading = { ...options, ...fileSettings(), onNotice: warn };

  if (options.dryRun && options.json) {
    const { errors } = await writeDryRun(path, reading, process.stdout);
    if (errors > 0 && !options.skipInvalid) process.exitCode = 1;
    return;
  }

  const file = await openStockFile(path, reading);
  if (options.dryRun) {
    const summary = await checkImport(file, options);
    return say(`The file has ${counted(summary.copies, 'copy', 'copies')}.${leftOut(summary)} Nothing was imported.`);
  }
  const summary = await withDeployment(async (deployment) => {
    const checked = options.allowSimilarSns ? file : await refusingLookalikes(deployment.db, file);
    return send(deployment, checked, await checkImport(checked, options), options);
  });
  if (summary.refused > 0) process.exitCode = 1;
  if (options.json) return sayJson(summary);
  await say(
    `Received ${counted(summary.applied, 'copy', 'copies')}; ${summary.unchanged} known already, ${summary.refused} refused.${leftOut(summary)}`,
  );
  for (const name of summary.addedWarehouses) await say(`Added the warehouse ${JSON.stringify(name)}.`);
  if (summary.differing === 0) return;
  const differing = counted(summary.differing, 'row differs', 'rows differ');
  await say(
    `${differing} from the records. ${options.update ? `Updated ${summary.updated}.` : '--update corrects the free copies.'}`,
  );
}

type Summary = Awaited<ReturnType<typeof checkImport>>;

const leftOut = ({ skipped, invalid }: Summary) =>
  (skipped > 0 ? ` Skipped ${counted(skipped, 'row')}.` : '') +
  (invalid > 0 ? ` Left out ${counted(invalid, 'bad row')}.` : '');

async function checkImport(file: StockFile, { skipInvalid, json }: ImportOptions) {
  const { copies, skipped, invalid, errors } = await checkRows(file);
  const counts = { copies, applied: 0, unchanged: 0, updated: 0, refused: 0, differing: 0, skipped, invalid };
  const summary = {
    ...counts,
    errors,
    refusals: [] as object[],
    differences: [] as object[],
    addedWarehouses: [] as string[],
  };
  if (invalid === 0 || skipInvalid) return summary;
  if (json) await sayJson(summary);
  throw new ActionNeeded(
    `Nothing was imported, because of ${counted(invalid, 'bad row')}. --skip-invalid imports the rest.`,
  );
}

async function send(deployment: Deployment, file: StockFile, summary: Summary, options: ImportOptions) {
  const { db, gateway } = deployment;
  const known = await readWarehouses(deployment);
  const remarks = new RowReport();
  const { applyStock } = await import('../../src/kafka/apply-stock.js');
  const onRefusal = (row: number, { sn, isbn, reason, detail }: Refusal) => {
    remarks.add(row, `${sn} refused (${reason}): ${detail}`, String(reason));
    if (summary.refused++ < LISTED_ROWS) summary.refusals.push({ row, sn, isbn, reason, message: detail });
  };
  const operations = operationsFor(db, known, file, options, onRefusal, (difference) => {
    const { row, sn, changes, outdated } = difference;
    const remark =
      describeChanges(sn, changes) + (outdated ? '. The record may be newer than the row, and stays.' : '');
    remarks.add(row, remark, [outdated, ...changes.map(({ field }) => field)].join());
    if (summary.differing++ < LISTED_ROWS) summary.differences.push(difference);
  });
  await patiently(options.timeout, (progress, signal) => {
    const done = () => summary.applied + summary.unchanged + summary.updated + summary.refused;
    const report = () => progress.update(`${done()} of ${summary.copies} done`, NO_WORKER_HINT);
    const onAnswer = (event: StockEvent) => {
      if (event.outcome === 'refused') onRefusal(rowOf(event), event);
      else if (event.outcome === 'unchanged') summary.unchanged++;
      else summary[event.operation === 'correct' ? 'updated' : 'applied']++;
      if (event.reason === 'left-already') remarks.add(rowOf(event), `${event.sn}: ${event.detail}`, event.reason);
      report();
    };
    report();
    return applyStock(gateway, operations, onAnswer, signal);
  }).finally(() => remarks.print());
  const names = (await readWarehouses(deployment)).all.map(({ name }) => name);
  return { ...summary, addedWarehouses: names.filter((name) => !known.find(name)) };
}

/** The whole file is checked before any of it is sent. */
export function checkRows(file: StockFile, onCopy?: (copy: Copy) => void) {
  const report = new RowReport();
  return patiently(undefined, async (progress) => {
    const result = { copies: 0, skipped: 0, invalid: 0, errors: [] as { row: number; message: string }[] };
    for await (const rows of file.rows()) {
      for (const row of rows) {
        if ('copy' in row) {
          result.copies++;
          onCopy?.(row.copy);
        } else if ('skipped' in row) {
          result.skipped++;
          report.add(row.row, `skipped, since ${row.skipped}`);
        } else {
          report.add(row.row, row.message);
          if (result.invalid++ < LISTED_ROWS) result.errors.push(row);
        }
      }
      progress.update(`checked ${result.copies + result.skipped + result.invalid} rows`);
    }
    return result;
  }).finally(() => report.print());
}

const rowOf = ({ operationId }: StockEvent) => Number(operationId?.split('/')[1]);

type Refusal = Pick<StockEvent, 'sn' | 'isbn' | 'reason' | 'detail'>;

const NO_FIELDS = { condition: null, grade: null, warehouse: null, supplier: null, receivedAt: null };
const OUTDATED = {
  reason: 'outdated',
  detail: 'The row would undo a change of the copy. Edit a new export, or give --overwrite.',
};

/** A receive for each row. With `update`, a row that differs from its known copy is a correction instead. */
async function* operationsFor(
  db: Db,
  { spell }: Warehouses,
  file: StockFile,
  { update, overwrite }: ImportOptions,
  onRefusal: (row: number, refusal: Refusal) => void,
  onDifference: (difference: { row: number; sn: string; changes: Change[]; outdated: boolean }) => void,
): AsyncGenerator<StockOperation[]> {
  const importId = `import-${randomBytes(6).toString('hex')}`;
  const common = {
    kind: 'StockOperation',
    requestId: null,
    reason: null,
    recordVersion: null,
    ifStatus: null,
  } as const;
  for await (const batch of file.rows()) {
    const rows = batch.filter((row) => 'copy' in row);
    for (const { copy } of rows) copy.warehouse &&= spell(copy.warehouse);
    const known = await findCopies(
      db,
      rows.map(({ copy }) => copy.sn),
    );
    const unversioned = rows.flatMap(({ copy, recordVersion }) =>
      known.has(copy.sn) && !recordVersion ? copy.sn : [],
    );
    const movements = groupBy(await findMovements(db, unversioned), ({ sn }) => sn);
    yield rows.flatMap((stated): StockOperation | [] => {
      const { row, copy } = stated;
      const receive = { ...common, ...copy, operation: 'receive', operationId: `${importId}/${row}` };
      const record = known.get(copy.sn);
      const changes = record?.isbn === copy.isbn ? changesIn(stated, record) : [];
      if (!record || changes.length === 0) return receive;
      const outdated = !overwrite && isOutdated(stated, record, movements.get(copy.sn) ?? []);
      onDifference({ row, sn: copy.sn, changes, outdated });
      if (!update || (outdated && isAsExported(stated))) return receive;
      if (outdated) {
        onRefusal(row, { ...copy, ...OUTDATED });
        return [];
      }
      const corrected = Object.fromEntries(changes.map(({ field }) => [field, copy[field]]));
      // Matching refuses it if the copy changes after it was read here.
      return { ...receive, ...NO_FIELDS, ...corrected, operation: 'correct', recordVersion: recordVersionOf(record) };
    });
  }
}
