// Derives the state of an attempt from its parts.
import { sumOf } from '../../../src/collections.js';
import { openFlagsOf, owedOf, type Request, type RequestState } from '../request.js';
import type { NoticeFields } from './context.js';
import { snsIn } from './copies.js';
import { PARTLY_CANCELLED } from './events.js';

/** Null while matching has yet to record the last shipment. */
export function stateOfParts(request: Request): { state: RequestState; fields: NoticeFields } | null {
  const { parts, lines, awaitedSettlements, setback, givenUp } = request;
  for (const state of ['pending-merge', 'packed', 'ordered'] as const) {
    const part = parts.find(({ status }) => status === state);
    if (part)
      return { state, fields: state === 'pending-merge' && part.round > 1 ? { reason: 'package-cancelled' } : {} };
  }
  if (awaitedSettlements > 0) return null;
  if (!givenUp && openFlagsOf(request).length > 0) return { state: 'ordered', fields: {} };
  const isCut = parts.some(({ status, count }) => status === 'released' && count > 0);
  if (!isCut && !lines.some(owedOf)) return { state: 'shipped', fields: {} };
  const reason = cameShort(request) ? 'short-shipment' : isCut ? PARTLY_CANCELLED : whyShort(request);
  const copies = sumOf(lines, ({ quantity, waived = 0 }) => quantity - waived);
  const count = `${copiesLeft(request)} of ${copies} copies left the warehouse.`;
  if (hasSent(request)) return { state: 'partially-shipped', fields: { reason, detail: count } };
  return {
    state: 'cancelled',
    fields: { reason, detail: (reason === 'platform-refused' && setback?.detail) || count },
  };
}

function whyShort({ givenUp, setback, lines }: Request): string {
  if (givenUp === 'backorder-deadline') return givenUp;
  const byWarehouse = ['short-shipment', 'platform-refused'].find((reason) => reason === setback?.reason);
  return byWarehouse ?? lines.find(owedOf)?.shortage?.reason ?? setback?.reason ?? 'short-shipment';
}

/** An order has closed short, and nothing has been asked for in its place. */
export function cameShort({ parts }: Request): boolean {
  return parts.some(({ status, lost, missing }) => status === 'shipped' && lost.length > 0 && missing.length > 0);
}

/** A copy has left for it, perhaps one that nobody could identify. */
export function hasSent(request: Request): boolean {
  return copiesLeft(request) > 0 || request.parts.some(({ flags }) => flags !== undefined);
}

function copiesLeft({ parts }: Request): number {
  return sumOf(parts, ({ status, copies }) => (status === 'shipped' ? snsIn(copies).length : 0));
}
