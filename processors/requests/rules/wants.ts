// What a request still wants of its lines.
import type { Line } from '../../../src/contract/types.js';
import { emptied, isFilled, isMakingGood, lackOf, owedOf, type Request, type RequestLine } from '../request.js';

/** No new stock would end these shortages. */
export const HOPELESS = ['sn-unavailable', 'backorder-queue-full'];

export const isWaitingState = ({ state }: Request) => state === 'matching' || state === 'backordered';

/** The named copies that it still wants, when it has these. */
export function namedLacking({ named, excused = [] }: RequestLine, sns: string[]): string[] {
  if (named.length === 0) return [];
  const settled = new Set([...sns, ...excused]);
  return named.filter((sn) => !settled.has(sn));
}

export function lackingLine(line: RequestLine): Line {
  const { isbn, grades = [], sns } = line;
  const quantity = lackOf(line);
  return { isbn, quantity, grades, sns: namedLacking(line, sns).slice(0, quantity) };
}

/** A line for just what is owed. */
export function restOf(line: RequestLine): RequestLine {
  const quantity = owedOf(line);
  return emptied({ ...line, quantity, named: lackingLine(line).sns.slice(0, quantity) });
}

/** What to ask for. A named copy is never replaced. */
export function soughtOf(request: Request, line: RequestLine): RequestLine {
  const rest = restOf(line);
  if (!request.givenUp && !isMakingGood(request)) return rest;
  return { ...rest, quantity: request.givenUp ? 0 : rest.quantity - rest.named.length, named: [] };
}

export const seeks = (request: Request) => request.lines.some((line) => soughtOf(request, line).quantity > 0);

export function withShortageWaived(line: RequestLine): RequestLine {
  return isFilled(line)
    ? line
    : { ...line, waived: lackOf(line), excused: [...(line.excused ?? []), ...lackingLine(line).sns] };
}

/** Matching's answer counts only what was asked for, and a copy that nothing may replace is not asked for. */
export function explained({ setback }: Request, line: RequestLine): RequestLine {
  if (isFilled(line)) return line;
  const reason = (owedOf(line) > 0 && setback?.reason) || 'out-of-stock';
  return { ...line, shortage: { reason, refusedSns: [], ...line.shortage, missing: lackOf(line) } };
}
