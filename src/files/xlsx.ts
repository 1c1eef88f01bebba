import { readFile, stat } from 'node:fs/promises';
import { formatValue, readXlsx, type Sheet } from 'hucre';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import { type Cell, HEADER_ROWS, isHeader, noHeader, type Row } from './columns.js';

/** A workbook is read whole, and takes over a hundred times its size in memory. */
const MAX_BYTES = 5_000_000;
/** A spreadsheet keeps 15 digits of a number. */
const FIRST_ROUNDED = 1e15;
/** A number format that pads or prefixes, such as `000000` or `"SN"0000`. */
const PADDING = /^(?:0|-| |\\.|"[^"]*")+$/;

/** The header and the rows below it, from the sheet that is named or the only visible one that has a header. */
export async function* readWorkbook(path: string, sheetName: string | null): AsyncGenerator<Row> {
  const sheet = chooseSheet(await loadSheets(path), sheetName);
  const header = headerIndex(sheet);
  if (header < 0) throw noHeader();
  fillMergedRows(sheet, header);
  const width = cellsOf(sheet, header).length;
  for (let index = header; index < sheet.rows.length; index++) {
    const cells = cellsOf(sheet, index);
    // A workbook need not store the empty cells at the end of a row.
    while (cells.length < width) cells.push('');
    yield { row: index + 1, cells };
  }
}

async function loadSheets(path: string): Promise<Sheet[]> {
  if ((await stat(path)).size > MAX_BYTES) {
    throw new BadFile(`the workbook has more than ${MAX_BYTES} bytes: save its sheet as CSV, which has no limit`);
  }
  const content = await readFile(path);
  try {
    return (await readXlsx(content, { readStyles: true })).sheets;
  } catch (error) {
    const cause = excerpt(error instanceof Error ? error.message : String(error), 80);
    throw new BadFile(`the file is a damaged workbook or another kind of archive (${cause}): save it as xlsx or CSV`);
  }
}

function chooseSheet(sheets: Sheet[], name: string | null): Sheet {
  const list = (some: Sheet[]) => some.map((sheet) => excerpt(sheet.name)).join(', ');
  if (name !== null) {
    const named = sheets.find((sheet) => sheet.name === name);
    if (!named) throw new BadFile(`the workbook has no sheet ${excerpt(name)}, only ${list(sheets)}`);
    return named;
  }
  const tables = sheets.filter((sheet) => !sheet.hidden && !sheet.veryHidden && headerIndex(sheet) >= 0);
  if (tables.length > 1) throw new BadFile(`the sheets ${list(tables)} each list copies: choose one with --sheet`);
  if (!tables[0]) throw noHeader();
  return tables[0];
}

const headerIndex = (sheet: Sheet) =>
  sheet.rows.slice(0, HEADER_ROWS).findIndex((_, index) => isHeader(cellsOf(sheet, index)));

/** A cell that is merged down a column holds for each of its rows, but is stored only in the first. */
function fillMergedRows(sheet: Sheet, header: number): void {
  for (const { startRow, endRow, startCol } of sheet.merges ?? []) {
    if (startRow <= header) continue;
    const value = cellAt(sheet, startRow, startCol);
    for (const row of sheet.rows.slice(startRow + 1, endRow + 1)) if (startCol < row.length) row[startCol] = value;
  }
}

const cellsOf = (sheet: Sheet, row: number) =>
  Array.from(sheet.rows[row] ?? [], (_, column) => cellAt(sheet, row, column));

/** A cell as the user sees it, except that a number keeps all its digits. */
function cellAt(sheet: Sheet, row: number, column: number): Cell {
  const value = sheet.rows[row]?.[column] ?? null;
  if (typeof value === 'string' || value instanceof Date) return value;
  const details = sheet.cells?.get(`${row},${column}`);
  if (value === null) return details?.formula === undefined ? '' : '#UNCALCULATED!';
  if (typeof value === 'boolean' || !Number.isInteger(value)) return String(value);
  if (value >= FIRST_ROUNDED) return value.toExponential();
  const format = details?.style?.numFmt ?? '';
  return PADDING.test(format) ? formatValue(value, format) : String(value);
}
