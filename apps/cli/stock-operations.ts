// The commands that apply one stock operation to some copies or books.
import { randomUUID } from 'node:crypto';
import type { Db } from 'mongodb';
import { findCopiesOf, findHoldersOf, findPlacedCopies } from '../../processors/matching/index.js';
import { findRequest } from '../../processors/requests/index.js';
import { chunked } from '../../src/collections.js';
import type { StockEvent, StockOperation } from '../../src/contract/types.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { parseBooks } from '../../src/input/stock-query.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import { counted, say, sayJson, warn } from './output.js';
import { NO_WORKER_HINT, patiently } from './support.js';

/** The flags that are not named here are fields of the operation. */
export interface OperationOptions {
  operationId?: string;
  request?: string;
  timeout?: number;
  json?: boolean;
}

const OPERATIONS_PER_SEND = 1_000;

export async function changeCopies(
  { config, db, gateway }: Deployment,
  operation: string,
  given: string[],
  { operationId, request, timeout, json, ...fields }: OperationOptions,
): Promise<void> {
  const sns = given.length === 0 && request !== undefined ? await shippedFor(db, request) : given;
  const copies = await findPlacedCopies(db, sns);
  const unknown = sns.filter((sn) => !copies.has(sn));
  if (unknown.length > 0) throw new ActionNeeded(`No copy has SN ${unknown.join(', ')}. Nothing was changed.`);

  const common = { ...fields, operation, operationId: operationId ?? randomUUID() };
  // Runs without an id are not repeats of each other, so one that waits in Kafka must name the sale that it means.
  const namesSale = operation === 'restock' && operationId === undefined;
  const operations = Array.from(copies.values(), ({ _id: sn, isbn, holder }) =>
    parseStockOperation({ ...common, sn, isbn, requestId: request ?? (namesSale ? holder : null) }, config),
  );
  for (const event of await answersFor(gateway, operations, timeout)) {
    if (event.outcome === 'refused') process.exitCode = 1;
    await (json ? sayJson(event) : say(`${event.sn}  ${outcomeOf(event)}`));
  }
}

export async function changeBooks(
  { config, db, gateway }: Deployment,
  operation: string,
  given: string[],
  { operationId = randomUUID(), timeout, json, ...fields }: OperationOptions,
): Promise<void> {
  const operations = parseBooks(given, config).map((isbn) =>
    parseStockOperation({ ...fields, operation, operationId, isbn }, config),
  );
  for (const event of await answersFor(gateway, operations, timeout)) {
    if (event.outcome === 'refused') process.exitCode = 1;
    const holders = operation === 'block' ? await findHoldersOf(db, event.isbn) : [];
    if (json) await sayJson({ ...event, holders });
    else await say(`${event.isbn}  ${outcomeOf(event)}`);
    for (const { requestId, sns } of json ? [] : holders) await say(`  ${requestId} has ${sns.join(', ')}`);
    if (holders.length > 0 && !json)
      await say('An order that the platform has still ships. Pause, amend or cancel its request.');
  }
}

const outcomeOf = ({ outcome, reason, detail }: StockEvent) => (reason ? `${outcome} (${reason}): ${detail}` : outcome);

async function answersFor(gateway: Gateway, operations: StockOperation[], timeout?: number) {
  const events: StockEvent[] = [];
  await patiently(timeout, (progress, signal) => {
    const report = () => progress.update(`${events.length} of ${operations.length} answered`, NO_WORKER_HINT);
    report();
    return applyStock(
      gateway,
      chunked(operations, OPERATIONS_PER_SEND),
      (event) => (events.push(event), report()),
      signal,
    );
  });
  return events;
}

async function shippedFor(db: Db, requestId: string): Promise<string[]> {
  const request = await findRequest(db, requestId);
  if (!request) throw new ActionNeeded(`There is no request ${JSON.stringify(requestId)}.`);
  const copies = await findCopiesOf(db, requestId);
  const shipped = copies.filter(({ status }) => status === 'shipped').map(({ sn }) => sn);
  const held = copies.filter(({ status }) => status === 'held').length;
  if (shipped.length === 0 && !request.state.endsWith('shipped'))
    throw new ActionNeeded(`${requestId} is ${request.state}, and has no shipped copy to restock.`);
  if (shipped.length === 0) warn(`All that ${requestId} shipped is back already.`);
  if (held > 0) warn(`${requestId} has yet to ship ${counted(held, 'copy', 'copies')}. Run this again for the rest.`);
  return shipped;
}
