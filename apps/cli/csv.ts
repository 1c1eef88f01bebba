// CSV that a spreadsheet opens with users' text as text.
import { stringify } from 'csv-stringify/sync';
import { plain } from './output.js';

type Cell = string | number | Date | null;

/** Without it, Excel reads UTF-8 as the local code page. */
const BYTE_ORDER_MARK = '\ufeff';

export function csvHeader(columns: readonly string[]): string {
  return BYTE_ORDER_MARK + stringify([columns]);
}

export function csvRows(rows: Cell[][], cellFor = asText): string {
  return stringify(rows, { quoted_match: /;/, cast: { string: cellFor, date: (date) => date.toISOString() } });
}

/** A formula can also start after a semicolon, where that is the spreadsheet's separator. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;
/** Whatever a spreadsheet could read as a number, a date, a time or a truth value, and the guard itself. */
const CONVERTIBLE =
  /^\s*(?:['\p{Nd}.,(#\p{Sc}]|(?:true|false)\s*$|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s\-/.]*\d)/iu;

/** An apostrophe keeps a cell text in every spreadsheet. `="…"` would be a formula itself. */
export function asText(value: string): string {
  const text = plain(value);
  const defused = text.replace(FORMULA, "$1'");
  return CONVERTIBLE.test(text) ? `'${defused}` : defused;
}
