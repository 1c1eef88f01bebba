import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BadFile } from './bad-file.js';
import { type Copy, readStockFile, type StockFileOptions, type StockRow } from './stock-file.js';

/**
 * Writes what a stock file holds as one line of JSON, `{"copies":[…],"errors":[…]}`, and leaves `out` open.
 * A fault of the whole file is the last of the errors. A path that cannot be opened throws, with nothing written.
 */
export async function writeDryRun(
  path: string,
  options: StockFileOptions,
  out: Writable,
): Promise<{ copies: number; errors: number }> {
  const counts = { copies: 0, errors: 0 };

  async function* json(): AsyncGenerator<string> {
    let opening = '{"copies":[';
    for await (const batch of rowsOf(path, options)) {
      const copies = batch.flatMap((row) => ('copy' in row ? [present(row.copy)] : []));
      yield opening + items(copies, counts.copies);
      opening = '';
      counts.copies += copies.length;
      counts.errors += batch.length - copies.length;
    }
    yield `${opening}],"errors":[`;
    // A second reading, because every row of a large file can be an error.
    let written = 0;
    for await (const batch of counts.errors > 0 ? rowsOf(path, { ...options, onIgnoredColumns: undefined }) : []) {
      const errors = batch.filter((row) => 'message' in row);
      yield items(errors, written);
      written += errors.length;
    }
    yield ']}\n';
  }

  await pipeline(json, out, { end: false });
  return counts;
}

async function* rowsOf(path: string, options: StockFileOptions): AsyncGenerator<StockRow[]> {
  try {
    yield* readStockFile(path, options);
  } catch (error) {
    if (!(error instanceof BadFile)) throw error;
    yield [{ row: error.row, message: error.message }];
  }
}

/** JSON leaves out what is undefined. */
const present = ({ sn, isbn, condition, warehouse, receivedAt, supplier }: Copy) => ({
  sn,
  isbn,
  condition,
  warehouse: warehouse ?? undefined,
  receivedAt: receivedAt === null ? undefined : new Date(receivedAt).toISOString(),
  supplier: supplier ?? undefined,
});

/** The continuation of a JSON array that has `before` items so far. */
const items = (values: object[], before: number) =>
  (before > 0 && values.length > 0 ? ',' : '') + JSON.stringify(values).slice(1, -1);
