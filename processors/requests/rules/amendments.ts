// What an amend would make of a request. It changes nothing.
import { groupBy, required } from '../../../src/collections.js';
import { NO_ADDRESS } from '../../../src/contract/address.js';
import { lineKey } from '../../../src/contract/line-key.js';
import type { Address, Amend, Line, Pause } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { emptied, hasLeft, isTravelling, lackOf, openFlagsOf, requestLines } from '../request.js';
import type { Intent, Part, Request, RequestLine } from '../request.js';
import { linesOf } from './answers.js';
import { copiesOf, distribute, hasUnpacked, settledIn, snsIn, withCopies } from './copies.js';
import { shippingOf } from './destination.js';

export function needsPartsBack(request: Request, command: Amend | Pause): boolean {
  if (command.kind === 'Pause') return true;
  const { address, shipping, lines } = command;
  const differs = (one: unknown[] | null, other: unknown[] | null) => digestOf([one]) !== digestOf([other]);
  const fields = (of: Address) => Object.keys(NO_ADDRESS).map((field) => of[field as keyof Address] ?? null);
  return (
    (address !== null && differs(fields(address), fields(request.address))) ||
    (shipping !== null && differs(shippingOf(shipping), shippingOf(request.shipping))) ||
    ((lines ?? command.warehouses) !== null && changedBooks(request, command).size > 0)
  );
}

/** The request is as this amend would leave it. */
export function isInForce(request: Request, amend: Amend): boolean {
  const isSet = (field: 'express' | 'holdUntil') => amend[field] === null || amend[field] === request[field];
  const hasWarehouses =
    (amend.warehouses ?? request.terms.warehouses).join('\n') === request.terms.warehouses.join('\n');
  return hasWarehouses && isSet('express') && isSet('holdUntil') && !needsPartsBack(request, amend);
}

/** Where a re-outbound that waits would move the request to. */
export function addressOf({ command, isReaddressed }: Intent): Address | null {
  return command.kind === 'Reoutbound' && !isReaddressed ? command.address : null;
}

function linesAfter(request: Request, { lines }: Amend): Line[] {
  return lines ?? askedLines(request);
}

export function askedLines({ lines }: Request): Line[] {
  return lines.map(({ isbn, quantity, named, grades = [] }) => ({ isbn, quantity, sns: named, grades }));
}

/** By whether they have left or were cancelled, can be kept, or are in a warehouse that the amend drops. */
function copiesByFate(request: Request, { warehouses }: Amend, lines: RequestLine[]) {
  const isSettled = settledIn(request);
  return groupBy(copiesOf(lines, request.terms), ({ sn, warehouse }) => {
    if (isSettled(sn)) return 'settled';
    return !warehouses || warehouses.includes(warehouse) ? 'open' : 'misplaced';
  });
}

function changedBooks(request: Request, amend: Amend): Set<string> {
  const byBook = (lines: Line[]) => groupBy(lines, ({ isbn }) => isbn);
  const [before, after] = [byBook(askedLines(request)), byBook(linesAfter(request, amend))];
  const isSame = (isbn: string) =>
    digestOf(linesOf(before.get(isbn) ?? [])) === digestOf(linesOf(after.get(isbn) ?? []));
  const misplaced = amend.warehouses ? copiesByFate(request, amend, request.lines).get('misplaced') : [];
  const edited = amend.lines ? [...before.keys(), ...after.keys()].filter((isbn) => !isSame(isbn)) : [];
  return new Set([...edited, ...(misplaced ?? []).map(({ isbn }) => isbn)]);
}

/** The new lines with the copies that they can keep or were given. The lines of the other books stay as they are. */
export function newLines(request: Request, amend: Amend, added: RequestLine[]) {
  const { terms } = request;
  const lines = linesAfter(request, amend);
  const changed = changedBooks(request, amend);
  const isChanged = ({ isbn }: { isbn: string }) => changed.has(isbn);
  const byFate = copiesByFate(request, amend, request.lines.filter(isChanged).concat(added));
  // Copies that have left cannot be given back, so they take their places first.
  const gradedFirst = lines
    .filter(isChanged)
    .sort((one, other) => Number(!one.grades.length) - Number(!other.grades.length));
  const first = distribute(requestLines(gradedFirst), byFate.get('settled') ?? [], terms);
  const open = first.lines.map((line) => {
    const has = new Set(line.sns);
    return emptied({ ...line, quantity: lackOf(line), named: line.named.filter((sn) => !has.has(sn)) });
  });
  const { lines: rest, spare } = distribute(open, byFate.get('open') ?? [], terms, new Set(snsIn(added)));
  const fresh = first.lines.map((line, index) =>
    withCopies(line, copiesOf([line, required(rest[index], 'line')], terms), terms),
  );
  const byKey = new Map([...request.lines, ...fresh].map((line) => [lineKey(line), line]));
  const all = lines.map((line) => required(byKey.get(lineKey(line)), 'line'));
  return { changed, fresh, spare: spare.concat(byFate.get('misplaced') ?? []), placeless: first.spare, lines: all };
}

/** Why a change cannot apply to just what has not left, if it cannot. */
export function whyTooLate(request: Request, command: Amend | Pause) {
  const { state, parts, toMatch } = request;
  const hasShipped = parts.some(hasLeft);
  if (!(hasShipped || parts.some(({ status }) => status === 'released')) || !needsPartsBack(request, command))
    return null;
  const shipped = (detail: string) => ({ reason: 'already-shipped', detail }) as const;
  if (parts.some((part) => isTravelling(part) && hasLeft(part))) return shipped('One of its orders has begun to ship.');
  const isOpen = (part: Part) => isTravelling(part) || part.lost.length > 0;
  if (!parts.some(isOpen) && !hasUnpacked(request) && toMatch.length === 0 && state !== 'backordered')
    return shipped('Its copies have left.');
  if (command.kind !== 'Amend' || changedBooks(request, command).size === 0) return null;
  if (openFlagsOf(request).length > 0) return shipped('A copy has left that is not identified yet.');
  if (newLines(request, command, []).placeless.length === 0) return null;
  if (hasShipped) return shipped('The new lines drop copies that have left.');
  return {
    reason: 'partly-cancelled',
    detail: 'The new lines must still list the copies that were cancelled.',
  } as const;
}
