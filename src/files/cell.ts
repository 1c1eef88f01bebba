import { excerpt, invalid } from '../input/bad-input.js';

/** A cell that is no certain text has the reason. That matters only in a column that is used. */
export type Cell = string | { fault: string; date?: string };

/** What keeps a spreadsheet from turning text into a number. `stock export` doubles the apostrophes behind one. */
const TEXT_GUARD = /^="(.*)"$|^'((?:[^']|''|(?<=;)')*)$/;
const unguard = (_: string, quoted?: string, rest = '') => quoted ?? rest.replace(/'('?)/g, '$1');
/** Marks that come along with a paste, and the padding of fixed-width exports. */
const INVISIBLE = /[\u200B\u200E\u200F\u202A-\u202E\u2060\uFEFF]|(?<!\0)\0+$/g;
export const NO_VALUE = /^(?:|null|n\/a|\\N|-)$/i;
const FORMULA_ERROR = /^#(?:N\/A|[A-Z/0]+[!?])$/;
export const ENTER_AS_TEXT = 'format the column as text and enter it again';

export const isBlank = (cell: Cell) => typeof cell === 'string' && cell.trim() === '';

/** The text of a cell, or nothing if it is not text. */
export function plainText(cell: Cell | undefined): string {
  if (typeof cell !== 'string') return '';
  return /^[\w-]*$/.test(cell) ? cell : cell.replace(INVISIBLE, '').trim().replace(TEXT_GUARD, unguard);
}
export const shownText = (cell?: Cell) => (typeof cell === 'object' && cell.date) || plainText(cell);

export function textOf(cell: Cell | undefined, field: string): string | null {
  if (!cell) return null;
  if (typeof cell !== 'string') throw invalid(field, cell.fault);
  const text = plainText(cell);
  if (text && cell.startsWith("'")) return text;
  if (FORMULA_ERROR.test(text)) throw invalid(field, `is a formula without a result, ${excerpt(text)}`);
  return NO_VALUE.test(text) ? null : text;
}
