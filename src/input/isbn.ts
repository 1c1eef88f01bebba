import { BadInput, excerpt } from './bad-input.js';

const MAX_LENGTH = 200;
const NOT_A_BOOK = 'is not a book: an ISBN-13 starts with 978 or 979';
const CLEAN = /^97(?:8\d|9[1-9])\d{9}$/;
/** GS1 leaves the prefixes 20 to 29 to shops, for use within their own walls. */
const SHOP_EAN = /^2\d{12}$/;
const TEXT_GUARD = /^="(.*)"$|^'(.*)$/;
const LABEL = /^(?:URN:)?(?:ISBN|EAN)(?:[- ]?1[03](?=[:\s]))?[:\s]*/;
/** A Chinese classification such as `/I·12`, or a binding such as `(pbk.)`. */
const SUFFIX = /\/\s*[A-Z].*$|\([^\d()]*\)$/;
const SCIENTIFIC = /^(\d)(?:[.,](\d+))?E\+?(\d+)$/;
const ZERO_DECIMALS = /^(\d+)[.,]0+$/;
const SEPARATORS = /[\s\p{Pd}−.,]/gu;
/** An ISBN among other text. An ISBN-13 that lost digits must not pass for an ISBN-10. */
const WHOLE_ISBN = /(?<!\d)(?:97[89](?:[- ]?\d){10}|(?!97[89] )\d(?:[- ]?\d){8}[- ]?[\dX])(?!-?\d)/g;
const DAMAGED_ISBN = /\d(?:-?\d){8}/;
/** Nothing but one number, however it is grouped. After a whole ISBN and a space, 12.95 is a price. */
const NUMBER = /^(?!.*\d{9}[\dX][.,]?\s+\d+[.,]\d\d$|.*-[\dX]\s+\d+[.,]\d\d$)[\d\s.,−-]+(?:X|E\+?\d+)?$/;
/** What a catalogue may put before the number. */
const OPENING = /^[\s[({<"'【]*(?:[$|]A\s*)?(?:ISBN(?:[- ]?1[03](?=[:\s]))?[:\s]*)?$/;

export interface IsbnSettings {
  /** Whether a shop's own EAN-13 may stand for a book that has no ISBN. */
  shopEans?: boolean;
}

/** The ISBN-13 of a book, from any way in which people type, scan, catalogue or export an ISBN. */
export function parseIsbn(text: unknown, settings: IsbnSettings = {}): string {
  const isbn = parseIsbnOrShopEan(text);
  refuseShopEan(isbn, settings);
  return isbn;
}

/** Takes what `parseIsbnOrShopEan` gave. */
export function refuseShopEan(isbn: string, { shopEans }: IsbnSettings): void {
  if (shopEans || !isbn.startsWith('2')) return;
  const cause = `${NOT_A_BOOK}, and a shop's own number needs OUTBOUND_SHOP_EANS=true`;
  throw new BadInput('invalid-isbn', `isbn ${excerpt(isbn)} ${cause}`);
}

export function parseIsbnOrShopEan(text: unknown): string {
  if (typeof text === 'string') {
    return CLEAN.test(text) && hasCheckDigit13(text) ? text : fromEntry(text);
  }
  if (typeof text === 'number' && Number.isSafeInteger(text) && text > 0) return fromEntry(String(text));
  if (text === null || text === undefined) throw new BadInput('missing-field', 'isbn is required');
  throw new BadInput('invalid-isbn', 'isbn must be text');
}

/** Null for text that is no ISBN. */
export function isbnIn(text: string, settings?: IsbnSettings): string | null {
  try {
    return /\d/.test(text) ? parseIsbn(text, settings) : null;
  } catch {
    return null;
  }
}

type Refuse = (cause: string) => BadInput;

/** One number, or a catalogue's entry: the ISBN first, and then a binding, a volume, a price or the ISBN again. */
function fromEntry(text: string): string {
  const refuse: Refuse = (cause) => new BadInput('invalid-isbn', `isbn ${excerpt(text)} ${cause}`);
  if (text.length > MAX_LENGTH) throw refuse('is too long');

  const entry = undecorate(text);
  const found = [...entry.matchAll(WHOLE_ISBN)];
  const number = entry.replace(SUFFIX, '').trim();
  const isEntry = found.length > 1 || !NUMBER.test(number);
  if (!found[0] || !isEntry) return fromNumber(number, refuse);

  const rest = entry.replace(WHOLE_ISBN, ' ');
  if (!OPENING.test(entry.slice(0, found[0].index)) || DAMAGED_ISBN.test(rest)) throw refuse('is not an ISBN');
  const [isbn = '', other] = new Set(found.map(([digits]) => fromNumber(digits, refuse)));
  if (other) throw refuse(`is not an ISBN, but names two books: ${isbn} and ${other}`);
  return isbn;
}

function fromNumber(text: string, refuse: Refuse): string {
  let bare = text;
  const [, whole, fraction = '', exponent] = SCIENTIFIC.exec(bare) ?? [];
  if (whole !== undefined) {
    if (fraction.length < Number(exponent)) {
      throw refuse(
        'was rounded by a spreadsheet and its last digits are lost: format the column as text and enter it again',
      );
    }
    bare = `${whole}${fraction.slice(0, Number(exponent))}.${fraction.slice(Number(exponent))}0`;
  }
  bare = bare.replace(ZERO_DECIMALS, '$1');
  const digits = bare.replace(SEPARATORS, '');
  if (!/^(?:\d+|\d{6,9}X)$/.test(digits) || /^0+$/.test(digits)) throw refuse('is not an ISBN');

  // A spreadsheet drops leading zeros, but only from a value without hyphens.
  const lostZeros = digits === bare && digits.length >= 7 && digits.length < 10;
  if (digits.length === 10 || lostZeros) {
    const isbn10 = digits.padStart(10, '0');
    if (!hasCheckDigit10(isbn10))
      throw refuse(lostZeros ? 'is too short: an ISBN has 10 or 13 digits' : 'has a wrong check digit');
    const body = `978${isbn10.slice(0, 9)}`;
    return `${body}${checkDigit13(body)}`;
  }

  // A scanner may add a zero in front (GTIN-14), or a price of two or five digits behind.
  const ean = /^0(\d{13})$|^(\d{13})(?:\d{2}|\d{5})?$/.exec(digits);
  const isbn = ean?.[1] ?? ean?.[2];
  if (isbn === undefined) throw refuse(`has ${digits.length} digits: an ISBN has 10 or 13`);
  if (isbn.startsWith('9790')) throw refuse('is printed music (979-0), not a book');
  if (!CLEAN.test(isbn) && !SHOP_EAN.test(isbn)) throw refuse(NOT_A_BOOK);
  if (!hasCheckDigit13(isbn)) throw refuse('has a wrong check digit');
  return isbn;
}

function undecorate(text: string): string {
  const plain = text
    .normalize('NFKC')
    .replace(/\p{Cf}/gu, '')
    .replace(/\p{Pd}/gu, '-')
    .toUpperCase()
    .trim();
  return plain.replace(TEXT_GUARD, '$1$2').replace(LABEL, '').trim();
}

const digitAt = (digits: string, index: number) => digits.charCodeAt(index) - 48;

export function checkDigit13(digits: string): number {
  let sum = 0;
  for (let i = 0; i < 12; i += 2) sum += digitAt(digits, i) + 3 * digitAt(digits, i + 1);
  return (10 - (sum % 10)) % 10;
}

const hasCheckDigit13 = (digits: string) => checkDigit13(digits) === digitAt(digits, 12);

function hasCheckDigit10(digits: string): boolean {
  let sum = digits.endsWith('X') ? 10 : digitAt(digits, 9);
  for (let i = 0; i < 9; i++) sum += (10 - i) * digitAt(digits, i);
  return sum % 11 === 0;
}
