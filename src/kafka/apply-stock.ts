import type { StockEvent, StockOperation } from '../contract/types.js';
import { toStockOperationRecord } from '../input/stock-operation.js';
import type { Gateway } from './gateway.js';

/** What an operation and its answer have in common. */
export const keyOf = ({ sn, isbn, operationId }: StockOperation | StockEvent) => `${sn || isbn}\n${operationId}`;

/** Sending pauses while so many are unanswered, which bounds memory whatever the size of the input. */
const UNANSWERED_LIMIT = 20_000;

/** Sends stock operations, which must have ids, and passes on the first answer to each. Resolves after the last. */
export async function applyStock(
  gateway: Gateway,
  batches: AsyncIterable<StockOperation[]> | Iterable<StockOperation[]>,
  onAnswer: (event: StockEvent) => void,
  signal?: AbortSignal,
): Promise<void> {
  const tail = await gateway.tail('stockEvents', { from: 'end', follow: true });
  const events = tail[Symbol.asyncIterator]();
  const close = () => void tail.close();
  signal?.addEventListener('abort', close);
  const unanswered = new Set<string>();

  async function readUntil(atMost: number): Promise<void> {
    while (unanswered.size > atMost) {
      signal?.throwIfAborted();
      const { value } = await events.next();
      for (const event of value?.values ?? []) if (unanswered.delete(keyOf(event))) onAnswer(event);
    }
  }

  try {
    for await (const operations of batches) {
      signal?.throwIfAborted();
      for (const operation of operations) unanswered.add(keyOf(operation));
      await gateway.send('stock', operations.map(toStockOperationRecord));
      await readUntil(UNANSWERED_LIMIT);
    }
    await readUntil(0);
  } finally {
    signal?.removeEventListener('abort', close);
    await tail.close();
  }
}
