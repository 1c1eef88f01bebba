import type { Address, Shipping } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';

const WIDTH_FORMS = /[\uff00-\uffef]+/g;
const INVISIBLE = /[\u200b\ufeff]/g;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー]/u;
const LETTER = /[\p{L}\p{M}]/u;
/** A plus stays: with it, the first digits are a country's. */
const PHONE_PUNCTUATION = /[\s\p{Pd}\u2212()./]/gu;
const DIGIT = /\p{N}/u;

/** Requests with the same key may share a package. It is a digest, so that no address shows in a Kafka key. */
export function destinationKey(
  warehouse: string,
  businessType: string,
  address: Address,
  shipping: Shipping | null = null,
): string {
  const { recipient, line1, line2, city, region, country, postalCode, phone } = address;
  return digestOf(
    [
      warehouse,
      businessType,
      ...[recipient, line1, line2, city, region, country].map(fold),
      fold(postalCode).replaceAll(' ', ''),
      fold(phone).replace(PHONE_PUNCTUATION, ''),
    ],
    { district: fold(address.district) || null, shipping: shippingOf(shipping) },
  );
}

/** Null for a shipping that asks for nothing. */
export function shippingOf(shipping: Shipping | null | undefined): unknown[] | null {
  const fields = shipping ? [shipping.carrier, shipping.service, shipping.note] : [];
  return fields.some((field) => field !== null) ? fields : null;
}

/** Folds case, width and spacing. A space stays where it parts two words or two numbers: Ann Abel is not Anna Bel. */
export function fold(text: string | null): string {
  const words = (text ?? '')
    .replace(WIDTH_FORMS, (forms) => forms.normalize('NFKC'))
    .replace(INVISIBLE, '')
    .normalize('NFC')
    .toLowerCase()
    .trim();
  return words.replace(/(?<=(\S))\s+(?=(\S))/gu, (_, left: string, right: string) => (parts(left, right) ? ' ' : ''));
}

function parts(left: string, right: string): boolean {
  if (DIGIT.test(left) && DIGIT.test(right)) return true;
  return [left, right].every((character) => LETTER.test(character) && !UNSPACED_SCRIPT.test(character));
}
