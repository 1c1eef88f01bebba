// Writes a stock file's `copies`, `errors` and any `skipped` rows as one line of JSON.
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { isoOrNull } from '../time.js';
import { BadFile } from './bad-file.js';
import type { StockFileOptions } from './options.js';
import { type Copy, openStockFile } from './stock-file.js';

/** Leaves `out` open. A fault of the whole file is the last error. A path that cannot be opened writes nothing. */
export async function writeDryRun(path: string, options: StockFileOptions, out: Writable) {
  const [errors, skipped]: [object[], object[]] = [[], []];
  let copies = 0;
  const shown = (copy: Copy) =>
    JSON.stringify({ ...copy, receivedAt: isoOrNull(copy.receivedAt) }, (_, value: unknown) => value ?? undefined);
  async function* json(): AsyncGenerator<string> {
    try {
      for await (const rows of (await openStockFile(path, options)).rows()) {
        errors.push(...rows.filter((it) => 'message' in it));
        skipped.push(...rows.flatMap((it) => ('skipped' in it ? { row: it.row, message: it.skipped } : [])));
        yield rows.map((it) => ('copy' in it ? (copies++ > 0 ? ',' : '{"copies":[') + shown(it.copy) : '')).join('');
      }
    } catch (error) {
      if (!(error instanceof BadFile)) throw error;
      errors.push({ row: error.row, message: error.message });
    }
    const rest = JSON.stringify(skipped.length > 0 ? { errors, skipped } : { errors }).slice(1);
    yield `${copies > 0 ? '' : '{"copies":['}],${rest}\n`;
  }
  await pipeline(json, out, { end: false });
  return { copies, errors: errors.length };
}
