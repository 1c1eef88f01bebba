import type { Condition } from '../contract/types.js';
import { BadInput, excerpt } from '../input/bad-input.js';
import { isbnIn } from '../input/isbn.js';
import { BadFile } from './bad-file.js';
import { firstChunk, openFile } from './bytes.js';
import { type Cell, isBlank, plainText } from './cell.js';
import { columnFlag, type Columns, noticesOfIgnored, readColumns } from './columns.js';
import { gradeOf, stateOf } from './condition.js';
import { readCopy, type Reading } from './copy.js';
import { openCsv } from './csv.js';
import { isHeader, type Row, type Table } from './header.js';
import type { Field } from './names.js';
import type { StockFileOptions } from './options.js';
import { SeenCopies } from './seen-copies.js';
import { openText } from './text.js';
import { openWorkbook } from './xlsx.js';

/** Only in a scan may `isbn` be empty. */
export type Copy = ReturnType<typeof readCopy> & { condition: Condition };

/** `filled` has the fields that the row states. It tells a copy that is good from one that is so by default. */
type Outcome = { copy: Copy; filled: (keyof Copy)[] } | { message: string } | { skipped: string };
export type StockRow = { row: number } & Outcome;

/** `rows` leaves out empty rows and exact repeats. It may throw BadFile after some batches. */
export type StockFile = { columns: Field[]; rows: () => AsyncGenerator<StockRow[]> };

const BATCH_ROWS = 1_000;
const MAX_WORDS = 10_000;
const TOTAL =
  /(?:\b(?:sub)?totals?(?: (?:copies|books|items|qty|quantity|records|rows|for .+))?|^sum|^count|[合总小共] *计|汇总|总数|^共)[\s:：(]*(?:[\d.,]+ ?\p{L}*\)?)?$/iu;
const COUNT = /^(?:[\d.,]{1,7} ?\p{L}*|-?|\d{14,})$/u;

/** Opens a CSV, TSV or xlsx file. Throws BadInput when it cannot be read as a whole. */
export async function openStockFile(path: string, options: StockFileOptions = {}): Promise<StockFile> {
  const table = await openTable(path, options);
  const reading = await survey(table, options);
  async function* rows() {
    const seen = new SeenCopies();
    const batch: StockRow[] = [];
    for await (const row of table.body()) {
      if (row.cells.every(isBlank) || repeatsHeader(row, table, reading)) continue;
      const result = readRow(row, reading, seen);
      if (result && batch.push(result) === BATCH_ROWS) yield batch.splice(0);
    }
    if (batch.length > 0) yield batch;
  }
  return { columns: Object.keys(reading.indexOf) as Field[], rows };
}

/** Goes by the content, since names lie: many an ".xls" is a TSV. */
async function openTable(path: string, options: StockFileOptions): Promise<Table> {
  const bytes = await openFile(path);
  const magic = (await firstChunk(bytes)).toString('hex', 0, 4);
  if (magic === '504b0304') return openWorkbook(path, options);
  if (magic !== 'd0cf11e0') return openCsv(await openText(bytes, options), options);
  throw new BadFile('the file is an old .xls workbook or has a password: save it as plain xlsx or CSV');
}

/** Reads ahead, for what a column means can depend on all of its words. */
async function survey(table: Table, options: StockFileOptions): Promise<Reading> {
  const columns = readColumns(table.titles, table.row, options);
  let at = -1;
  const words = new Set<string>();
  for (const index of [columns.indexOf.grade, columns.indexOf.condition]) {
    if (index === undefined || words.size > 0) continue;
    at = index;
    for await (const { cells } of table.body()) {
      const word = plainText(translate(cells, columns)[at]);
      if (word && words.add(word).size > MAX_WORDS) break;
    }
  }
  const grades = [...words].filter((word) => gradeOf(word, options.grades));
  // A "Grade" without a word that we know is something else, such as a textbook's year at school.
  const isOther = words.size > 0 && grades.length === 0 && ![...words].some(stateOf);
  if (isOther && at === columns.indexOf.grade && !options.column?.some(({ field }) => field === 'grade')) {
    return survey(table, { ...options, column: [...(options.column ?? []), { field: 'grade', title: '' }] });
  }
  for (const notice of noticesOfIgnored(columns)) options.onNotice?.(notice);
  // "Good" is a grade in a condition column that also has "Fine", but not in one that has nothing of the kind.
  const mayHaveGrades = grades.length > 0 && at === columns.indexOf.condition;
  const hasGrades = mayHaveGrades && grades.some((word) => !stateOf(word));
  const advice = `${columnFlag('grade', at, columns.titles)} grades them`;
  if (mayHaveGrades && !hasGrades && columns.indexOf.grade === undefined)
    options.onNotice?.(`The copies stay ungraded: ${advice}.`);
  return { ...options, ...columns, hasGrades };
}

const matches = (cell: Cell | undefined, text: string) =>
  typeof cell === 'string' && plainText(cell).toLowerCase() === text.toLowerCase();

const translate = (cells: Cell[], { values }: Columns) =>
  cells.map((cell, at) => values.find((it) => it.at === at && matches(cell, it.text))?.meaning ?? cell);

/** Joined files and paged reports repeat their header. */
function repeatsHeader({ row, cells }: Row, table: Table, { indexOf, scan }: Reading): boolean {
  if (/\d{3}/.test(plainText(cells[indexOf.isbn ?? indexOf.sn ?? 0]))) return false;
  const titles = cells.map(plainText);
  if (table.rows.some((written) => written.every((title, at) => title === (titles[at] ?? '')))) return true;
  if (!isHeader(titles, { scan })) return false;
  if (JSON.stringify(readColumns(titles, row, {}).indexOf) === JSON.stringify(indexOf)) return true;
  throw new BadFile(`row ${row} starts a table with other columns: put it in a file of its own`, row);
}

/** A total has its label first, and at most a count or a sum where a copy has its numbers. */
function isTotal(cells: Cell[], { isbns, indexOf }: Columns): boolean {
  const label = cells.findIndex((cell) => !isBlank(cell));
  const isCount = (at: number) => at === label || COUNT.test(plainText(cells[at]));
  const isLike = [...isbns, indexOf.sn ?? 0].every(isCount) && TOTAL.test(plainText(cells[label]).slice(0, 200));
  return isLike && !isbns.some((at) => isbnIn(plainText(cells[at])));
}

function readRow({ row, cells }: Row, reading: Reading, seen: SeenCopies): StockRow | null {
  const skip = reading.values.find(({ at, text, meaning }) => meaning === 'skip' && matches(cells[at], text));
  if (skip) return { row, skipped: `${reading.titles[skip.at]} is ${excerpt(plainText(cells[skip.at]))}` };
  if (isTotal(cells, reading)) return { row, skipped: 'it is a total' };
  try {
    const stated = readCopy(translate(cells, reading), reading);
    const copy = { ...stated, condition: stated.condition ?? 'good' };
    const first = seen.add(row, copy);
    if (!first) return { row, copy, filled: (Object.keys(copy) as (keyof Copy)[]).filter((field) => stated[field]) };
    if (first.same) return null;
    return { row, message: `sn ${excerpt(copy.sn)} is also in row ${first.row}, with other content` };
  } catch (error) {
    if (error instanceof BadInput) return { row, message: error.message };
    throw error;
  }
}
