import { BadInput, excerpt, invalid } from '../input/bad-input.js';
import { name, optional, read, sn as snField } from '../input/fields.js';
import { isbnIn, parseIsbn } from '../input/isbn.js';
import { readTime } from '../input/time.js';
import { flag } from './bad-file.js';
import { type Cell, ENTER_AS_TEXT, isBlank, plainText, textOf } from './cell.js';
import { columnFlag, type Columns } from './columns.js';
import { readCondition } from './condition.js';
import { parseLocalDate } from './dates.js';
import { type Field, ONE } from './names.js';
import type { StockFileOptions } from './options.js';

/** `hasGrades` is whether "good" and "new" in the condition column are grades. */
export type Reading = Columns & StockFileOptions & { hasGrades: boolean; isDefective: (cells: Cell[]) => boolean };

const NAME = optional(name);
const ROUNDED = /^\d(?:[.,]\d+)?e\+\d+$/i;

/** What one row says of its copy. Null is what it does not say. */
export function readCopy(cells: Cell[], reading: Reading) {
  const { indexOf, titles, width } = reading;
  const stray = cells.findIndex((cell, index) => index >= width && !isBlank(cell)) + 1;
  if (stray > 0) {
    const fix = `put quotes around a value that holds the separator, name the column, or give --column FIELD=${stray}`;
    throw invalid(`column ${stray}`, `has a value but no name: ${fix}`);
  }
  const text = (field: Field) => textOf(cells[indexOf[field] ?? cells.length], field);
  /** For a field with a default, which a row that was cut off must not get. */
  const reachedText = (field: Field) => {
    if ((indexOf[field] ?? -1) < cells.length) return text(field);
    throw invalid(field, 'is missing, since the row ends before that column: complete the row');
  };
  const sn = read(snField, text('sn'), 'sn');
  if (ROUNDED.test(sn)) throw invalid('sn', `${excerpt(sn)} was rounded by a spreadsheet: ${ENTER_AS_TEXT}`);
  const quantity = text('quantity') ?? '1';
  if (!ONE.test(quantity.normalize('NFKC'))) {
    const fix = /^1[.,]000$/.test(quantity)
      ? `it is ambiguous, so if it is not a thousand, give ${flag('value', `quantity:${quantity}=1`)}`
      : `give each copy a row with its own sn, or leave the row out with ${flag('value', `quantity:${quantity}=skip`)}`;
    throw invalid('quantity', `must be 1, not ${excerpt(quantity)}: ${fix}`);
  }
  const isbn = readIsbn(cells, reading);
  if (/barcode|条形?码/i.test(titles[indexOf.sn ?? 0] ?? '') && isbnIn(sn, reading) === isbn) {
    throw invalid('sn', `${excerpt(sn)} is the barcode of the book, not of one copy: give --column sn=HEADER`);
  }
  const { condition, grade } = readCondition(reachedText, reading, reading.isDefective(cells));
  const warehouse = read(NAME, reachedText('warehouse'), 'warehouse');
  const receivedAt = readReceived(cells[indexOf.receivedAt ?? cells.length], reading);
  return { sn, isbn, condition, grade, warehouse, receivedAt, supplier: read(NAME, text('supplier'), 'supplier') };
}

/** The best column that is filled counts. A lesser one may hold another kind of code, but not another book. */
function readIsbn(cells: Cell[], { isbns: all, titles, scan, shopEans }: Reading): string {
  // One short code in eleven would pass for an ISBN-10 that lost its zeros.
  const isbns = all.filter((at, rank) => !rank || /isbn/i.test(titles[at] ?? '') || plainText(cells[at]).length >= 10);
  const first = isbns.find((at) => textOf(cells[at], 'isbn') !== null) ?? -1;
  const isbn = scan && first < 0 ? '' : parseIsbn(textOf(cells[first], 'isbn'), { shopEans });
  const other = isbns.find((at) => at !== first && (isbnIn(plainText(cells[at])) ?? isbn) !== isbn);
  if (other === undefined) return isbn;
  const both = [first, other].map((at) => `${excerpt(plainText(cells[at]))} in column ${at + 1}`).join(' and ');
  const flags = [first, other].map((at) => columnFlag('isbn', at, titles)).join(' or ');
  throw invalid('isbn', `${both} are different books: correct one, or give ${flags}`);
}

function readReceived(cell: Cell | undefined, { dateOrder = null, timezone }: Reading): number | null {
  try {
    const text = (typeof cell === 'object' && cell.date) || textOf(cell, 'receivedAt');
    return text === null ? null : readTime(parseLocalDate(text, 'receivedAt', dateOrder, timezone), 'receivedAt');
  } catch (error) {
    if (error instanceof BadInput) error.message += ', or ignore the column with --column receivedAt=';
    throw error;
  }
}
