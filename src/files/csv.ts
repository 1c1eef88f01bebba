import { pipeline, Readable } from 'node:stream';
import { CsvError, type Options, parse } from 'csv-parse';
import { parse as parseSync } from 'csv-parse/sync';
import { LIMITS } from '../contract/limits.js';
import { parseIsbn } from '../input/isbn.js';
import { BadFile } from './bad-file.js';
import { HEADER_ROWS, isHeader, noHeader, type Row } from './columns.js';
import { LINE_END } from './text.js';

const SEPARATORS = [',', ';', '\t', '|', '，', '；'];
const HEAD_LENGTH = 64 * 1024;

const DIALECT: Options = {
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  // For an inch mark in a title, for ="0123", and for "Surely" You Jest, which `rtrim` would refuse.
  relax_quotes: true,
  ltrim: true,
  max_record_size: LIMITS.recordBytes,
};

/** Without `rtrim`, a quoted cell keeps its quotes when a space follows them. */
const unquote = (cell: string) => (cell.startsWith('"') ? cell.replace(/^"(.*)"\s+$/s, '$1') : cell);

/** The header of a delimited file and the rows below it. The separator is the one that makes a header. */
export async function* readCsv(text: AsyncGenerator<string>): AsyncGenerator<Row> {
  try {
    let head = '';
    while (head.length < HEAD_LENGTH) {
      const piece = await text.next();
      if (piece.done) break;
      head += piece.value;
    }
    const { row, delimiter, table } = findHeader(head);
    const fromHeader = async function* () {
      yield table;
      yield* text;
    };
    yield* readRows(fromHeader(), delimiter, row);
  } finally {
    await text.return(null);
  }
}

function findHeader(head: string): { row: number; delimiter: string; table: string } {
  if (head.trim() === '') throw new BadFile('the file is empty');
  let table = head;
  for (let row = 1; row <= HEADER_ROWS; row++) {
    const delimiter = SEPARATORS.find((separator) => isHeader(firstRecord(table, separator)));
    if (delimiter !== undefined) return { row, delimiter, table };
    const end = LINE_END.exec(table);
    if (!end) break;
    table = table.slice(end.index + end[0].length);
  }
  throw noHeader();
}

function firstRecord(text: string, delimiter: string): string[] {
  try {
    return parseSync(text, { ...DIALECT, delimiter, to: 1 })[0]?.map(unquote) ?? [];
  } catch {
    // A title need not be CSV.
    return [];
  }
}

async function* readRows(text: AsyncIterable<string>, delimiter: string, headerRow: number): AsyncGenerator<Row> {
  const parser = parse({ ...DIALECT, delimiter });
  // An error of either stream surfaces in the loop below.
  pipeline(Readable.from(text, { highWaterMark: 1 }), parser, () => {});
  let row = headerRow;
  try {
    for await (const cells of parser as AsyncIterable<string[]>) {
      for (const cell of cells) if (holdsRows(cell, delimiter)) throw openQuote(row);
      yield { row: row++, cells: cells.map(unquote) };
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const at = headerRow + parser.info.records;
    if (error.code !== 'CSV_MAX_RECORD_SIZE') throw openQuote(at);
    throw new BadFile(`row ${at} has more than ${LIMITS.recordBytes} bytes: look for a quote that is not closed`, at);
  }
}

/** Two stray quotes make one cell of all the rows between them, which would then be lost without a word. */
function holdsRows(cell: string, delimiter: string): boolean {
  if (!LINE_END.test(cell) || !cell.includes(delimiter)) return false;
  return cell.split(LINE_END).some((line) => line.includes(delimiter) && line.split(delimiter).some(isIsbn));
}

function isIsbn(text: string): boolean {
  try {
    return /\d/.test(text) && Boolean(parseIsbn(text));
  } catch {
    return false;
  }
}

const openQuote = (row: number) =>
  new BadFile(
    `row ${row} opens a quote that does not close at the end of its cell: remove the quote, or close it`,
    row,
  );
