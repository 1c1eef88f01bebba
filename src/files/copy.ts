import type { Condition } from '../contract/types.js';
import { excerpt, invalid } from '../input/bad-input.js';
import { name, optional, read, sn as snField } from '../input/fields.js';
import { parseIsbn } from '../input/isbn.js';
import { readTime } from '../input/time.js';
import { fold, type Cell, type Columns, type Field } from './columns.js';
import { parseDate, type DateOrder } from './dates.js';

export interface Copy {
  sn: string;
  isbn: string;
  condition: Condition;
  warehouse: string | null;
  receivedAt: number | null;
  supplier: string | null;
}

const CONDITIONS = new Map<string, Condition>([
  ...'good new ok 良品 正品 完好 全新 合格'.split(' ').map((word) => [word, 'good'] as const),
  ...'defective defect damaged 残次 残次品 残品 次品 不良品 破损 不合格'
    .split(' ')
    .map((word) => [word, 'defective'] as const),
]);

/** What keeps a spreadsheet from turning text into a number. */
const TEXT_GUARD = /^="(.*)"$|^'([^']*)$/;
/** Marks that come along with a paste, and the padding of fixed-width exports. */
const INVISIBLE = /[\u200B\u200E\u200F\u202A-\u202E\u2060\uFEFF]|(?<!\0)\0+$/g;
const NO_VALUE = /^(?:|null|n\/a|\\N|-)$/i;
const FORMULA_ERROR = /^#(?:N\/A|[A-Z/0]+[!?])$/;
const NAME = optional(name);
const ROUNDED = /^\d(?:[.,]\d+)?e\+\d+$/i;
const ONE = /^0*1(?:[.,]00?)?$/;

export const isBlank = (cell: Cell) => typeof cell === 'string' && cell.trim() === '';

/** The copy that one row describes. */
export function readCopy(cells: Cell[], { indexOf, width }: Columns, dateOrder: DateOrder | null): Copy {
  const stray = cells.findIndex((cell, index) => index >= width && !isBlank(cell));
  if (stray >= 0) {
    throw invalid(
      `column ${stray + 1}`,
      'has a value but no name: name it, or put quotes around a value that holds the separator',
    );
  }
  const cell = (field: Field) => cells[indexOf[field] ?? cells.length] ?? '';
  const text = (field: Field) => textOf(cell(field), field);
  /** For a field with a default, which a row that was cut off must not get. */
  const reachedText = (field: Field) => {
    if ((indexOf[field] ?? -1) < cells.length) return text(field);
    throw invalid(field, 'is missing, since the row ends before that column: complete the row');
  };

  const sn = read(snField, text('sn'), 'sn');
  if (ROUNDED.test(sn)) {
    throw invalid('sn', `${excerpt(sn)} was rounded by a spreadsheet: format the column as text and enter it again`);
  }
  const quantity = text('quantity') ?? '1';
  if (!ONE.test(quantity)) {
    throw invalid('quantity', `must be 1, not ${excerpt(quantity)}: give each copy a row with its own sn`);
  }
  const date = cell('receivedAt');
  const received =
    date instanceof Date ? date : text('receivedAt') && parseDate(String(text('receivedAt')), 'receivedAt', dateOrder);
  return {
    sn,
    isbn: parseIsbn(text('isbn')),
    condition: readCondition(reachedText('condition') ?? 'good'),
    warehouse: read(NAME, reachedText('warehouse'), 'warehouse'),
    receivedAt: received === null ? null : readTime(received, 'receivedAt'),
    supplier: read(NAME, text('supplier'), 'supplier'),
  };
}

function textOf(cell: Cell, field: Field): string | null {
  if (cell === '') return null;
  if (cell instanceof Date) {
    throw invalid(field, 'was turned into a date by a spreadsheet: format the column as text and enter it again');
  }
  const text = cell.replace(INVISIBLE, '').trim().replace(TEXT_GUARD, '$1$2');
  if (FORMULA_ERROR.test(text)) throw invalid(field, `is a formula without a result, ${excerpt(text)}`);
  return NO_VALUE.test(text) ? null : text;
}

function readCondition(text: string): Condition {
  const condition = CONDITIONS.get(text) ?? CONDITIONS.get(fold(text));
  if (!condition) throw invalid('condition', `must be good or defective, not ${excerpt(text)}`);
  return condition;
}
