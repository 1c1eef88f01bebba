// Undoes an attempt.
import { sumOf } from '../../../src/collections.js';
import { emptied, hasParts, isTravelling, owedOf, type Ending, type Request } from '../request.js';
import { awaitsAnswers, endAcquisition } from './acquisition.js';
import { failChange } from './changes.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, hasUnpacked, snsIn, unpackedCopies } from './copies.js';
import { PARTLY_CANCELLED } from './events.js';
import { addPart, isRecalling, recallParts, whyNotRecalled } from './parts.js';
import { cameShort, hasSent, stateOfParts } from './progress.js';
import { isWaitingState } from './wants.js';

/** Starts to undo the attempt. `advanceEnding` ends it when every compensation has been answered. */
export function beginEnding(context: RequestContext, ending: Ending): void {
  const { request } = context;
  const alreadyUndoing = request.ending !== null;
  const mayWait = isWaitingState(request);
  const givenUp = ending.cancel || request.givenUp === 'cancel' ? 'cancel' : 'ending';
  Object.assign(request, { ending, deadline: null, paused: null, givenUp, moves: [], obstacles: [], watches: false });
  if (!alreadyUndoing) {
    const isPacked = hasParts(request);
    if (!isPacked || mayWait || request.change || hasUnpacked(request)) releaseUnpacked(context, ending.reason);
    // What is in no part counts as cancelled, should the parts ship after all.
    const copies = isPacked ? unpackedCopies(request) : [];
    const lost = sumOf(request.parts, (part) => part.lost.length);
    const count = copies.length + (isPacked ? Math.max(0, sumOf(request.lines, owedOf) - lost) : 0);
    if (count > 0) addPart(context, { status: 'released', copies: copiesByIsbn(copies), count });
    request.toMatch = [];
    endAcquisition(context);
    if (request.change)
      failChange(context, request.change, 'attempt-ended', `The attempt is ending as ${ending.state}.`);
    recallParts(context, ending.reason);
  }
  if (ending.state === 'cancelled' && request.state !== 'cancelling') {
    context.enter('cancelling', { reason: ending.reason, detail: ending.detail, ...ending.cancel });
  }
}

// A release follows its match through the same partition, so it also undoes a match that has not answered yet.
function releaseUnpacked(context: RequestContext, reason: string): void {
  const { acquisition, change, terms, rounds, toMatch, parts } = context.request;
  const dropped = toMatch.map((isbn) => emptied({ isbn, quantity: 0, named: [] }));
  // Only an amend asks for more than the lines count already.
  const sought = acquisition?.lines.map((line) => (change ? line : { ...line, quantity: 0 })) ?? [];
  const lines = context.request.lines.concat(sought, dropped);
  const unsure = awaitsAnswers(acquisition) || (terms.fill === 'backorder' && rounds > 0);
  const groups = context.byPartition(unsure ? lines : lines.filter((line) => line.sns.length > 0));
  if (groups.length === 0) return;
  // To matching, an SN that has left stands for the copy that took its place.
  const left = new Set(parts.flatMap((part) => part.left));
  const packed = new Set(
    parts.filter(isTravelling).flatMap((part) => snsIn(part.copies).filter((sn) => !left.has(sn))),
  );
  for (const { key, items } of groups) {
    const atMost = sumOf(items, (line) => line.quantity);
    const except = packed.size > 0 ? snsIn(items).filter((sn) => packed.has(sn)) : [];
    context.settle(key, { kind: 'Release', ...context.attemptRef, sns: null, except, atMost, reason });
  }
  const copies = snsIn(lines).length - sumOf(parts, (part) => snsIn(part.copies).length);
  context.compensate({ action: 'release-copies', cause: reason, part: null, packageId: null, copies });
}

export function advanceEnding(context: RequestContext, ending: Ending): void {
  const { request } = context;
  if (request.awaitedSettlements + request.late.length > 0 || isRecalling(request)) return;
  request.ending = null;
  const travelling = request.parts.filter(isTravelling);
  const next = travelling.length > 0 || hasSent(request) ? stateOfParts(request) : null;
  if (!next) {
    // Nothing left the warehouse, but copies that it could not find are not back in stock either.
    const why = cameShort(request) ? stateOfParts(request)?.fields : null;
    return context.enter(ending.state, { reason: ending.reason, detail: ending.detail, ...why, ...ending.cancel });
  }

  // The warehouse has the last word.
  request.state = next.state;
  for (const commandId of ending.cancel ? [ending.cancel.commandId, ...(ending.laterCancels ?? [])] : []) {
    context.tell('cancel-failed', { command: 'cancel', commandId, ...whyNotCancelled(request) });
  }
  context.enter(next.state, next.fields);
}

function whyNotCancelled(request: Request): { reason: string; detail: string } {
  const cancelled = sumOf(request.parts, ({ status, count }) => (status === 'released' ? count : 0));
  if (cancelled === 0) return whyNotRecalled(request);
  const all = sumOf(request.parts, ({ count }) => count);
  const detail = `${cancelled} of ${all} copies ${cancelled === 1 ? 'is' : 'are'} cancelled. The rest could not be stopped.`;
  return { reason: PARTLY_CANCELLED, detail };
}
