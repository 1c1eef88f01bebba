import { BadInput, excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import { firstChunk, openFile } from './bytes.js';
import { type Columns, isHeader, readColumns, type Row } from './columns.js';
import { type Copy, isBlank, readCopy } from './copy.js';
import { readCsv } from './csv.js';
import type { DateOrder } from './dates.js';
import { SeenCopies } from './seen-copies.js';
import { readText, type TextOptions } from './text.js';
import { readWorkbook } from './xlsx.js';

export type { Copy };
export { DATE_ORDERS } from './dates.js';

export interface StockFileOptions extends TextOptions {
  /** How to read a date such as 01/02/2024. Without it, such a date is an error. */
  dateOrder?: DateOrder | null;
  /** Needed when several sheets of a workbook list copies. */
  sheet?: string | null;
  /** Told of the columns that mean nothing to us, if there are any. One may be a misspelt `condition`. */
  onIgnoredColumns?: (names: string[]) => void;
}

export type StockRow = { row: number; copy: Copy } | { row: number; message: string };

const BATCH_ROWS = 1_000;
const ZIP = '504b0304';
const OLE = 'd0cf11e0';

/**
 * The rows of a CSV, TSV or xlsx file, in order, without empty rows and exact repeats.
 * Throws BadInput when the file as a whole cannot be read, which may be after some batches.
 */
export async function* readStockFile(path: string, options: StockFileOptions = {}): AsyncGenerator<StockRow[]> {
  const seen = new SeenCopies();
  let columns: Columns | null = null;
  let batch: StockRow[] = [];
  for await (const row of await openTable(path, options)) {
    if (columns === null) {
      columns = readColumns(row);
      if (columns.ignored.length > 0) options.onIgnoredColumns?.(columns.ignored);
      continue;
    }
    const result = readRow(row, columns, seen, options.dateOrder ?? null);
    if (result) batch.push(result);
    if (batch.length === BATCH_ROWS) {
      yield batch;
      batch = [];
    }
  }
  if (batch.length > 0) yield batch;
}

/** Goes by the content, since names lie: many an ".xls" is a TSV. */
async function openTable(path: string, options: StockFileOptions): Promise<AsyncIterable<Row>> {
  const bytes = await openFile(path);
  const magic = (await firstChunk(bytes)).toString('hex', 0, 4);
  if (magic === OLE)
    throw new BadFile('the file is an old .xls workbook or has a password: save it as plain xlsx or CSV');
  return magic === ZIP ? readWorkbook(path, options.sheet ?? null) : readCsv(readText(bytes, options));
}

function readRow(
  { row, cells }: Row,
  columns: Columns,
  seen: SeenCopies,
  dateOrder: DateOrder | null,
): StockRow | null {
  if (cells.every(isBlank)) return null;
  let copy: Copy;
  try {
    copy = readCopy(cells, columns, dateOrder);
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    if (!isHeader(cells)) return { row, message: error.message };
    // Joined files and paged reports repeat their header.
    if (JSON.stringify(readColumns({ row, cells }).indexOf) === JSON.stringify(columns.indexOf)) return null;
    throw new BadFile(`row ${row} starts a table with other columns: put it in a file of its own`, row);
  }
  const first = seen.add(row, copy);
  if (first === null) return { row, copy };
  return first.same ? null : { row, message: `sn ${excerpt(copy.sn)} is also in row ${first.row}, with other content` };
}
