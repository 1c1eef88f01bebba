import { BadFile } from './bad-file.js';
import type { Cell } from './cell.js';
import { claimsTo } from './columns.js';
import { meaningOf } from './names.js';
import type { StockFileOptions as Options } from './options.js';

/** `rows` are the one or two that it takes, as they are written. */
export type Header = { titles: string[]; rows: string[][] };

/** Rows are numbered from 1, as a spreadsheet shows them. */
export type Row = { row: number; cells: Cell[] };

/** A header and the rows below it, from their start at each call. */
export type Table = Header & { row: number; body: () => AsyncIterable<Row> | Iterable<Row> };

/** The header is looked for in this many rows, below titles and export details. */
export const HEADER_ROWS = 50;

const keyColumns = (titles: string[], options: Options) =>
  (['sn', 'isbn'] as const).slice(0, options.scan ? 1 : 2).map((field) => claimsTo(field, titles, options)[0] ?? -1);

/** A long number is no name, even where the user gives columns by their place. */
export const isHeader = (titles: string[], options: Options) =>
  keyColumns(titles, options).every((at) => titles[at] && !/(?:\d-?){7}/.test(titles[at]));

/** The header that has its SN or ISBN in `own`. Its other names may stand in the row above or below. */
export function headerAt(above: string[], own: string[], below: string[], options: Options): Header | null {
  const both = { titles: stack(own, below, isHeader(own, options)), rows: [own, below] };
  if (!isHeader(own, options)) return isHeader(both.titles, options) && !isHeader(below, options) ? both : null;

  const isName = (at: number) => below[at] && (!own[at] || meaningOf(below[at]) || meaningOf(own[at] + below[at]));
  const isNoCopy = keyColumns(own, options).every((at) => !below[at] || isName(at));
  if (isNoCopy && below.some((_, at) => isName(at)) && isHeader(both.titles, options)) return both;
  // The row above may be a title in its first cell, or a label and its value. Headings fill it, or span columns.
  const isFull = own.every((_, at) => /^[^\d:：]+$/.test(above[at] ?? ''));
  const isHeading = (at: number) => isFull || (above.slice(1).some(Boolean) && !(own[at] && above[at + 1]));
  const upper = own.map((_, at) => (isHeading(at) ? (above[at] ?? '') : ''));
  return { titles: stack(upper, own, false), rows: [own] };
}

/** "Date" over "Received" is one name. An upper name that spans several columns is none of theirs. */
const stack = (upper: string[], lower: string[], upperIsHeader: boolean) =>
  Array.from({ length: Math.max(upper.length, lower.length) }, (_, at) => {
    const [top = '', bottom = ''] = [upper[at], lower[at]];
    const stands = upperIsHeader && !(lower[at + 1] && !upper[at + 1]);
    const isOtherDate = upperIsHeader ? top && !meaningOf(top) : /\bpub|出版/i.test(top);
    if (isOtherDate && /^(?:date|日期)$/i.test(bottom)) return `${top} ${bottom}`;
    return [`${top} ${bottom}`.trim(), bottom, stands ? top : ''].find(meaningOf) ?? (bottom || top);
  });

/** A scanner's bare list has no header. Any other file that has none is refused. */
export function noHeader({ scan, column }: Options): Header {
  if (scan && !column?.length) return { titles: ['sn'], rows: [] };
  const [sn, isbn] = ['sn', 'isbn'].map((key) => column?.find(({ field }) => field === key)?.title || key);
  const fix = 'add one, or name yours with --column sn=HEADER and --column isbn=HEADER';
  throw new BadFile(`no header with the columns ${sn} and ${isbn} is in the first ${HEADER_ROWS} rows: ${fix}`);
}
