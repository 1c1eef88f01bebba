// Has an attempt get its copies: at its start, and again whenever it comes to lack some.
import type { Allocated } from '../../../src/contract/types.js';
import { emptied, freshAttempt, hasParts, isFilled, type Request, type RequestLine, type Sought } from '../request.js';
import { beginAcquisition, matchAgain, receive, withdrawClaims } from './acquisition.js';
import type { RequestContext } from './context.js';
import { awaitsPacking, describeShortage } from './copies.js';
import { deadlineIn } from './deadlines.js';
import { beginEnding } from './ending.js';
import { SUBSTITUTED } from './events.js';
import { attemptMeant } from './judgement.js';

export function startAttempt(
  context: RequestContext,
  attempt: number,
  commandId: string | null,
  holdUntil: number | null = null,
): void {
  const { request, now } = context;
  Object.assign(request, freshAttempt(attempt, request, now));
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
  if (!request.ending) askAgainIfDue(context);
}

function adopt(context: RequestContext, acquired: Sought): void {
  const { request } = context;
  request.acquisition = null;
  request.lines = receive(context, request.lines, acquired.lines);
  const isHopeless = request.terms.fill === 'all' && request.lines.some(({ shortage }) => shortage);
  if (isHopeless || request.toMatch.length === 0) conclude(context);
  withdrawClaims(context, acquired);
}

function askAgainIfDue(context: RequestContext): void {
  const { request } = context;
  if (request.toMatch.length === 0) return;
  const asked = linesToAsk(request);
  // Matching's other answers make certain what a line lacks, and a part that has lost a copy may yet ship another.
  const isCertain =
    !request.acquisition &&
    request.awaitedSettlements === 0 &&
    !request.parts.some((part) => part.lost.some(({ isbn }) => request.toMatch.includes(isbn)));
  if (asked.length > 0 && request.state !== 'matching' && (isCertain || !hasParts(request))) {
    if (request.state !== 'backordered') request.deadline = null;
    context.enter('matching');
  }
  if (!isCertain) return;
  request.toMatch = [];
  if (asked.length > 0) beginAcquisition(context, asked);
  else if (request.state === 'matching') conclude(context);
}

function linesToAsk({ lines: all, toMatch, terms, state }: Request): RequestLine[] {
  const isbns = new Set(toMatch);
  const lines = all.filter(({ isbn }) => isbns.has(isbn));
  const mayWait = terms.fill === 'backorder' && (state === 'backordered' || state === 'matching');
  if (!mayWait) return lines.filter((line) => !isFilled(line));
  // A backorder also says what it no longer waits for.
  for (const { isbn } of lines) isbns.delete(isbn);
  return lines.concat(Array.from(isbns, (isbn) => emptied({ isbn, quantity: 0, named: [] })));
}

export function onAllocated(context: RequestContext, allocated: Allocated): void {
  const { request } = context;
  // In both cases a release of everything is on its way.
  if (request.ending || request.route === null) return;
  if (request.state !== 'matching' && request.state !== 'backordered')
    return context.giveBack([allocated], 'not-needed');
  request.lines = receive(context, request.lines, [allocated]);
  // The question under way may count these copies as lacking.
  if (request.state === 'matching' && request.acquisition && request.rounds > 1) matchAgain(context, [allocated]);
  if (request.state === 'backordered' && request.toMatch.length === 0 && request.lines.every(isFilled))
    reserve(context);
}

function conclude(context: RequestContext): void {
  const { request } = context;
  const { lines, terms } = request;
  if (lines.every(isFilled)) return reserve(context);
  const reasons = lines.flatMap((line) => line.shortage?.reason ?? []);
  switch (terms.fill) {
    case 'partial':
      return lines.some((line) => line.sns.length > 0) ? reserve(context) : reject(context, reasons[0]);
    case 'backorder': {
      const hopeless = reasons.find((reason) => reason !== 'out-of-stock');
      if (hopeless) return reject(context, hopeless);
      request.deadline ??= deadlineIn(context, terms.backorderMs);
      return context.enter('backordered');
    }
    case 'all':
      if (reasons.length > 0) return reject(context, reasons[0]);
      // A part has lost a copy meanwhile.
      return matchAgain(
        context,
        lines.filter((line) => !isFilled(line)),
      );
  }
}

function reserve(context: RequestContext): void {
  const { request } = context;
  const asked = (request.holdUntil ?? 0) - deadlineIn(context, 0);
  request.deadline = deadlineIn(context, asked > 0 ? asked : request.terms.holdMs);
  if (awaitsPacking(request)) return context.enter('reserved');
  // Its parts say which state it is in.
  Object.assign(request, { state: 'reserved', deadline: null });
  context.announce({ reason: SUBSTITUTED });
}

function reject(context: RequestContext, reason = 'out-of-stock'): void {
  beginEnding(context, { state: 'rejected', reason, detail: describeShortage(context.request.lines), cancel: null });
}
