// Derives the state of an attempt from its parts and from what is still being undone.
import { sumOf } from '../../../src/collections.js';
import {
  hasParts,
  hasShipped,
  isTravelling,
  wasUndone,
  type Ending,
  type Request,
  type RequestState,
} from '../request.js';
import type { NoticeFields, RequestContext } from './context.js';

export function advance(context: RequestContext): void {
  const { request } = context;
  if (hasShipped(request.state) || wasUndone(request.state)) return;
  if (request.ending) return advanceEnding(context, request.ending);
  if (!hasParts(request)) return;
  const next = stateOfParts(request);
  if (next && next.state !== request.state) context.enter(next.state, next.fields);
}

function advanceEnding(context: RequestContext, ending: Ending): void {
  const { request } = context;
  const travelling = request.parts.filter(isTravelling);
  if (request.awaitedSettlements > 0 || travelling.some((part) => part.cancelRefusal === null)) return;
  request.ending = null;
  const next = travelling.length > 0 || copiesLeft(request) > 0 ? stateOfParts(request) : null;
  if (!next) {
    // Nothing left the warehouse, but copies that it could not find are not back in stock either.
    const why = hasMissing(request) ? stateOfParts(request)?.fields : null;
    return context.enter(ending.state, { reason: ending.reason, detail: ending.detail, ...why, ...ending.cancel });
  }

  // The warehouse has the last word.
  request.state = next.state;
  const refusal = travelling[0]?.cancelRefusal;
  for (const commandId of ending.cancel ? [ending.cancel.commandId, ...(ending.laterCancels ?? [])] : []) {
    context.tell('cancel-failed', {
      command: 'cancel',
      commandId,
      reason: refusal === undefined ? 'already-shipped' : 'cancel-refused',
      detail: refusal ?? 'The platform shipped before it could cancel.',
    });
  }
  context.enter(next.state, next.fields);
}

/** Null while matching has yet to record the last shipment. */
function stateOfParts(request: Request): { state: RequestState; fields: NoticeFields } | null {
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
  const reason = hasMissing(request) ? 'short-shipment' : 'partly-cancelled';
  const fields = { reason, detail: `${left} of ${copies} copies left the warehouse.` };
  return { state: left > 0 ? 'partially-shipped' : 'cancelled', fields };
}

function hasMissing({ parts }: Request): boolean {
  return parts.some((part) => part.missing.length > 0);
}

function copiesLeft({ parts }: Request): number {
  return sumOf(parts, (part) => (part.status === 'shipped' ? part.count - part.missing.length : 0));
}
