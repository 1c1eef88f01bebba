import { LIMITS } from '../contract/limits.js';
import type { Line } from '../contract/types.js';
import { BadInput, excerpt } from './bad-input.js';
import {
  type Fields,
  invalid,
  isAbsent,
  isObject,
  overLimit,
  readCount,
  readList,
  readSn,
  refuseUnknown,
} from './fields.js';
import { parseIsbn } from './isbn.js';

/** Without a quantity, a line asks for just the copies it names. */
export type LineInput =
  | { isbn: string; quantity: number; sns?: readonly string[] | null }
  | { isbn: string; quantity?: null; sns: readonly string[] };

const LINE_FIELDS = new Set(['isbn', 'quantity', 'sns']);

/** One line for each book, in the order of first mention. */
export function readLines(value: unknown): Line[] {
  const items = readList(value, 'lines', LIMITS.linesPerRequest);
  if (items.length === 0) throw invalid('lines', 'must not be empty');

  const books = new Map<string, Line>();
  const named = new Set<string>();
  let copies = 0;
  for (let index = 0; index < items.length; index++) {
    const line = readLineAt(index, items[index], named);
    copies += line.quantity;
    if (copies > LIMITS.copiesPerRequest) throw overLimit('lines', LIMITS.copiesPerRequest, 'copies in all');
    if (named.size > LIMITS.namedSnsPerRequest) throw overLimit('lines', LIMITS.namedSnsPerRequest, 'named SNs in all');

    const book = books.get(line.isbn);
    if (book) {
      book.quantity += line.quantity;
      book.sns.push(...line.sns);
    } else {
      books.set(line.isbn, line);
    }
  }
  return [...books.values()];
}

/** Spells out the line's place only for an error, which keeps string building off the hot path. */
function readLineAt(index: number, item: unknown, named: Set<string>): Line {
  if (!isObject(item)) throw invalid(`lines[${index}]`, 'must be an object');
  try {
    return readLine(item, named);
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    throw new BadInput(error.reason, `lines[${index}]: ${error.message}`);
  }
}

function readLine(fields: Fields, named: Set<string>): Line {
  refuseUnknown(fields, 'the line', LINE_FIELDS);
  const isbn = parseIsbn(fields.isbn);
  const sns = isAbsent(fields.sns) ? [] : readNamedSns(fields.sns, named);
  const quantity = readCount(fields.quantity ?? (sns.length || null), 'quantity', LIMITS.copiesPerRequest);
  if (sns.length > quantity) throw invalid('sns', `names ${sns.length} copies, but quantity is ${quantity}`);
  return { isbn, quantity, sns };
}

function readNamedSns(value: unknown, named: Set<string>): string[] {
  return Array.from(readList(value, 'sns', LIMITS.namedSnsPerRequest), (item, index) => {
    const sn = readSn(item, `sns[${index}]`);
    if (named.has(sn)) throw invalid(`sns[${index}]`, `names ${excerpt(sn)} a second time in this request`);
    named.add(sn);
    return sn;
  });
}
