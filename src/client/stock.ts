// Stock operations whose sender waits for the answers. The HTTP API shares this with the client.
import { randomUUID } from 'node:crypto';
import { chunked, required } from '../collections.js';
import type { StockEvent, StockOperation } from '../contract/types.js';
import { BadInput } from '../input/bad-input.js';
import type { IsbnSettings } from '../input/isbn.js';
import { parseStockOperation, toStockOperationRecord } from '../input/stock-operation.js';
import { keyOf } from '../kafka/apply-stock.js';
import type { Gateway } from '../kafka/gateway.js';
import type { StockWatcher } from './watcher.js';

const OPERATIONS_PER_SEND = 1_000;

/** Checks one operation or a list. Each gets an id if it has none, since its answer is recognised by that. */
export function readOperations(input: unknown, settings: IsbnSettings): StockOperation[] {
  const batchId = randomUUID();
  const keys = new Set<string>();
  return (Array.isArray(input) ? input : [input]).map((value, index) => {
    try {
      const operation = parseStockOperation(value, settings);
      operation.operationId ??= `${batchId}/${index}`;
      if (keys.has(keyOf(operation))) throw new BadInput('invalid-field', 'operationId is used twice for this sn');
      keys.add(keyOf(operation));
      return operation;
    } catch (error) {
      if (!(error instanceof BadInput) || !Array.isArray(input)) throw error;
      throw new BadInput(error.reason, `[${index}]: ${error.message}`);
    }
  });
}

/** The answers, in the order of the operations. */
export async function answersTo(
  { gateway, stockWatcher }: { gateway: Gateway; stockWatcher: StockWatcher },
  operations: StockOperation[],
  signal: AbortSignal,
  onSent?: () => void,
): Promise<StockEvent[]> {
  const answers = new Map<string, StockEvent>();
  const add = (event: StockEvent) => answers.set(keyOf(event), answers.get(keyOf(event)) ?? event);
  const watch = await stockWatcher.watch(operations.map(keyOf), { add });
  signal.addEventListener('abort', watch.bell.ring);
  try {
    for (const some of chunked(operations, OPERATIONS_PER_SEND)) {
      signal.throwIfAborted();
      await gateway.send('stock', some.map(toStockOperationRecord));
    }
    onSent?.();
    while (answers.size < operations.length) {
      signal.throwIfAborted();
      if (watch.failure) throw watch.failure;
      await watch.bell.wait();
    }
  } finally {
    stockWatcher.forget(watch);
  }
  return operations.map((operation) => required(answers.get(keyOf(operation)), 'answer'));
}
