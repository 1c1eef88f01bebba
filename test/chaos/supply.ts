import type { Db } from 'mongodb';
import { chunked, range } from '../../src/collections.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import type { Gateway } from '../../src/kafka/gateway.js';
import type { Upstream } from './upstream.js';
import { isLoose, stockFor, storyOf } from './workload.js';

const STOCKING_LIMIT_MS = 300_000;

/** Returns a function that tops upstream up to so many untold stories, once their copies are in stock. */
export function supplier(seed: number, upstream: Upstream, gateway: Gateway, platformDb: Db) {
  let made = 0;
  return async (wanted: number): Promise<void> => {
    const stories = range(Math.max(0, Math.ceil(wanted) - upstream.untold.length)).map(() => storyOf(seed, made++));
    const stock = stories.flatMap(stockFor);
    const operations = stock.map((copy) => parseStockOperation({ ...copy, operationId: 'opening' }));
    await applyStock(gateway, chunked(operations, 1_000), () => {}, AbortSignal.timeout(STOCKING_LIMIT_MS));
    // Only now, since a copy that leaves before it is received needs an operator.
    const shelf = stock
      .filter(isLoose)
      .map(({ sn, ...copy }) => ({ _id: sn, ...copy, condition: 'good', writtenOff: false }));
    if (shelf.length > 0) await platformDb.collection<{ _id: string }>('copies').insertMany(shelf);
    for (const copy of stock) upstream.copies.push(copy);
    for (const story of stories) upstream.untold.push(story);
  };
}
