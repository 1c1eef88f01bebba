import { sumOf } from '../../src/collections.js';
import type { Processor } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { unlessBad } from '../../src/input/bad-input.js';
import { parseIsbn, type IsbnSettings } from '../../src/input/isbn.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import type { Sources } from './loader.js';
import { decide, type MatchingMessage } from './rules/decide.js';
import type { Stock } from './rules/stock.js';
import { StockStore, type MatchingSettings } from './stock-store.js';

export function matchingProcessor(
  sources: Sources,
  settings: MatchingSettings & IsbnSettings,
): Processor<Stock, MatchingMessage> {
  return {
    name: 'matching',
    admission: {
      admit(value, recordKey) {
        const message = parseStockOperation(value, settings);
        checkRecordKey(recordKey, 'isbn', (key) => unlessBad(() => parseIsbn(key, settings)) === message.isbn);
        return { key: message.isbn, message };
      },
    },
    timers: 'sweeps',
    weigh,
    subjectOf: (message) => ('sn' in message ? message.sn : message.requestId),
    decide,
    open: (context) => new StockStore(context, sources, settings),
  };
}

function weigh(message: MatchingMessage): number {
  switch (message.kind) {
    case 'StockOperation':
    case 'Departed':
      return 1;
    case 'Match':
      return sumOf(message.lines, (line) => line.quantity) * Math.max(1, message.warehouses.length);
    case 'Release':
      return message.atMost;
    case 'Ship':
      return sumOf(message.shipments, (shipment) => shipment.sns.length) + message.missing.length;
  }
}
