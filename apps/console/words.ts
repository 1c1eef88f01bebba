// Times, counts and codes, in words that can be read out to a buyer.

export const number = (value: number | null) => value?.toLocaleString('en') ?? '?';

export const counted = (count: number | null, one: string, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const copies = (count: number) => counted(count, 'copy', 'copies');

export const sumOf = <Item>(items: Item[], valueOf: (item: Item) => number) =>
  items.reduce((sum, item) => sum + valueOf(item), 0);

export const listed = (names: string[]) =>
  names.length > 3 ? `${names.slice(0, 3).join(', ')} and others` : names.join(', ');

/** Local time, with the date unless that is today. */
export function clock(when: string | number): string {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString('sv') : date.toLocaleString('sv');
}

const CODES = new Map(
  Object.entries({
    'already-picking': 'it is already being picked',
    'already-shipped': 'it has already shipped',
    'ambiguous-copy': 'it has several copies with one SN',
    'backorder-deadline': 'no new stock came in time',
    'backorder-queue-full': 'too many requests wait for the book',
    blocked: 'the book is blocked',
    'cancel-refused': 'the warehouse will not stop the order',
    contended: 'another request is deciding on the last copies',
    'copy-withdrawn': 'a copy was taken out of stock',
    'hold-expired': 'it was not confirmed in time',
    'late-shipment': 'a copy left late',
    moved: 'it goes from another warehouse',
    'package-cancelled': 'its package was withdrawn, and is packed again',
    'partly-cancelled': 'some copies were cancelled',
    'platform-cancelled': 'the warehouse cancelled the order',
    'platform-refused': 'the warehouse refused the order',
    requested: 'it was asked for',
    'short-shipment': 'the warehouse could not find a copy',
    'sn-unavailable': 'a copy that it names cannot be had',
    substituted: 'the warehouse sent another copy',
    'unknown-copy': 'it does not know a copy',
    'unknown-warehouse': 'the warehouse is unknown',
    unspecified: 'ask it why',
    'warehouse-closed': 'the warehouse is closed',
  }),
);
/** Their detail is the platform's own code. */
const OF_THE_PLATFORM = ['cancel-refused', 'platform-cancelled', 'platform-refused'];

export function inWords(given: string): string {
  const code = given.replace(/(?<=[a-z])[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  return CODES.get(code) ?? code.replaceAll('-', ' ');
}

/** A reason and its detail as one clause. */
export function because(reason: string | null, detail: string | null): string | null {
  if (reason?.startsWith('stale-')) return 'the request has changed meanwhile, so look at it again';
  if (reason === null || !OF_THE_PLATFORM.includes(reason) || detail?.includes(' '))
    return detail?.replace(/\.$/, '') ?? (reason === null || reason === 'requested' ? null : inWords(reason));
  return detail === null ? inWords(reason) : `${inWords(reason)} (${inWords(detail)})`;
}
