import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BadFile } from './bad-file.js';
import type { StockFileOptions } from './options.js';
import { openStockFile, type StockFile, type StockRow } from './stock-file.js';

/**
 * Writes a stock file's `copies`, `errors` and any `skipped` rows as one line of JSON, and leaves `out` open.
 * A fault of the whole file is the last of the errors. A path that cannot be opened throws, with nothing written.
 */
export async function writeDryRun(path: string, options: StockFileOptions, out: Writable) {
  const file = openStockFile(path, options);
  const counts = { copies: 0, errors: 0, skipped: 0 };
  /** A reading for each list, because every row of a large file can be in any of them. */
  async function* list(opening: string, kind: keyof typeof counts): AsyncGenerator<string> {
    let comma = '';
    for await (const batch of kind === 'copies' || counts[kind] > 0 ? rowsOf(file) : []) {
      const items = batch.filter((row) => kindOf(row) === kind).map(present);
      if (kind === 'copies') for (const row of batch) counts[kindOf(row)]++;
      yield opening + (items.length > 0 ? comma + JSON.stringify(items).slice(1, -1) : '');
      opening = '';
      if (items.length > 0) comma = ',';
    }
    yield `${opening}]`;
  }
  async function* json(): AsyncGenerator<string> {
    yield* list('{"copies":[', 'copies');
    yield* list(',"errors":[', 'errors');
    if (counts.skipped > 0) yield* list(',"skipped":[', 'skipped');
    yield '}\n';
  }
  await pipeline(json, out, { end: false });
  return { copies: counts.copies, errors: counts.errors };
}

const kindOf = (row: StockRow) => ('copy' in row ? 'copies' : 'message' in row ? 'errors' : 'skipped');

async function* rowsOf(file: Promise<StockFile>): AsyncGenerator<StockRow[]> {
  try {
    yield* (await file).rows();
  } catch (error) {
    if (!(error instanceof BadFile)) throw error;
    yield [{ row: error.row, message: error.message }];
  }
}

function present(row: StockRow): object {
  if (!('copy' in row)) return { row: row.row, message: 'skipped' in row ? row.skipped : row.message };
  const { receivedAt } = row.copy;
  const copy = { ...row.copy, receivedAt: receivedAt === null ? null : new Date(receivedAt).toISOString() };
  return Object.fromEntries(Object.entries(copy).filter(([, value]) => value !== null));
}
