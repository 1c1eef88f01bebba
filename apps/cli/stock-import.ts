import { randomBytes } from 'node:crypto';
import type { StockEvent, StockOperation } from '../../src/contract/types.js';
import { ActionNeeded } from '../../src/errors.js';
import { writeDryRun } from '../../src/files/dry-run.js';
import { readStockFile, type StockFileOptions } from '../../src/files/stock-file.js';
import { limitGarbage } from '../../src/heap.js';
import { counted, say, sayJson, warn } from './output.js';
import { NO_WORKER_HINT, patiently, withDeployment } from './support.js';

export interface ImportOptions extends StockFileOptions {
  dryRun?: boolean;
  skipInvalid?: boolean;
  timeout?: number;
  json?: boolean;
}

/** Standard error gets every bad or refused row. The JSON summary lists so many of each. */
const LISTED_ROWS = 10_000;

export async function importStock(file: string, options: ImportOptions): Promise<void> {
  limitGarbage(20);
  let hasWarned = false;
  const onIgnoredColumns = (names: string[]) => {
    if (!hasWarned) warn(`Ignoring ${names.length === 1 ? 'column' : 'columns'} ${names.join(', ')}.`);
    hasWarned = true;
  };
  const reading = { ...options, onIgnoredColumns };

  if (options.dryRun && options.json) {
    const { errors } = await writeDryRun(file, reading, process.stdout);
    if (errors > 0 && !options.skipInvalid) process.exitCode = 1;
    return;
  }

  const { copies, invalid, errors } = await check(file, reading);
  const summary = { copies, applied: 0, unchanged: 0, refused: 0, invalid, errors, refusals: [] as object[] };
  if (invalid > 0 && !options.skipInvalid) {
    if (options.json) await sayJson(summary);
    throw new ActionNeeded(
      `Nothing was imported, because of ${counted(invalid, 'bad row')}. --skip-invalid imports the rest.`,
    );
  }
  const left = invalid > 0 ? ` Left out ${counted(invalid, 'bad row')}.` : '';
  if (options.dryRun) return say(`The file has ${counted(copies, 'copy', 'copies')}.${left} Nothing was imported.`);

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
        warn(`row ${row}: ${sn} refused (${reason}): ${detail}`);
        if (summary.refusals.length < LISTED_ROWS) summary.refusals.push({ row, sn, isbn, reason, message: detail });
      };
      report();
      await applyStock(gateway, receipts(file, reading), onAnswer, signal);
    }),
  );
  if (summary.refused > 0) process.exitCode = 1;
  if (options.json) return sayJson(summary);
  await say(
    `Received ${counted(summary.applied, 'copy', 'copies')}; ${summary.unchanged} known already, ${summary.refused} refused.${left}`,
  );
}

/** The whole file is checked before any of it is sent. */
function check(file: string, options: StockFileOptions) {
  return patiently(undefined, async (progress) => {
    const result = { copies: 0, invalid: 0, errors: [] as { row: number; message: string }[] };
    for await (const rows of readStockFile(file, options)) {
      for (const row of rows) {
        if ('copy' in row) {
          result.copies++;
          continue;
        }
        warn(`row ${row.row}: ${row.message}`);
        if (result.invalid++ < LISTED_ROWS) result.errors.push(row);
      }
      progress.update(`checked ${result.copies + result.invalid} rows`);
    }
    return result;
  });
}

async function* receipts(file: string, options: StockFileOptions): AsyncGenerator<StockOperation[]> {
  const importId = `import-${randomBytes(6).toString('hex')}`;
  const common = { kind: 'StockOperation', operation: 'receive', requestId: null, reason: null } as const;
  for await (const rows of readStockFile(file, options)) {
    yield rows.flatMap((row) =>
      'copy' in row ? { ...common, ...row.copy, operationId: `${importId}/${row.row}` } : [],
    );
  }
}
