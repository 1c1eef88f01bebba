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
  async function* json(): AsyncGenerator<string> {
    for (const kind of ['copies', 'errors', 'skipped'] as const) {
      const opening = `${kind === 'copies' ? '{' : ','}"${kind}":[`;
      let listed = 0;
      const item = (row: StockRow) => (listed++ > 0 ? ',' : opening) + JSON.stringify(present(row));
      for await (const batch of kind === 'copies' || counts[kind] > 0 ? rowsOf(file) : []) {
        if (kind === 'copies') for (const row of batch) counts[kindOf(row)]++;
        yield batch.map((row) => (kindOf(row) === kind ? item(row) : '')).join('');
      }
      yield listed > 0 ? ']' : kind === 'skipped' ? '' : `${opening}]`;
    }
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
