import type { MessageFor } from '../../../src/contract/topics.js';
import type { Context, Decision, Due, Step } from '../../../src/engine/processor.js';
import { StockContext } from './context.js';
import { onDeparted } from './exchanging.js';
import { onStockOperation } from './operations.js';
import { onMatch } from './reserving.js';
import { onRelease, onShip } from './settling.js';
import type { Stock } from './stock.js';

export type MatchingMessage = MessageFor<'matching'>;

/** The rules of matching. They change the step's stock in memory. */
export function decide(stock: Stock, message: MatchingMessage | Due, step: Context): Decision<Stock> {
  const context = new StockContext(stock, step);
  if (message.kind !== 'Due') apply(context, message);
  return { state: stock, out: context.out };
}

function apply(context: StockContext, message: MatchingMessage): void {
  switch (message.kind) {
    case 'StockOperation':
      return onStockOperation(context, message);
    case 'Match':
      return onMatch(context, message);
    case 'Release':
      return onRelease(context, message);
    case 'Departed':
      return onDeparted(context, message);
    case 'Ship':
      return onShip(context, message);
  }
}

/** One record for each level that the step changed, however often it did. */
export function publishLevels(stock: Stock, step: Step): void {
  for (const key of stock.changedLevels) {
    const { pool, backordered } = stock.pool(key);
    let available = 0;
    const grades: Record<string, number> = {};
    for (const source of stock.poolsFor(key)) {
      available += source.available;
      if (source.pool.grade) grades[source.pool.grade] = source.available;
    }
    const { isbn, warehouse, condition, partition } = pool;
    const value = {
      isbn,
      warehouse,
      condition,
      available,
      grades,
      backordered,
      version: step.nextNumber(partition),
      at: step.now,
    };
    step.send(partition, { to: 'levels', key, value });
  }
}
