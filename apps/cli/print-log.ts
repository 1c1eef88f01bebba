import { schemaOf } from '../../src/contract/topics.js';
import type { LogRow } from '../../src/contract/types.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { iso } from '../../src/time.js';
import { readLog } from '../operations/queries/log-reader.js';
import { csvHeader, csvRows } from './csv.js';
import { plain, write } from './output.js';
import { untilInterrupted } from './support.js';

export interface PrintLogOptions {
  format: 'jsonl' | 'csv';
  since?: number;
  until?: number;
  follow?: boolean;
}

const COLUMNS = (schemaOf('log') as { fields: { name: keyof LogRow }[] }).fields.map(({ name }) => name);

export async function printLog(gateway: Gateway, { format, since, until, follow }: PrintLogOptions): Promise<void> {
  const interrupted = new AbortController();
  if (follow) void untilInterrupted().then(() => interrupted.abort());
  if (format === 'csv') await write(csvHeader(COLUMNS));
  for await (const rows of readLog(gateway, { since, until, follow, signal: interrupted.signal })) {
    await write(format === 'csv' ? toCsv(rows) : rows.map(toJsonLine).join(''));
  }
}

function toJsonLine(row: LogRow): string {
  return `${plain(JSON.stringify({ ...row, at: iso(row.at) }))}\n`;
}

export function toCsv(rows: LogRow[]): string {
  return csvRows(rows.map((row) => COLUMNS.map((column) => (column === 'at' ? new Date(row.at) : row[column]))));
}
