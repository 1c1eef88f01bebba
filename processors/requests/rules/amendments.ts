// What an amend would make of a request. It changes nothing.
import { groupBy, required } from '../../../src/collections.js';
import { NO_ADDRESS } from '../../../src/contract/address.js';
import { lineKey } from '../../../src/contract/line-key.js';
import type { Address, Amend, Line, Pause } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { requestLines, type Intent, type Request, type RequestLine } from '../request.js';
import { linesOf } from './answers.js';
import { copiesOf, distribute } from './copies.js';
import { shippingOf } from './destination.js';

export function needsPartsBack(request: Request, command: Amend | Pause): boolean {
  if (command.kind === 'Pause') return true;
  const { address, shipping, lines } = command;
  const differs = (one: unknown[] | null, other: unknown[] | null) => digestOf([one]) !== digestOf([other]);
  const fields = (of: Address) => Object.keys(NO_ADDRESS).map((field) => of[field as keyof Address] ?? null);
  return (
    (address !== null && differs(fields(address), fields(request.address))) ||
    (shipping !== null && differs(shippingOf(shipping), shippingOf(request.shipping))) ||
    (lines !== null && changedBooks(request, lines).size > 0)
  );
}

/** The request is as this amend would leave it. */
export function isInForce(request: Request, amend: Amend): boolean {
  const isSet = (field: 'express' | 'holdUntil') => amend[field] === null || amend[field] === request[field];
  return isSet('express') && isSet('holdUntil') && !needsPartsBack(request, amend);
}

/** Where a re-outbound that waits would move the request to. */
export function addressOf({ command, isReaddressed }: Intent): Address | null {
  return command.kind === 'Reoutbound' && !isReaddressed ? command.address : null;
}

function changedBooks(request: Request, lines: Line[]): Set<string> {
  const present = request.lines.map(({ isbn, quantity, named, grades = [] }) => ({
    isbn,
    quantity,
    sns: named,
    grades,
  }));
  const [before, after] = [groupBy(present, ({ isbn }) => isbn), groupBy(lines, ({ isbn }) => isbn)];
  const isSame = (isbn: string) =>
    digestOf(linesOf(before.get(isbn) ?? [])) === digestOf(linesOf(after.get(isbn) ?? []));
  return new Set([...before.keys(), ...after.keys()].filter((isbn) => !isSame(isbn)));
}

/** The new lines with the copies that they can keep or were given. The lines of the other books stay as they are. */
export function newLines(request: Request, lines: Line[], added: RequestLine[]) {
  const { terms } = request;
  const changed = changedBooks(request, lines);
  const isChanged = ({ isbn }: { isbn: string }) => changed.has(isbn);
  const copies = copiesOf(request.lines.filter(isChanged).concat(added), terms);
  const { lines: fresh, spare } = distribute(requestLines(lines.filter(isChanged)), copies, terms);
  const byKey = new Map([...request.lines, ...fresh].map((line) => [lineKey(line), line]));
  return { changed, fresh, spare, lines: lines.map((line) => required(byKey.get(lineKey(line)), 'line')) };
}
