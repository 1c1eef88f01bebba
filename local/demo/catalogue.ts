// Made-up stock and customers. The titles are real; their ISBNs are not.
import { range } from '../../src/collections.js';
import type { Condition, StockOperation } from '../../src/contract/types.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { madeUpIsbn } from '../made-up-isbn.js';

export interface Book {
  title: string;
  isbn: string;
}

function book(number: number, title: string): Book {
  return { title, isbn: madeUpIsbn(number) };
}

export const BOOKS = {
  emma: book(1, 'Emma'),
  dracula: book(2, 'Dracula'),
  walden: book(3, 'Walden'),
  kokoro: book(4, 'Kokoro'),
  candide: book(5, 'Candide'),
  middlemarch: book(6, 'Middlemarch'),
};

/** Never in stock, so it is only ever backordered or rejected. */
export const SCARCE_BOOK = book(7, 'Flatland');

export const SUPPLIER = 'Example Press';

export const addressOf = (recipient: string) => ({ recipient, line1: '1 Example Street', city: 'Sample Town' });

/** Makes receipts for new copies, with SNs that count up. */
export function supplier(): (book: Book, count: number, condition?: Condition) => StockOperation[] {
  let last = 0;
  return ({ isbn }, count, condition = 'good') =>
    range(count).map(() => {
      const sn = `SN-${String(++last).padStart(6, '0')}`;
      return parseStockOperation({ operationId: 'delivery', sn, isbn, condition, supplier: SUPPLIER });
    });
}
