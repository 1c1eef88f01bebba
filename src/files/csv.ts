import { pipeline, Readable } from 'node:stream';
import { CsvError, type Options, parse } from 'csv-parse';
import { parse as parseSync } from 'csv-parse/sync';
import { LIMITS } from '../contract/limits.js';
import { isbnIn } from '../input/isbn.js';
import { BadFile } from './bad-file.js';
import { HEADER_ROWS, headerAt, noHeader, type Table } from './header.js';
import type { StockFileOptions } from './options.js';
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
/** Where quotes are text, those around a whole cell are still no part of it. */
const unwrap = (cell: string) => /^"((?:[^"]|"")*)"\s*$/.exec(cell)?.[1]?.replaceAll('""', '"') ?? cell;

/** The table of a delimited file. The separator is the one that makes a header. */
export async function openCsv(text: () => AsyncIterable<string>, options: StockFileOptions): Promise<Table> {
  let head = '';
  for await (const piece of text()) if ((head += piece).length >= HEAD_LENGTH) break;
  if (head.trim() === '') throw new BadFile('the file is empty');
  const { row, delimiter, ...header } = findHeader(head, options);

  async function* body(quoted = true) {
    const parser = parse({ ...DIALECT, delimiter, quote: quoted && '"' });
    // An error of either stream surfaces in the loop below.
    pipeline(Readable.from(skip(text(), header.offset), { highWaterMark: 1 }), parser, () => {});
    let at = row;
    try {
      for await (const cells of parser as AsyncIterable<string[]>) {
        const isShort = delimiter === '\t' && cells.length < header.titles.length;
        if (cells.some((it) => it.includes(delimiter) && (isShort || holdsRows(it, delimiter)))) throw openQuote(at);
        if (at++ >= row + header.rows.length) yield { row: at - 1, cells: cells.map(quoted ? unquote : unwrap) };
      }
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      at = row + parser.info.records;
      if (error.code !== 'CSV_MAX_RECORD_SIZE') throw openQuote(at);
      throw new BadFile(`row ${at} has more than ${LIMITS.recordBytes} bytes: look for a quote that is not closed`, at);
    }
  }
  // A quote in a TSV is text, unless all of them pair up as they do when a spreadsheet writes one.
  const pairsUp = () => Readable.from(body()).every(Boolean);
  const quoted = delimiter !== '\t' || (await pairsUp().catch(() => false));
  return { ...header, row, body: () => body(quoted) };
}

function findHeader(head: string, options: StockFileOptions) {
  const starts = [0, ...[...head.matchAll(new RegExp(LINE_END, 'g'))].map((end) => end.index + end[0].length)];
  for (const [index, offset] of starts.slice(0, HEADER_ROWS).entries()) {
    const headers = SEPARATORS.flatMap((delimiter) => {
      const [above = []] = firstRecords(head.slice(starts[index - 1] ?? 0, offset), delimiter, 1);
      const [own = [], below = []] = firstRecords(head.slice(offset), delimiter, 2);
      const header = headerAt(above, own, below, options);
      return header ? { ...header, row: index + 1, delimiter, offset } : [];
    });
    if (headers[0]) return headers.reduce((best, it) => (it.titles.length > best.titles.length ? it : best));
  }
  return { ...noHeader(options), row: 1, delimiter: ',', offset: 0 };
}

function firstRecords(text: string, delimiter: string, to: number): string[][] {
  try {
    return parseSync(text, { ...DIALECT, delimiter, to }).map((cells) => cells.map((cell) => unquote(cell).trim()));
  } catch {
    // A title need not be CSV.
    return to > 1 ? firstRecords(text, delimiter, 1) : [];
  }
}

async function* skip(pieces: AsyncIterable<string>, length: number): AsyncGenerator<string> {
  for await (const piece of pieces) {
    yield piece.slice(length);
    length = Math.max(0, length - piece.length);
  }
}

/** Two stray quotes make one cell of all the rows between them, which would then be lost without a word. */
const holdsRows = (cell: string, delimiter: string) =>
  LINE_END.test(cell) && cell.split(LINE_END).some((it) => it.includes(delimiter) && it.split(delimiter).some(isBook));
const isBook = (text: string) => isbnIn(text, { shopEans: true });

const openQuote = (row: number) =>
  new BadFile(`row ${row} opens a quote that does not close at the end of its cell: remove it, or close it`, row);
