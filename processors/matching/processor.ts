import { sumOf } from '../../src/collections.js';
import { parseIsbn } from '../../src/input/isbn.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import type { Processor } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import type { Candidates } from './candidates.js';
import { Matcher, type MatchingSettings } from './matcher.js';
import type { MatchingMessage } from './rules/decide.js';

export function matchingProcessor(candidates: Candidates, settings: MatchingSettings): Processor<MatchingMessage> {
  return {
    name: 'matching',
    admission: {
      admit(value, recordKey) {
        const message = parseStockOperation(value);
        checkRecordKey(recordKey, 'isbn', (key) => spells(key, message.isbn));
        return { key: message.isbn, message };
      },
    },
    timers: 'sweeps',
    weigh,
    own: (context) => new Matcher(context, candidates, settings),
  };
}

function spells(key: string, isbn: string): boolean {
  try {
    return key === isbn || parseIsbn(key) === isbn;
  } catch {
    return false;
  }
}

function weigh(message: MatchingMessage): number {
  switch (message.kind) {
    case 'StockOperation':
      return 1;
    case 'Match':
      return sumOf(message.lines, (line) => line.quantity);
    case 'Release':
      return message.atMost;
    case 'Ship':
      return sumOf(message.shipments, (shipment) => shipment.sns.length) + message.missing.length;
  }
}
