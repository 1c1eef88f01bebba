import { readFile, stat } from 'node:fs/promises';
import { readXlsx, type Sheet } from 'hucre';
import { format } from 'numfmt';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import type { Cell } from './cell.js';
import { HEADER_ROWS, headerAt, noHeader, type Table } from './header.js';
import type { StockFileOptions } from './options.js';
import { LOST_TEXT, mend } from './xlsx-mend.js';

/** A workbook is read whole, and takes over a hundred times its size in memory. */
const MAX_BYTES = 5_000_000;
/** A spreadsheet keeps 15 digits of a number. */
const FIRST_ROUNDED = 1e15;
/** In a number format: its text, spacers and brackets other than a currency's, and all after the first section. */
const LITERALS = /"[^"]*"|[\\_*].|\[(?!\$\p{Sc})[^\]]*\]|;.*/gu;
/** A format that does not pad, and has grouping, decimals, a scale, an exponent or a currency. */
const AMOUNT = /^(?![^#.]*00[^%]*$).*(?:[.,%/]|e[+-]|# #|\p{Sc})/iu;

/** The table of the sheet that is named, or of the only visible one that has a header. */
export async function openWorkbook(path: string, options: StockFileOptions): Promise<Table> {
  const name = options.sheet ?? null;
  const list = (some: Sheet[]) => some.map((sheet) => excerpt(sheet.name)).join(', ');
  const all = await loadSheets(path);
  const sheets = all.filter((sheet) => (name === null ? !sheet.hidden && !sheet.veryHidden : sheet.name === name));
  if (!sheets[0]) throw new BadFile(`the workbook has no sheet ${excerpt(name ?? '')}, only ${list(all)}`);
  const tables = sheets.filter((sheet) => findHeader(sheet, options));
  if (tables.length > 1) throw new BadFile(`the sheets ${list(tables)} each list copies: choose one with --sheet`);
  const sheet = tables[0] ?? sheets[0];
  const header = findHeader(sheet, options) ?? { ...noHeader(options), row: 1 };
  const start = header.row - 1 + header.rows.length;
  // A cell that is merged down a column holds for each of its rows, but is stored only in the first.
  const rows = sheet.rows.map((cells, row) => cells.map((_, column) => cellAt(sheet, row, column)));
  for (const { startRow, endRow, startCol } of sheet.merges ?? []) {
    const value = startRow >= start && rows[startRow]?.[startCol];
    if (value) for (const cells of rows.slice(startRow + 1, endRow + 1)) cells[startCol] = value;
  }
  return { ...header, body: () => rows.map((cells, index) => ({ row: index + 1, cells })).slice(start) };
}

async function loadSheets(path: string): Promise<Sheet[]> {
  if ((await stat(path)).size > MAX_BYTES) {
    throw new BadFile(`the workbook has more than ${MAX_BYTES} bytes: save its sheet as CSV, which has no limit`);
  }
  try {
    return (await readXlsx(mend(await readFile(path)), { readStyles: true })).sheets;
  } catch (error) {
    const cause = excerpt(error instanceof Error ? error.message : String(error), 80);
    throw new BadFile(`the file is a damaged workbook or another kind of archive (${cause}): save it as xlsx or CSV`);
  }
}

function findHeader({ rows }: Sheet, options: StockFileOptions) {
  const titles = (index: number) => (rows[index] ?? []).map((value) => String(value ?? '').trim());
  for (let index = 0; index < HEADER_ROWS; index++) {
    const header = headerAt(titles(index - 1), titles(index), titles(index + 1), options);
    if (header) return { ...header, row: index + 1 };
  }
  return null;
}

/** A cell as the user sees it, except that a number keeps all its digits and is not dressed as an amount. */
function cellAt(sheet: Sheet, row: number, column: number): Cell {
  const value = sheet.rows[row]?.[column] ?? null;
  const details = sheet.cells?.get(`${row},${column}`);
  if (value === LOST_TEXT) return { fault: 'points to a text that the workbook lacks: enter it again' };
  if (value === null) return details?.formula === undefined ? '' : '#UNCALCULATED!';
  if (value instanceof Date || value === '') return value;
  if (typeof value === 'number' && value >= FIRST_ROUNDED) return value.toExponential();
  const pattern = details?.style?.numFmt ?? 'General';
  const isCode = Number.isInteger(value) && pattern !== 'General' && !AMOUNT.test(pattern.replace(LITERALS, ''));
  if (!(typeof value === 'string' ? pattern.includes('@') : isCode)) return String(value);
  try {
    return format(pattern, value, { nbsp: false }).trim() || String(value);
  } catch {
    return /00|"/.test(pattern) ? { fault: `has the unknown format ${excerpt(pattern)}: make it text` } : String(value);
  }
}
