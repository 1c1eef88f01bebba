import { once } from 'node:events';
import { stringify } from 'csv-stringify/sync';
import { schemaOf } from '../../src/contract/topics.js';
import type { LogRow } from '../../src/contract/types.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { iso } from '../../src/time.js';
import { readLog } from '../operations/queries/log-reader.js';
import { plain } from './output.js';
import { untilInterrupted } from './support.js';

export interface PrintLogOptions {
  format: 'jsonl' | 'csv';
  since?: number;
  follow?: boolean;
}

const COLUMNS = (schemaOf('log') as { fields: { name: keyof LogRow }[] }).fields.map(({ name }) => name);
/** Without it, Excel reads UTF-8 as the local code page. */
const BYTE_ORDER_MARK = '\ufeff';

export async function printLog(gateway: Gateway, { format, since, follow }: PrintLogOptions): Promise<void> {
  const interrupted = new AbortController();
  if (follow) void untilInterrupted().then(() => interrupted.abort());
  if (format === 'csv') await write(BYTE_ORDER_MARK + stringify([COLUMNS]));
  for await (const rows of readLog(gateway, { since, follow, signal: interrupted.signal })) {
    await write(format === 'csv' ? toCsv(rows) : rows.map(toJsonLine).join(''));
  }
}

async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

function toJsonLine(row: LogRow): string {
  return `${plain(JSON.stringify({ ...row, at: iso(row.at) }))}\n`;
}

export function toCsv(rows: LogRow[]): string {
  const cell = (value: string | number | null) => (typeof value === 'string' ? asText(value) : value);
  const cells = rows.map((row) => COLUMNS.map((column) => (column === 'at' ? iso(row.at) : cell(row[column]))));
  return stringify(cells, { quoted_match: /;/ });
}

/** A formula can also start after a semicolon, where that is the spreadsheet's separator. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;
/** Whatever a spreadsheet could read as a number, a date, a time or a truth value, and the guard itself. */
const CONVERTIBLE =
  /^\s*(?:['\p{Nd}.,(#\p{Sc}]|(?:true|false)\s*$|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s\-/.]*\d)/iu;

/** An apostrophe keeps a cell text in every spreadsheet. `="…"` would be a formula itself. */
function asText(value: string): string {
  const text = plain(value);
  const defused = text.replace(FORMULA, "$1'");
  return CONVERTIBLE.test(text) ? `'${defused}` : defused;
}
