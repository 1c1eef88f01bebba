import { schemaOf } from '../../src/contract/topics.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { readLog, type LogTopic } from '../operations/queries/log-reader.js';
import { csvHeader, csvRows } from './csv.js';
import { plain, write } from './output.js';
import { untilInterrupted } from './support.js';

export interface PrintLogOptions {
  format: 'jsonl' | 'csv';
  since?: number;
  until?: number;
  follow?: boolean;
}

type Row = Record<string, string | number | Date | string[] | null>;

const fieldsOf = (topic: LogTopic) => (schemaOf(topic) as { fields: { name: string; type: unknown }[] }).fields;

export async function printLog(gateway: Gateway, topic: LogTopic, { format, ...options }: PrintLogOptions) {
  const interrupted = new AbortController();
  if (options.follow) void untilInterrupted().then(() => interrupted.abort());
  if (format === 'csv') await write(csvHeader(fieldsOf(topic).map(({ name }) => name)));
  const print = printerFor(topic, format);
  for await (const rows of readLog(gateway, topic, { ...options, signal: interrupted.signal }))
    await write(print(rows));
}

export function printerFor(topic: LogTopic, format: PrintLogOptions['format']): (rows: object[]) => string {
  const fields = fieldsOf(topic);
  const times = fields.filter(({ type }) => JSON.stringify(type).includes('timestamp-millis'));
  function dated(given: object): Row {
    const row: Row = { ...given };
    for (const { name } of times) if (typeof row[name] === 'number') row[name] = new Date(row[name]);
    return row;
  }
  const cellOf = (value: Row[string] = null) => (Array.isArray(value) ? value.join('/') : value);
  if (format === 'csv')
    return (rows) => csvRows(rows.map(dated).map((row) => fields.map(({ name }) => cellOf(row[name]))));
  return (rows) => rows.map((row) => `${plain(JSON.stringify(dated(row)))}\n`).join('');
}
