import type { Condition } from '../contract/types.js';
import { BadInput, excerpt } from '../input/bad-input.js';
import { isbnIn } from '../input/isbn.js';
import { BadFile } from './bad-file.js';
import { openFile } from './bytes.js';
import { type Cell, isBlank, NO_VALUE, plainText } from './cell.js';
import { columnFlag, type Columns, readColumns } from './columns.js';
import { gradeOf, stateOf } from './condition.js';
import { readCopy, type Reading } from './copy.js';
import { openCsv } from './csv.js';
import { isHeader, type Row, type Table } from './header.js';
import { marksReader } from './marks.js';
import type { StockFileOptions } from './options.js';
import { seenCopies } from './seen-copies.js';
import { openText } from './text.js';
import { openWorkbook } from './xlsx.js';

/** Only in a scan may `isbn` be empty. */
export type Copy = ReturnType<typeof readCopy> & { condition: Condition };

/** `filled` has the fields that the row states. It tells a copy that is good from one that is so by default. */
export type CopyRow = { row: number; copy: Copy; filled: (keyof Copy)[]; recordVersion: string };
export type StockRow = CopyRow | { row: number; message: string } | { row: number; skipped: string };

/** `rows` leaves out empty rows and exact repeats. It may throw BadFile after some batches. */
export type StockFile = { rows: () => AsyncGenerator<StockRow[]> };

const BATCH_ROWS = 1_000;
const MAX_WORDS = 2_000;
const TOTAL =
  /(?:\b(?:sub)?totals?(?: (?:copies|books|items|qty|quantity|records|rows|for .+))?|^sum|^count|[合总小共] *计|汇总|总数|^共)[\s:：(]*(?:[\d.,]+ ?\p{L}*\)?)?$/iu;
const COUNT = /^(?:[\d.,]{1,7} ?\p{L}*|-?|\d{14,})$/u;

/** Opens a CSV, TSV or xlsx file. Throws BadInput when it cannot be read as a whole. */
export async function openStockFile(path: string, options: StockFileOptions = {}): Promise<StockFile> {
  const table = await openTable(path, options);
  const reading = await survey(table, options);
  async function* rows() {
    const seen = seenCopies();
    const batch: StockRow[] = [];
    for await (const row of table.body()) {
      if (row.cells.every(isBlank) || repeatsHeader(row, table, reading, options)) continue;
      const result = readRow(row, reading, seen);
      if (result && batch.push(result) === BATCH_ROWS) yield batch.splice(0);
    }
    if (batch.length > 0) yield batch;
  }
  return { rows };
}

/** Goes by the content, since names lie: many an ".xls" is a TSV. */
async function openTable(path: string, options: StockFileOptions): Promise<Table> {
  const bytes = await openFile(path);
  if (bytes.head === '504b0304') return openWorkbook(path, options);
  if (bytes.head !== 'd0cf11e0') return openCsv(await openText(bytes, options), options);
  throw new BadFile('the file is an old .xls workbook or has a password: save it as plain xlsx or CSV');
}

/** Reads ahead, for what a column means can depend on all of its words. */
async function survey(table: Table, options: StockFileOptions): Promise<Reading> {
  const columns = readColumns(table.titles, table.row, options);
  const { grade = -1, condition = -1 } = columns.indexOf;
  const watched = [grade, condition, ...columns.unread].filter((at) => at >= 0);
  const found = new Map(watched.map((at) => [at, new Set<string>()]));
  for await (const row of found.size > 0 ? table.body() : []) {
    if (repeatsHeader(row, table, columns, options)) continue;
    for (const [at, words] of found) if (words.size < MAX_WORDS) words.add(plainText(row.cells[at]));
  }
  const wordsAt = (at: number) => [...(found.get(at) ?? [])].filter((word) => !NO_VALUE.test(word));
  const at = wordsAt(grade).length > 0 ? grade : condition;
  const words = wordsAt(at).map((word) => meant(word, at, columns) ?? word);
  const grades = words.filter((word) => gradeOf(word, options.grades));
  const gradeFlag = columnFlag('grade', at, table.titles);
  // A "Grade" without a word that we know is something else, such as a textbook's year at school.
  const isOther = at === grade && words.length > 0 && grades.length === 0 && !words.some(stateOf);
  if (isOther && !options.column?.some(({ field }) => field === 'grade')) {
    options.onNotice?.(`Not reading ${table.titles[grade]}, which has no known grade: ${gradeFlag} reads it.`);
    return survey(table, { ...options, column: [...(options.column ?? []), { field: 'grade', title: '' }] });
  }
  const ignored = columns.unread.map((index) => table.titles[index]).join(', ');
  if (ignored) options.onNotice?.(`Not reading ${ignored}: --column FIELD=HEADER reads a column.`);
  // "Good" is a grade in a condition column that also has "Fine", but not in one that has nothing of the kind.
  const hasGrades = at === condition && grades.some((word) => !stateOf(word));
  if (grades[0] && grade < 0 && !hasGrades) options.onNotice?.(`The copies stay ungraded: ${gradeFlag} grades them.`);
  return { ...options, ...columns, hasGrades, isDefective: marksReader(columns, wordsAt) };
}

const matches = (cell: Cell | undefined, text: string) =>
  typeof cell === 'string' && plainText(cell).toLowerCase() === text.toLowerCase();
const meant = (cell: Cell, at: number, { values }: Columns) =>
  values.find((it) => it.at === at && matches(cell, it.text))?.meaning;

/** Joined files and paged reports repeat their header. */
function repeatsHeader({ row, cells }: Row, table: Table, { indexOf }: Columns, { scan }: StockFileOptions): boolean {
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

function readRow({ row, cells }: Row, reading: Reading, seen: ReturnType<typeof seenCopies>): StockRow | null {
  const skip = reading.values.find(({ at, text, meaning }) => meaning === 'skip' && matches(cells[at], text));
  if (skip) return { row, skipped: `${reading.titles[skip.at]} is ${excerpt(plainText(cells[skip.at]))}` };
  if (isTotal(cells, reading)) return { row, skipped: 'it is a total' };
  try {
    const translated = cells.map((cell, at) => meant(cell, at, reading) ?? cell);
    const stated = readCopy(translated, reading);
    const copy = { ...stated, condition: stated.condition ?? 'good' };
    const first = seen(row, copy.sn, Object.values(copy).join('\n'));
    const filled = (Object.keys(copy) as (keyof Copy)[]).filter((field) => stated[field]);
    if (!first) return { row, copy, filled, recordVersion: plainText(cells[reading.indexOf.recordVersion ?? -1]) };
    if (first.same) return null;
    return { row, message: `sn ${excerpt(copy.sn)} is also in row ${first.row}, with other content` };
  } catch (error) {
    if (error instanceof BadInput) return { row, message: error.message };
    throw error;
  }
}
