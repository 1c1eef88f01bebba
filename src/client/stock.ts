// Stock operations whose sender waits for the answers. The HTTP API shares this with the client.
import { randomUUID } from 'node:crypto';
import { chunked, required } from '../collections.js';
import type { StockEvent, StockOperation } from '../contract/types.js';
import { BadInput } from '../input/bad-input.js';
import type { IsbnSettings } from '../input/isbn.js';
import { parseStockOperation } from '../input/stock-operation.js';
import { applyStock, keyOf } from '../kafka/apply-stock.js';
import type { Gateway } from '../kafka/gateway.js';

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
  gateway: Gateway,
  operations: StockOperation[],
  signal: AbortSignal,
  onSent?: () => void,
): Promise<StockEvent[]> {
  function* batches() {
    yield* chunked(operations, OPERATIONS_PER_SEND);
    onSent?.();
  }
  const answers = new Map<string, StockEvent>();
  await applyStock(gateway, batches(), (event) => answers.set(keyOf(event), event), signal);
  return operations.map((operation) => required(answers.get(keyOf(operation)), 'answer'));
}
