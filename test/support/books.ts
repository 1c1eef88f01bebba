import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';

export const ADDRESS = { recipient: 'Example Reader', line1: '1 Example Street', city: 'Sample' };

/** A valid ISBN-13 for each number. */
export function isbn(number: number): string {
  const body = `978${String(number).padStart(9, '0')}`;
  const sum = [...body].reduce((total, digit, index) => total + Number(digit) * (index % 2 ? 3 : 1), 0);
  return body + ((10 - (sum % 10)) % 10);
}

let lastNumber = 1_000;

/** An ISBN that no other test has, in the given one of four partitions if that matters. */
export function newIsbn(partition?: number): string {
  for (;;) {
    const book = isbn(++lastNumber);
    if (partition === undefined || partitionOf(book, 4) === partition) return book;
  }
}

/** Copies whose SNs sort in the order of their age. */
export function copiesOf(book: string, count: number, fields = {}) {
  return range(count).map((index) => ({ sn: `${book}-${String(index + 1).padStart(5, '0')}`, isbn: book, ...fields }));
}

/** A reserve as upstream writes it, for `{ [isbn]: quantity }`. Each request has a recipient of its own. */
export function reserve(requestId: string, quantities: Record<string, number>, fields = {}) {
  const lines = Object.entries(quantities).map(([isbn, quantity]) => ({ isbn, quantity }));
  return { requestId, businessType: 'purchase', address: { ...ADDRESS, recipient: requestId }, lines, ...fields };
}
