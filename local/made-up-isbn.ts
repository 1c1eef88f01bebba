import { checkDigit13 } from '../src/input/isbn.js';

/** A valid ISBN-13 for each number below a billion. */
export function madeUpIsbn(number: number): string {
  const body = `978${String(number).padStart(9, '0')}`;
  return `${body}${checkDigit13(body)}`;
}
