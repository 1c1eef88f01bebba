// The fields of a command that have parts of their own.
import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import { lineKey } from '../contract/line-key.js';
import type { Line, MetadataEntry } from '../contract/types.js';
import { excerpt, invalid, missing, overLimit } from './bad-input.js';
import {
  checked,
  count,
  id,
  isbn,
  list,
  name,
  optional,
  optionalText,
  read,
  record,
  requiredText,
  sn,
  text,
} from './fields.js';

export const address = record({
  recipient: requiredText,
  line1: requiredText,
  line2: optionalText,
  district: optionalText,
  city: optionalText,
  region: optionalText,
  postalCode: optionalText,
  country: optionalText,
  phone: optionalText,
});

export const shipping = record({ carrier: optional(name), service: optional(name), note: optionalText });

const line = record(
  {
    isbn,
    /** Without it, the line asks for just the copies that it names. */
    quantity: count(LIMITS.copiesPerRequest).nullish(),
    sns: list(sn, LIMITS.namedSnsPerRequest).nullish(),
    /** The only ones that will do, in order of preference. */
    grades: list(name, LIMITS.grades).nullish(),
  },
  'the line',
);

/** One line for each book and choice of grades, in the order of first mention. */
export const lines = list(line, LIMITS.linesPerRequest).transform(
  checked((given) => {
    if (given.length === 0) throw invalid('', 'must not be empty');
    const books = new Map<string, Line>();
    const named = new Set<string>();
    let copies = 0;
    given.forEach((line, index) => {
      const sns = line.sns ?? [];
      const quantity = line.quantity ?? sns.length;
      if (quantity === 0) throw missing(`[${index}]: quantity`);
      if (sns.length > quantity)
        throw invalid(`[${index}]: sns`, `names ${sns.length} copies, but quantity is ${quantity}`);
      sns.forEach((sn, at) => {
        if (named.has(sn))
          throw invalid(`[${index}]: sns[${at}]`, `names ${excerpt(sn)} a second time in this request`);
        named.add(sn);
      });
      if ((copies += quantity) > LIMITS.copiesPerRequest) throw overLimit('', LIMITS.copiesPerRequest, 'copies in all');
      if (named.size > LIMITS.namedSnsPerRequest) throw overLimit('', LIMITS.namedSnsPerRequest, 'named SNs in all');
      const asked = { isbn: line.isbn, quantity, sns, grades: line.grades ? [...new Set(line.grades)] : [] };
      const book = books.get(lineKey(asked));
      if (book) Object.assign(book, { quantity: book.quantity + quantity, sns: book.sns.concat(sns) });
      else books.set(lineKey(asked), asked);
    });
    return [...books.values()];
  }),
);

/** Sorted by key, so that the same entries have the same digest. */
export const metadata = z.transform(
  checked((given: Readonly<Record<string, string>> | null | undefined): MetadataEntry[] => {
    if (given === null || given === undefined) return [];
    // A Map or a Date has no keys of its own, and would pass for empty.
    if (Object.prototype.toString.call(given) !== '[object Object]') throw invalid('', 'must be a plain object');
    if (Object.hasOwn(given, '__proto__')) throw invalid('', 'must not have the key "__proto__"');
    const keys = Object.keys(given).sort();
    if (keys.length > LIMITS.metadataEntries) throw overLimit('', LIMITS.metadataEntries, 'entries');
    return keys
      .filter((key) => (given[key] ?? null) !== null)
      .map((key) => ({ key: read(id, key, 'has a key that'), value: read(text, given[key], excerpt(key)) }));
  }),
);
