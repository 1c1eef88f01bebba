import { randomBytes } from 'node:crypto';
import type { Db } from 'mongodb';
import { findCopies } from '../../processors/matching/index.js';
import type { StockEvent, StockOperation } from '../../src/contract/types.js';
import { ActionNeeded } from '../../src/errors.js';
import { writeDryRun } from '../../src/files/dry-run.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type Copy, type StockFile } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { counted, say, sayJson, warn } from './output.js';
import { RowReport } from './row-report.js';
import { changesIn, describeChanges, type Change } from './stock-corrections.js';
import { fileSettings, NO_WORKER_HINT, patiently, withDeployment } from './support.js';

export interface ImportOptions extends StockFileOptions {
  dryRun?: boolean;
  skipInvalid?: boolean;
  update?: boolean;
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
  const { copies, skipped, invalid, errors } = await checkRows(file);
  const counts = { copies, applied: 0, unchanged: 0, updated: 0, refused: 0, differing: 0, skipped, invalid };
  const summary = { ...counts, errors, refusals: [] as object[], differences: [] as object[] };
  if (invalid > 0 && !options.skipInvalid) {
    if (options.json) await sayJson(summary);
    throw new ActionNeeded(
      `Nothing was imported, because of ${counted(invalid, 'bad row')}. --skip-invalid imports the rest.`,
    );
  }
  const left =
    (skipped > 0 ? ` Skipped ${counted(skipped, 'row')}.` : '') +
    (invalid > 0 ? ` Left out ${counted(invalid, 'bad row')}.` : '');
  if (options.dryRun) return say(`The file has ${counted(copies, 'copy', 'copies')}.${left} Nothing was imported.`);
  const remarks = new RowReport();
  const { applyStock } = await import('../../src/kafka/apply-stock.js');
  await withDeployment(({ db, gateway }) =>
    patiently(options.timeout, async (progress, signal) => {
      const report = () =>
        progress.update(
          `${summary.applied + summary.unchanged + summary.updated + summary.refused} of ${copies} done`,
          NO_WORKER_HINT,
        );
      const onAnswer = ({ operation, outcome, operationId, sn, isbn, reason, detail }: StockEvent) => {
        summary[
          operation === 'correct' && outcome === 'applied'
            ? 'updated'
            : (outcome as 'applied' | 'unchanged' | 'refused')
        ]++;
        report();
        if (outcome !== 'refused') return;
        const row = Number(operationId?.split('/')[1]);
        remarks.add(row, `${sn} refused (${reason}): ${detail}`, String(reason));
        if (summary.refusals.length < LISTED_ROWS) summary.refusals.push({ row, sn, isbn, reason, message: detail });
      };
      const operations = operationsFor(db, file, options.update, (difference) => {
        const { row, sn, changes } = difference;
        remarks.add(row, describeChanges(sn, changes), changes.map(({ field }) => field).join());
        if (summary.differing++ < LISTED_ROWS) summary.differences.push(difference);
      });
      report();
      await applyStock(gateway, operations, onAnswer, signal);
    }),
  ).finally(() => remarks.print());
  if (summary.refused > 0) process.exitCode = 1;
  if (options.json) return sayJson(summary);
  await say(
    `Received ${counted(summary.applied, 'copy', 'copies')}; ${summary.unchanged} known already, ${summary.refused} refused.${left}`,
  );
  if (summary.differing === 0) return;
  const differing = counted(summary.differing, 'row differs', 'rows differ');
  await say(
    `${differing} from the records. ${options.update ? `Updated ${summary.updated}.` : '--update corrects the free copies.'}`,
  );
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

const NO_FIELDS = { condition: null, grade: null, warehouse: null, supplier: null, receivedAt: null };

/** A receive for each row. With `update`, a row that differs from its known copy is a correction instead. */
async function* operationsFor(
  db: Db,
  file: StockFile,
  update: boolean | undefined,
  onDifference: (difference: { row: number; sn: string; changes: Change[] }) => void,
): AsyncGenerator<StockOperation[]> {
  const importId = `import-${randomBytes(6).toString('hex')}`;
  const common = { kind: 'StockOperation', requestId: null, reason: null, recordVersion: null } as const;
  for await (const batch of file.rows()) {
    const rows = batch.filter((row) => 'copy' in row);
    const known = await findCopies(
      db,
      rows.map(({ copy }) => copy.sn),
    );
    yield rows.map((stated): StockOperation => {
      const { row, copy } = stated;
      const record = known.get(copy.sn);
      const changes = record?.isbn === copy.isbn ? changesIn(stated, record) : [];
      const receive = { ...common, ...copy, operation: 'receive', operationId: `${importId}/${row}` };
      if (changes.length > 0) onDifference({ row, sn: copy.sn, changes });
      if (changes.length === 0 || !update) return receive;
      const corrected = Object.fromEntries(changes.map(({ field }) => [field, copy[field]]));
      return { ...receive, ...NO_FIELDS, ...corrected, operation: 'correct' };
    });
  }
}
