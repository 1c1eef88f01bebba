import { randomBytes } from 'node:crypto';
import type { StockEvent, StockOperation } from '../../src/contract/types.js';
import { ActionNeeded } from '../../src/errors.js';
import { writeDryRun } from '../../src/files/dry-run.js';
import type { StockFileOptions } from '../../src/files/options.js';
import { openStockFile, type StockFile } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { counted, say, sayJson, warn } from './output.js';
import { RowReport } from './row-report.js';
import { fileSettings, NO_WORKER_HINT, patiently, withDeployment } from './support.js';

export interface ImportOptions extends StockFileOptions {
  dryRun?: boolean;
  skipInvalid?: boolean;
  timeout?: number;
  json?: boolean;
}

/** The JSON summary lists so many bad rows, and so many refused ones. */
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
  const { copies, skipped, invalid, errors } = await check(file);
  const summary = { copies, applied: 0, unchanged: 0, refused: 0, skipped, invalid, errors, refusals: [] as object[] };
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
  const refusals = new RowReport();
  const { applyStock } = await import('../../src/kafka/apply-stock.js');
  await withDeployment(({ gateway }) =>
    patiently(options.timeout, async (progress, signal) => {
      const report = () =>
        progress.update(`${summary.applied + summary.unchanged + summary.refused} of ${copies} done`, NO_WORKER_HINT);
      const onAnswer = ({ outcome, operationId, sn, isbn, reason, detail }: StockEvent) => {
        summary[outcome as 'applied' | 'unchanged' | 'refused']++;
        report();
        if (outcome !== 'refused') return;
        const row = Number(operationId?.split('/')[1]);
        refusals.add(row, `${sn} refused (${reason}): ${detail}`, String(reason));
        if (summary.refusals.length < LISTED_ROWS) summary.refusals.push({ row, sn, isbn, reason, message: detail });
      };
      report();
      await applyStock(gateway, receipts(file), onAnswer, signal);
    }),
  ).finally(() => refusals.print());
  if (summary.refused > 0) process.exitCode = 1;
  if (options.json) return sayJson(summary);
  await say(
    `Received ${counted(summary.applied, 'copy', 'copies')}; ${summary.unchanged} known already, ${summary.refused} refused.${left}`,
  );
}

/** The whole file is checked before any of it is sent. */
function check(file: StockFile) {
  const report = new RowReport();
  return patiently(undefined, async (progress) => {
    const result = { copies: 0, skipped: 0, invalid: 0, errors: [] as { row: number; message: string }[] };
    for await (const rows of file.rows()) {
      for (const row of rows) {
        if ('copy' in row) {
          result.copies++;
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

async function* receipts(file: StockFile): AsyncGenerator<StockOperation[]> {
  const importId = `import-${randomBytes(6).toString('hex')}`;
  const common = { kind: 'StockOperation', operation: 'receive', requestId: null, reason: null, grade: null } as const;
  for await (const rows of file.rows()) {
    yield rows.flatMap((row) =>
      'copy' in row ? { ...common, ...row.copy, operationId: `${importId}/${row.row}` } : [],
    );
  }
}
