// Derives the state of an attempt from its parts.
import { sumOf } from '../../../src/collections.js';
import type { Request, RequestState } from '../request.js';
import type { NoticeFields } from './context.js';
import { keptIn } from './copies.js';
import { PARTLY_CANCELLED } from './events.js';

/** Null while matching has yet to record the last shipment. */
export function stateOfParts(request: Request): { state: RequestState; fields: NoticeFields } | null {
  const { parts, awaitedSettlements } = request;
  for (const state of ['pending-merge', 'packed', 'ordered'] as const) {
    const part = parts.find(({ status }) => status === state);
    if (part)
      return { state, fields: state === 'pending-merge' && part.round > 1 ? { reason: 'package-cancelled' } : {} };
  }
  if (awaitedSettlements > 0) return null;
  const left = copiesLeft(request);
  const copies = sumOf(parts, (part) => part.count);
  if (left === copies) return { state: 'shipped', fields: {} };
  const reason = hasMissing(request) ? 'short-shipment' : PARTLY_CANCELLED;
  const fields = { reason, detail: `${left} of ${copies} copies left the warehouse.` };
  return { state: left > 0 ? 'partially-shipped' : 'cancelled', fields };
}

export function hasMissing({ parts }: Request): boolean {
  return parts.some((part) => part.missing.length > 0);
}

export function copiesLeft({ parts }: Request): number {
  return sumOf(parts, (part) => (part.status === 'shipped' ? keptIn(part).length : 0));
}
