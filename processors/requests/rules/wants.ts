// What a request still wants of its lines.
import type { Line } from '../../../src/contract/types.js';
import { emptied, isFilled, isMakingGood, lackOf, owedOf, type Request, type RequestLine } from '../request.js';

/** No new stock would end these shortages. */
export const HOPELESS = ['sn-unavailable', 'backorder-queue-full'];

export const isWaitingState = ({ state }: Request) => state === 'matching' || state === 'backordered';

export function lackingLine(line: RequestLine): Line {
  const { isbn, grades = [], named, sns } = line;
  const held = named.length > 0 && new Set(sns);
  return {
    isbn,
    quantity: lackOf(line),
    grades,
    sns: held ? named.filter((sn) => !held.has(sn)).slice(0, lackOf(line)) : [],
  };
}

/** A line for just what is owed. */
export function restOf(line: RequestLine): RequestLine {
  const quantity = owedOf(line);
  // Other named copies that it lacks were waived, or have had substitutes.
  const named = Math.min(quantity, line.forfeited ?? 0);
  return emptied({ ...line, quantity, named: lackingLine(line).sns.slice(0, named) });
}

/** What to ask for. A named copy is never replaced. */
export function soughtOf(request: Request, line: RequestLine): RequestLine {
  const rest = restOf(line);
  if (!request.givenUp && !isMakingGood(request)) return rest;
  return { ...rest, quantity: request.givenUp ? 0 : rest.quantity - rest.named.length, named: [] };
}

export const seeks = (request: Request) => request.lines.some((line) => soughtOf(request, line).quantity > 0);

export function withShortageWaived(line: RequestLine): RequestLine {
  return isFilled(line) ? line : { ...line, waived: lackOf(line), forfeited: 0 };
}
