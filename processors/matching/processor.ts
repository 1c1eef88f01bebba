import { sumOf } from '../../src/collections.js';
import type { Processor } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { unlessBad } from '../../src/input/bad-input.js';
import { parseIsbn, type IsbnSettings } from '../../src/input/isbn.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { decide, type MatchingMessage } from './rules/decide.js';
import type { Stock } from './rules/stock.js';
import { StockStore, type MatchingSettings, type Sources } from './stock-store.js';

export function matchingProcessor(
  sources: Sources,
  settings: MatchingSettings & IsbnSettings,
): Processor<Stock, MatchingMessage> {
  const last = { hadDuplicate: false };
  return {
    name: 'matching',
    admission: {
      admit(value, recordKey) {
        const message = parseStockOperation(value, settings);
        checkRecordKey(recordKey, 'isbn', (key) => unlessBad(() => parseIsbn(key, settings)) === message.isbn);
        return { key: message.isbn, message };
      },
    },
    timers: null,
    weigh,
    subjectOf: (message) => ('news' in message ? message.news.sn : 'sn' in message ? message.sn : message.requestId),
    labelsOf: (message) => ({ requestId: ('requestId' in message && message.requestId) || undefined }),
    decide,
    open: (context) => new StockStore(context, sources, settings, last),
  };
}

function weigh(message: MatchingMessage): number {
  switch (message.kind) {
    case 'StockOperation':
    case 'Departed':
    case 'Reported':
      // It rewrites its whole book.
      return 3;
    case 'Decided':
      return 0;
    case 'Match':
      if (message.survey) return message.lines.length * message.warehouses.length;
      return sumOf(message.lines, (line) => line.quantity);
    case 'Release':
      return message.atMost;
    case 'Ship':
      return sumOf(message.shipments, (shipment) => shipment.sns.length) + message.missing.length;
  }
}
