import { InvalidArgumentError, Option, type Command } from 'commander';
import { REQUEST_STATES, type RequestSummary } from '../../../processors/requests/index.js';
import { LARGEST_PAGE } from '../../../src/input/parameters.js';
import { csvHeader, csvRows } from '../csv.js';
import { say, sayJson, warn, write } from '../output.js';
import { jsonOption, wholeNumber, withDeployment } from '../support.js';

interface ListOptions {
  paused?: boolean;
  metadata?: Record<string, string>;
  limit: number;
  all?: boolean;
  cursor?: string;
  format: keyof typeof PRINTERS;
  json?: boolean;
}

export function addListCommand(program: Command): void {
  program
    .command('list')
    .description('list requests, newest first')
    .option('--state <states>', `with commas between several: ${REQUEST_STATES.join(', ')}`, (more, given?: string) =>
      given ? `${given},${more}` : more,
    )
    .option('--paused', 'only those that are paused')
    .option('--no-paused', 'only those that are not')
    .option('--source <name>', 'the service that sent it')
    .option('--business-type <name>')
    .option('--warehouse <name>', 'any of those that it may draw on')
    .option('--since <time>', 'started at or after an ISO 8601 time, or within a duration such as 2h')
    .option('--until <time>', 'started before it')
    .option('--entered-since <time>', 'entered its state at or after it')
    .option('--entered-until <time>', 'entered its state before it')
    .option('--recipient <name>', 'the whole name, or some of its words')
    .option('--phone <number>')
    .option('--isbn <isbn>', 'one of its books')
    .option('--request-id <id>', 'in any case or punctuation')
    .option('--tracking-number <number>')
    .option('--order-id <id>', "the platform's id of one of its orders")
    .option('--metadata <key=value>', 'for the key that OUTBOUND_SEARCH_KEY names', readEntry)
    .option('--limit <count>', 'how many to print', wholeNumber(Number.MAX_SAFE_INTEGER), 50)
    .addOption(new Option('--all', 'print every one').conflicts('limit'))
    .option('--cursor <cursor>', 'go on where an earlier list stopped')
    .addOption(new Option('--format <format>').choices(Object.keys(PRINTERS)).default('text'))
    .addOption(jsonOption().conflicts('format'))
    .action(list);
}

function readEntry(text: string): Record<string, string> {
  const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('Give a key and its value, such as customerId=1042.');
  return { [`metadata.${key}`]: value };
}

function list({ paused, metadata, limit, all, cursor: from, format, json, ...filters }: ListOptions) {
  return withDeployment(async (deployment) => {
    const { listRequests } = await import('../../operations/queries/list.js');
    const query = { ...filters, ...metadata, paused: paused?.toString() };
    let [cursor, printed] = [from, 0];
    do {
      const size = Math.min(LARGEST_PAGE, all ? Infinity : limit - printed);
      const page = await listRequests(deployment, { ...query, limit: String(size), cursor });
      if (format === 'csv' && printed === 0) await write(csvHeader(COLUMNS));
      for (const request of page.requests) await PRINTERS[json ? 'jsonl' : format](request);
      printed += page.requests.length;
      cursor = page.cursor ?? undefined;
    } while (cursor && (all || printed < limit));
    if (printed === 0) warn('No request fits.');
    if (cursor) warn(`There are more. Add --all, or --cursor ${cursor}`);
  });
}

const COLUMNS = [
  ...(['requestId', 'state', 'attempt', 'reason', 'paused', 'startedAt', 'since', 'source', 'businessType'] as const),
  ...(['warehouse', 'quantity', 'orderIds', 'trackingNumbers', 'metadata'] as const),
];

function rowOf({ packages, paused, metadata, startedAt, since, ...rest }: RequestSummary) {
  return {
    ...rest,
    paused: paused && new Date(paused.since),
    startedAt: new Date(startedAt),
    since: new Date(since),
    orderIds: packages.flatMap(({ orderId }) => orderId ?? []).join(' '),
    trackingNumbers: packages.flatMap(({ trackingNumbers }) => trackingNumbers).join(' '),
    metadata: Object.keys(metadata).length > 0 ? JSON.stringify(metadata) : null,
  };
}

const PRINTERS = {
  text(request: RequestSummary) {
    const { startedAt, since, state, paused, requestId, source, warehouse, reason } = request;
    const standing = (paused ? `${state}, paused` : state).padEnd('partially-shipped'.length);
    const words = [startedAt, standing, requestId, source, warehouse, reason, rowOf(request).trackingNumbers];
    return say([...words, `since ${since}`].filter(Boolean).join('  '));
  },
  jsonl: sayJson,
  csv(request: RequestSummary) {
    const row = rowOf(request);
    return write(csvRows([COLUMNS.map((column) => row[column])]));
  },
};
