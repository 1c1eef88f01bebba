import { LIMITS } from '../contract/limits.js';
import { missing } from './bad-input.js';
import { isbn, list, read } from './fields.js';
import { refuseShopEan, type IsbnSettings } from './isbn.js';

const BOOKS = list(isbn, LIMITS.booksPerQuery);

/** The books whose levels are asked for, each once, from one ISBN or a list. */
export function parseBooks(given: unknown, settings: IsbnSettings): string[] {
  const isbns = read(BOOKS, [given ?? []].flat(), 'isbn');
  if (isbns.length === 0) throw missing('isbn');
  for (const book of isbns) refuseShopEan(book, settings);
  return [...new Set(isbns)];
}
