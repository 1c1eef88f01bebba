// Has an attempt get its copies: at its start, and again whenever it comes to lack some.
import type { Allocated } from '../../../src/contract/types.js';
import { emptied, freshAttempt, hasParts, isMakingGood, owedOf } from '../request.js';
import type { Request, RequestLine, Sought } from '../request.js';
import { beginAcquisition, matchAgain, receive, withdrawClaims } from './acquisition.js';
import { conclude } from './conclusion.js';
import type { RequestContext } from './context.js';
import { copiesOf } from './copies.js';
import { attemptMeant } from './judgement.js';
import { usableFor } from './routing.js';
import { isWaitingState, seeks, soughtOf } from './wants.js';

export function startAttempt(
  context: RequestContext,
  attempt: number,
  commandId: string | null,
  holdUntil: number | null = null,
): void {
  const { request, now } = context;
  Object.assign(request, freshAttempt(attempt, request.lines, now));
  // A reserve that is read late, or again after a restore, may have its confirm right behind it.
  request.holdUntil = holdUntil !== null && holdUntil <= now ? now + request.terms.holdMs : holdUntil;
  request.confirmed = request.terms.autoConfirm;
  context.enter('matching', { commandId });
  // A cancel that came early is applied in this same decision, so there is no point in taking copies.
  const doomed = request.intents.some(
    ({ command }) =>
      command.kind === 'Cancel' &&
      attemptMeant(command, request) === attempt &&
      command.source === request.terms.source,
  );
  if (!doomed) beginAcquisition(context, request.lines);
}

export function advanceReservation(context: RequestContext): void {
  const { request } = context;
  if (request.acquisition?.phase === 'done') adopt(context, request.acquisition);
  while (!request.ending && askAgainIfDue(context));
}

function adopt(context: RequestContext, acquired: Sought): void {
  const { request } = context;
  request.acquisition = null;
  request.lines = receive(context, request.lines, acquired.lines);
  const isHopeless = acquired.fill === 'all' && request.lines.some(({ shortage }) => shortage);
  // It was confirmed meanwhile, and now takes whatever there is.
  if (isHopeless && isMakingGood(request)) matchAgain(context, acquired.lines);
  else if (isHopeless || request.toMatch.length === 0) conclude(context);
  withdrawClaims(context, acquired);
}

function askAgainIfDue(context: RequestContext): boolean {
  const { request } = context;
  if (request.toMatch.length === 0) return false;
  const asked = linesToAsk(request);
  // Matching's other answers make certain what a line lacks, and a part that has lost a copy may yet ship another.
  const isCertain =
    !request.acquisition &&
    request.awaitedSettlements === 0 &&
    !request.parts.some(
      ({ status, lost }) => status !== 'released' && lost.some(({ isbn }) => request.toMatch.includes(isbn)),
    );
  if (asked.length > 0 && request.state !== 'matching' && (isCertain || !hasParts(request))) {
    if (request.state !== 'backordered') request.deadline = null;
    context.enter('matching');
  }
  if (!isCertain) return false;
  request.toMatch = [];
  if (asked.length > 0) beginAcquisition(context, asked);
  else if (request.state === 'matching' || request.lines.some(owedOf)) conclude(context);
  return true;
}

function linesToAsk(request: Request): RequestLine[] {
  const isbns = new Set(request.toMatch);
  const lines = request.lines.filter(({ isbn }) => isbns.has(isbn)).map((line) => soughtOf(request, line));
  if (request.terms.fill !== 'backorder' || !isWaitingState(request))
    return lines.filter(({ quantity }) => quantity > 0);
  // A backorder also says what it no longer waits for.
  for (const { isbn } of lines) isbns.delete(isbn);
  return lines.concat(Array.from(isbns, (isbn) => emptied({ isbn, quantity: 0, named: [] })));
}

export function onAllocated(context: RequestContext, allocated: Allocated): void {
  const { request, warehouses } = context;
  // In both cases a release of everything is on its way.
  if (request.ending || (request.acquisition?.route === null && !request.change)) return;
  if (allocated.sns.length === 0) request.looks = [...request.looks, allocated.isbn];
  if (!isWaitingState(request)) return context.giveBack([allocated], 'not-needed');
  const usable = usableFor(request, warehouses);
  if (!copiesOf([allocated], request.terms).every(({ warehouse }) => usable.includes(warehouse))) {
    // It joined the queue before the warehouse was closed, or its terms changed.
    context.giveBack([allocated], 'not-needed');
    return matchAgain(context, [allocated]);
  }
  request.lines = receive(context, request.lines, [allocated]);
  // The question under way may count these copies as lacking.
  const isAsking = request.state === 'matching' && request.acquisition && request.rounds > 1;
  if (isAsking && allocated.sns.length > 0) matchAgain(context, [allocated]);
  if (request.state === 'backordered' && request.toMatch.length === 0 && !seeks(request)) conclude(context);
}
