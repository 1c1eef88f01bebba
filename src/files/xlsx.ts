import { excerpt } from '../input/bad-input.js';
import { type ReadPart, tooLarge, withArchive } from './archive.js';
import { BadFile } from './bad-file.js';
import { type Cell, shownText } from './cell.js';
import { HEADER_ROWS, headerAt, noHeader, type Table } from './header.js';
import type { StockFileOptions } from './options.js';
import { readWorkbook } from './workbook.js';

/** A few bytes of XML can stand for a long shared text, or for thousands of empty cells. */
const MAX_SHEET_TEXT = 200_000_000;
/** Rows are read several times, and the XML is slow to read. One string for each takes the least memory. */
const pack = (cells: Cell[], more = {}) => JSON.stringify(Object.assign(cells, more));
const unpack = (packed = '[]') => (JSON.parse(packed) as (Cell | null)[]).map((cell) => cell ?? '');
/** The row from 1 and the column from 0 of a place such as B7. */
const rowOf = (place: string) => Number(/\d+/.exec(place)?.[0]);
const columnOf = (place: string) => [...place].reduce((n, it) => (it < 'A' ? n : n * 26 + parseInt(it, 36) - 9), 0) - 1;

/** The table of the sheet that is named, or of the only visible one that has a header. */
export async function openWorkbook(path: string, options: StockFileOptions): Promise<Table> {
  const wanted = options.sheet ?? null;
  const list = (some: { name: string }[]) => some.map(({ name }) => excerpt(name)).join(', ');
  const sheets = await withArchive(path, async (read) => {
    const { sheets: all, cellOf } = await readWorkbook(read);
    const some = all.filter(({ name, isHidden }) => (wanted === null ? !isHidden : name === wanted));
    if (!some[0]) throw new BadFile(`the workbook has no sheet ${excerpt(wanted ?? '')}, only ${list(all)}`);
    return Promise.all(some.map(async ({ name, part }) => ({ name, ...(await readSheet(read, part, cellOf)) })));
  });
  const tables = sheets.filter(({ rows }) => findHeader(rows, options));
  if (tables.length > 1) throw new BadFile(`the sheets ${list(tables)} each list copies: choose one with --sheet`);
  const { rows, merges } = tables[0] ?? sheets[0]!;
  const header = findHeader(rows, options) ?? { ...noHeader(options), row: 1 };
  const start = header.row + header.rows.length;
  // A cell that is merged down a column holds for each of its rows, but is stored only in the first.
  for (const { column, from, to } of merges.filter(({ from }) => from >= start)) {
    const merged = { [column]: unpack(rows.get(from))[column] };
    for (let at = from + 1; at <= to; at++) if (rows.has(at)) rows.set(at, pack(unpack(rows.get(at)), merged));
  }
  function* body() {
    const blank = header.titles.map((): Cell => '');
    for (const [row, packed] of rows) if (row >= start) yield { row, cells: Object.assign([...blank], unpack(packed)) };
  }
  return { ...header, body };
}

async function readSheet(read: ReadPart, part: string, cellOf: (of: Record<string, string>, text: string) => Cell) {
  const [rows, merges] = [new Map<number, string>(), [] as { column: number; from: number; to: number }[]];
  let [cells, row, column, hasFormula, size] = [[] as Cell[], 0, -1, false, 0];
  await read(part, (name, attributes, text, parent) => {
    if (name === 'f' && parent === 'c') hasFormula = true;
    else if (name === 'c') {
      column = attributes.r ? columnOf(attributes.r) : column + 1;
      if (text.trim() !== '') cells[column] = cellOf(attributes, text);
      else if (hasFormula && attributes.t !== 'str') cells[column] = '#UNCALCULATED!';
      hasFormula = false;
    } else if (parent === 'sheetData') {
      row = Number(attributes.r ?? row + 1);
      if (cells.length > 0) size += rows.set(row, pack(cells)).get(row)!.length;
      if (size > MAX_SHEET_TEXT) throw tooLarge(`has more than ${MAX_SHEET_TEXT} characters in a sheet`);
      [cells, column] = [[], -1];
    } else if (name === 'mergeCell') {
      const [from = '', to = from] = attributes.ref?.split(':') ?? [];
      merges.push({ column: columnOf(from), from: rowOf(from), to: Math.min(rowOf(to), row) });
    }
  });
  return { rows, merges };
}

function findHeader(rows: Map<number, string>, options: StockFileOptions) {
  const titles = (row: number) => unpack(rows.get(row)).map(shownText);
  for (let row = 1; row <= HEADER_ROWS; row++) {
    const header = headerAt(titles(row - 1), titles(row), titles(row + 1), options);
    if (header) return { ...header, row };
  }
  return null;
}
