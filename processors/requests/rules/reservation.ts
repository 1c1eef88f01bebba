// Gets an attempt its copies: at its start, and again whenever it comes to lack some.
import { lineKey } from '../../../src/contract/line-key.js';
import type { Allocated, Copies, Line, Match, Matched, MatchedLine } from '../../../src/contract/types.js';
import { emptied, freshAttempt, hasParts, lackOf, type Request, type RequestLine } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesOf, withCopies } from './copies.js';
import { beginEnding, releaseUnpacked } from './ending.js';
import { SUBSTITUTED } from './events.js';
import { attemptMeant } from './judgement.js';
import { planRoute } from './routing.js';

export const CONTENTION_RETRIES = 7;
const FIRST_RETRY_MS = 25;
/** A request that gave way waits longer than the one it gave way to. */
const YIELD_FACTOR = 3;

const isFilled = (line: RequestLine) => lackOf(line) === 0;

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
  if (!doomed) ask(context, request.lines);
}

/** Asks for what these lines lack. Without a route, it asks what each warehouse could give. */
export function ask(context: RequestContext, lines: RequestLine[], fill = context.request.terms.fill): void {
  const { request } = context;
  const { route, terms, startedAt } = request;
  const { businessType, source, warehouse, condition, supplier } = terms;
  const warehouses = route?.length === 1 && route[0] === warehouse ? [] : (route ?? terms.warehouses);
  const round = ++request.rounds;
  request.olderRival = false;
  for (const { key, items } of context.byPartition(lines)) {
    request.awaitedMatches++;
    const value: Match = {
      kind: 'Match',
      requestId: request._id,
      attempt: request.attempt,
      round,
      startedAt,
      fill,
      businessType,
      source,
      warehouse,
      warehouses,
      condition,
      supplier,
      survey: route === null,
      lines: items.map(lackingLine),
    };
    context.out.push({ to: 'matching', key, value });
  }
}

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

export function matchAgain({ request }: RequestContext, isbns: string[]): void {
  if (isbns.length > 0) request.toMatch = [...new Set([...request.toMatch, ...isbns])];
}

export function askAgainIfDue(context: RequestContext): void {
  const { request } = context;
  if (request.toMatch.length === 0) return;
  const asked = linesToAsk(request);
  // Matching's other answers make certain what a line lacks, and a part that has lost a copy may yet ship another.
  const isCertain =
    request.awaitedMatches + request.awaitedSettlements === 0 &&
    !request.parts.some((part) => part.lost.some(({ isbn }) => request.toMatch.includes(isbn)));
  if (asked.length > 0 && request.state !== 'matching' && (isCertain || !hasParts(request))) {
    if (request.state !== 'backordered') request.deadline = null;
    request.retries = 0;
    context.enter('matching');
  }
  if (!isCertain) return;
  request.toMatch = [];
  if (asked.length > 0) ask(context, asked);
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

/** Adds what matching gave. What a line no longer lacks goes back. */
function receive(context: RequestContext, lines: RequestLine[], answers: (Allocated | MatchedLine)[]): RequestLine[] {
  const { terms } = context.request;
  const byLine = new Map(answers.map((answer) => [lineKey(answer), answer]));
  const spare: Copies[] = [];
  const received = lines.map((before) => {
    const answer = byLine.get(lineKey(before));
    if (!answer) return before;
    byLine.delete(lineKey(before));
    let line = emptied(before);
    line.sns = before.sns.length > 0 ? before.sns.concat(answer.sns) : answer.sns;
    if (before.origins ?? answer.origins.length > 0) line.origins = (before.origins ?? []).concat(answer.origins);
    if (line.sns.length > line.quantity) {
      spare.push({ isbn: line.isbn, sns: line.sns.slice(line.quantity) });
      line = withCopies(line, copiesOf([line], terms).slice(0, line.quantity), terms);
    }
    const shortage = 'shortage' in answer ? answer.shortage : before.shortage;
    line.shortage =
      shortage && !isFilled(line) ? { ...shortage, missing: Math.min(shortage.missing, lackOf(line)) } : null;
    return line;
  });
  if (spare.length + byLine.size > 0) context.giveBack([...spare, ...byLine.values()], 'not-needed');
  return received;
}

export function onMatched(context: RequestContext, { lines, olderRival }: Matched): void {
  const { request } = context;
  if (request.ending || request.awaitedMatches === 0) return;
  request.awaitedMatches--;
  if (request.route === null) return onSurveyed(context, lines);
  if (request.change) {
    request.change = { ...request.change, added: receive(context, request.change.added, lines) };
    return;
  }
  request.lines = receive(context, request.lines, lines);
  request.olderRival ||= olderRival;
  if (request.awaitedMatches === 0 && request.toMatch.length === 0) conclude(context);
}

function onSurveyed(context: RequestContext, answers: MatchedLine[]): void {
  const { request } = context;
  const offers = new Map(answers.map((answer) => [lineKey(answer), answer.offers]));
  request.lines = request.lines.map((line) => ({ ...line, offers: offers.get(lineKey(line)) ?? line.offers ?? [] }));
  if (request.awaitedMatches > 0) return;
  Object.assign(request, planRoute(request.lines, request.terms));
  request.lines = request.lines.map(emptied);
  ask(context, request.lines);
}

export function onAllocated(context: RequestContext, allocated: Allocated): void {
  const { request } = context;
  // In both cases a release of everything is on its way.
  if (request.ending || request.route === null) return;
  if (request.state !== 'matching' && request.state !== 'backordered')
    return context.giveBack([allocated], 'not-needed');
  request.lines = receive(context, request.lines, [allocated]);
  // The question under way may count these copies as lacking.
  if (request.state === 'matching' && request.awaitedMatches > 0 && request.rounds > 1)
    matchAgain(context, [allocated.isbn]);
  if (request.state === 'backordered' && request.toMatch.length === 0 && request.lines.every(isFilled))
    reserve(context);
}

function conclude(context: RequestContext): void {
  const { request } = context;
  const { lines, terms, retries, expectsWhole } = request;
  request.expectsWhole = false;
  if (lines.every(isFilled)) return reserve(context);
  if (expectsWhole && retries < CONTENTION_RETRIES) {
    // A rival was quicker, and another warehouse may still have everything.
    giveWay(context);
    Object.assign(request, { route: null, retries: retries + 1 });
    return matchAgain(
      context,
      lines.map(({ isbn }) => isbn),
    );
  }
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
    case 'all': {
      const hopeless = reasons.find((reason) => reason !== 'contended');
      if (hopeless) return reject(context, hopeless);
      if (reasons.length > 0) return retries < CONTENTION_RETRIES ? awaitRetry(context) : reject(context, 'contended');
      // A retry has won the contended lines. The others follow.
      return matchAgain(
        context,
        lines.filter((line) => !isFilled(line)).map(({ isbn }) => isbn),
      );
    }
  }
}

/** The older of two rivals keeps what it has and the younger gives way, so one of them gets everything. */
function awaitRetry(context: RequestContext): void {
  const { request } = context;
  // One that was told its copies does not give them up for a rival.
  const yields = request.olderRival && !request.wasReserved;
  request.deadline = context.now + FIRST_RETRY_MS * 2 ** request.retries++ * (yields ? YIELD_FACTOR : 1);
  if (yields) giveWay(context);
}

function giveWay(context: RequestContext): void {
  const { request } = context;
  releaseUnpacked(context, 'contended');
  request.lines = request.lines.map((line) => withCopies(line, [], request.terms));
}

/** A request's clock stands still during a pause, and the resume moves its deadline by the whole of that. */
export function deadlineIn({ request, now }: RequestContext, milliseconds: number): number {
  return (request.paused?.since ?? now) + milliseconds;
}

function reserve(context: RequestContext): void {
  const { request } = context;
  const asked = (request.holdUntil ?? 0) - deadlineIn(context, 0);
  request.deadline = deadlineIn(context, asked > 0 ? asked : request.terms.holdMs);
  request.wasReserved = true;
  if (!hasParts(request)) return context.enter('reserved');
  // Its parts say which state it is in.
  Object.assign(request, { state: 'reserved', deadline: null });
  context.announce({ reason: SUBSTITUTED });
}

export function describeShortage(lines: RequestLine[]): string {
  const short = [...new Set(lines.filter((line) => line.shortage).map((line) => line.isbn))];
  return `Short of ${short.slice(0, 5).join(', ')}${short.length > 5 ? ` and ${short.length - 5} more` : ''}.`;
}

function reject(context: RequestContext, reason = 'out-of-stock'): void {
  beginEnding(context, { state: 'rejected', reason, detail: describeShortage(context.request.lines), cancel: null });
}

/** Null while its clock stands still. */
export function deadlineOf(request: Request): number | null {
  const { state, deadline, awaitedMatches, toMatch, paused, change, confirmed } = request;
  // A hold waits for a confirm. After that, only matching's answers can keep it from packing.
  if (state === 'reserved' && confirmed) return null;
  if (state === 'matching' ? awaitedMatches + toMatch.length > 0 : (paused ?? change)) return null;
  return holdEndsBackorder(request) ? request.holdUntil : deadline;
}

function holdEndsBackorder({ state, confirmed, holdUntil, deadline }: Request): boolean {
  return state === 'backordered' && !confirmed && holdUntil !== null && deadline !== null && holdUntil < deadline;
}

export function onDeadline(context: RequestContext): void {
  const { request } = context;
  if (request.state === 'matching') {
    request.deadline = null;
    // Only the contended lines: taking the others again could snatch them from the rival once more.
    const contended = request.lines.filter((line) => line.shortage);
    matchAgain(
      context,
      (contended.length > 0 ? contended : request.lines).map(({ isbn }) => isbn),
    );
  } else {
    const reason =
      request.state === 'backordered' && !holdEndsBackorder(request) ? 'backorder-deadline' : 'hold-expired';
    beginEnding(context, { state: 'expired', reason, detail: null, cancel: null });
  }
}
