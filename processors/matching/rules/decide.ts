import type { MessageFor } from '../../../src/contract/topics.js';
import type { Context, Decision, Due } from '../../../src/engine/processor.js';
import { serveBackorders } from './backorders.js';
import { StockContext } from './context.js';
import { onDeparted } from './exchanging.js';
import { onStockOperation } from './operations.js';
import { onReported } from './reports.js';
import { onDecided, onMatch } from './reserving.js';
import { onRelease, onShip } from './settling.js';
import type { Stock } from './stock.js';

export type MatchingMessage = MessageFor<'matching'>;

/** The rules of matching. They change the stock in place: a copy for each message would cost more than matching does. */
export function decide(stock: Stock, message: MatchingMessage | Due, step: Context): Decision<Stock> {
  const context = new StockContext(stock, step);
  if (message.kind !== 'Due') apply(context, message);
  for (const book of stock.restocked) {
    stock.restocked.delete(book);
    serveBackorders(context, book);
  }
  return { state: stock, out: context.out };
}

function apply(context: StockContext, message: MatchingMessage): void {
  switch (message.kind) {
    case 'StockOperation':
      return onStockOperation(context, message);
    case 'Reported':
      return onReported(context, message);
    case 'Match':
      return onMatch(context, message);
    case 'Decided':
      return onDecided(context, message);
    case 'Release':
      return onRelease(context, message);
    case 'Departed':
      return onDeparted(context, message);
    case 'Ship':
      return onShip(context, message);
  }
}
