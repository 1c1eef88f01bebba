// What a request can be found by, spelt so that case, width, accents, spaces and punctuation do not count.
import { digestOf } from '../../src/digest.js';
import { foldName } from '../../src/warehouses.js';
import type { Request } from './request.js';

/** Enough to tell phones apart, and fewer than any has without its country and area. */
const PHONE_DIGITS = 7;
/** A country or a trunk prefix comes before these, and may be on one side only. */
const NATIONAL_DIGITS = 9;
const WORDS_OF_A_NAME = 8;

const wordsOf = (text: string): string[] =>
  foldName(text)
    .normalize('NFD')
    .replace(/[\u0300-\u036f]/g, '')
    .match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
const squeezed = (text: string) => wordsOf(text).join('');
const digitsOf = (phone = '') =>
  phone
    .normalize('NFKC')
    .replace(/(?<=\d.*)(ext|x|#|转).*|\(0\)|\D/gi, '')
    .replace(/^0+/, '')
    .slice(-NATIONAL_DIGITS);

/** The whole, any words that follow each other, the surname at the other end, and no middle names. */
function spellingsOf(name: string): string[] {
  const words = wordsOf(name);
  const first = words.slice(0, WORDS_OF_A_NAME);
  const runs = first.flatMap((_, from) => first.slice(from).map((_, more) => first.slice(from, from + more + 1)));
  const turned = [1, -1].map((at) => [...words.slice(at), ...words.slice(0, at)]);
  return [words, ...turned, [...words.slice(0, 1), ...words.slice(1).slice(-1)], ...runs].map((some) => some.join(''));
}

const parcelsOf = ({ parts, timeline }: Request) => [
  ...parts,
  ...timeline.flatMap(({ parcel }) => (parcel ? { orderId: parcel.orderId, tracking: parcel.shipments } : [])),
];

interface Kind {
  /** The spellings that find this request. */
  of(request: Request): string[];
  spell(typed: string): string;
}

/** Those that fit the fewest requests come first. */
const KINDS = {
  requestId: { of: ({ _id }) => [squeezed(_id)], spell: squeezed },
  trackingNumber: {
    of: (request) => parcelsOf(request).flatMap(({ tracking }) => tracking.map((it) => squeezed(it.trackingNumber))),
    spell: squeezed,
  },
  orderId: { of: (request) => parcelsOf(request).map(({ orderId }) => squeezed(orderId ?? '')), spell: squeezed },
  phone: {
    of: ({ address }) => [digitsOf(address.phone ?? '').slice(-PHONE_DIGITS)],
    spell: (typed) => digitsOf(typed).slice(-PHONE_DIGITS),
  },
  recipient: { of: ({ address }) => spellingsOf(address.recipient), spell: squeezed },
  isbn: { of: ({ lines }) => lines.map(({ isbn }) => isbn), spell: (isbn) => isbn },
} satisfies Record<string, Kind>;

type KindName = keyof typeof KINDS;
/** As they were typed. */
export type SearchTerms = Partial<Record<KindName, string>>;

const NAMES = Object.keys(KINDS) as KindName[];
const givenIn = (terms: SearchTerms) => NAMES.filter((name) => terms[name] !== undefined);

/** Names and phones stay out of the index, and out of MongoDB's log of slow queries. */
const keyOf = (name: KindName, spelling: string) =>
  name === 'isbn' ? spelling : digestOf([name, spelling]).slice(0, 16);

export function keysOf(request: Request): string[] {
  const keys = NAMES.flatMap((name) => KINDS[name].of(request).flatMap((it) => (it ? keyOf(name, it) : [])));
  return [...new Set(keys)];
}

/** The key to look under, or null if there are no terms. */
export function keyFor(terms: SearchTerms): string | null {
  const [name] = givenIn(terms);
  return name ? keyOf(name, KINDS[name].spell(terms[name] ?? '')) : null;
}

/** The index may be behind, so the request itself has the last word. */
export function fits(request: Request, terms: SearchTerms): boolean {
  const [typed, known] = [digitsOf(terms.phone), digitsOf(request.address.phone ?? '')];
  const has = (name: KindName) => {
    const spelling = KINDS[name].spell(terms[name] ?? '');
    return spelling !== '' && KINDS[name].of(request).includes(spelling);
  };
  return givenIn(terms).every(has) && (known.endsWith(typed) || typed.endsWith(known));
}
