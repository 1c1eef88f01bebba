// From the start of an attempt until it holds its copies, or has given them back.
import { sumOf } from '../../../src/collections.js';
import type { Allocated, Matched } from '../../../src/contract/types.js';
import { freshAttempt, hasParts, type Ending, type RequestLine } from '../request.js';
import type { RequestContext } from './context.js';
import { packCopies, recallParts } from './fulfilment.js';

export const CONTENTION_RETRIES = 7;
const FIRST_RETRY_MS = 25;
/** A request that gave way waits longer than the one it gave way to. */
const YIELD_FACTOR = 3;

const isFilled = (line: RequestLine) => line.sns.length >= line.quantity;

export function startAttempt(context: RequestContext, attempt: number, commandId: string | null): void {
  const { request } = context;
  Object.assign(request, freshAttempt(attempt, request.lines, context.now));
  request.confirmed = request.terms.autoConfirm;
  context.enter('matching', { commandId });
  // A cancel that came early is applied in this same decision, so there is no point in taking copies.
  const doomed = request.intents.some(
    ({ command }) =>
      command.kind === 'Cancel' && command.attempt === attempt && command.source === request.terms.source,
  );
  if (!doomed) ask(context, request.lines);
}

function ask(context: RequestContext, lines: RequestLine[]): void {
  const { request } = context;
  const { fill, businessType, source, warehouse, condition, supplier } = request.terms;
  request.rounds++;
  request.olderRival = false;
  for (const { key, items } of context.byPartition(lines)) {
    request.awaitedMatches++;
    context.out.push({
      to: 'matching',
      key,
      value: {
        kind: 'Match',
        requestId: request._id,
        attempt: request.attempt,
        round: request.rounds,
        startedAt: request.startedAt,
        fill,
        businessType,
        source,
        warehouse,
        condition,
        supplier,
        lines: items.map(({ isbn, quantity, named }) => ({ isbn, quantity, sns: named })),
      },
    });
  }
}

export function onMatched(context: RequestContext, { lines, olderRival }: Matched): void {
  const { request } = context;
  if (request.ending || request.awaitedMatches === 0) return;
  const results = new Map(lines.map((line) => [line.isbn, line]));
  request.lines = request.lines.map((line) => {
    const result = results.get(line.isbn);
    return result ? { ...line, sns: result.sns, shortage: result.shortage } : line;
  });
  request.olderRival ||= olderRival;
  if (--request.awaitedMatches === 0) conclude(context);
}

export function onAllocated(context: RequestContext, { isbn, sns }: Allocated): void {
  const { request } = context;
  if (request.ending || (request.state !== 'matching' && request.state !== 'backordered')) return;
  request.lines = request.lines.map((line) => {
    if (line.isbn !== isbn) return line;
    const missing = line.quantity - line.sns.length - sns.length;
    return {
      ...line,
      sns: line.sns.concat(sns),
      shortage: line.shortage && missing ? { ...line.shortage, missing } : null,
    };
  });
  if (request.state === 'backordered' && request.lines.every(isFilled)) reserve(context);
}

function conclude(context: RequestContext): void {
  const { lines, terms, retries } = context.request;
  if (lines.every(isFilled)) return reserve(context);
  const reasons = lines.flatMap((line) => line.shortage?.reason ?? []);
  switch (terms.fill) {
    case 'partial':
      return lines.some((line) => line.sns.length > 0) ? reserve(context) : reject(context, reasons[0]);
    case 'backorder': {
      const hopeless = reasons.find((reason) => reason !== 'out-of-stock');
      if (hopeless) return reject(context, hopeless);
      context.request.deadline = context.now + terms.backorderMs;
      return context.enter('backordered');
    }
    case 'all': {
      const hopeless = reasons.find((reason) => reason !== 'contended');
      if (hopeless) return reject(context, hopeless);
      if (reasons.length > 0) return retries < CONTENTION_RETRIES ? awaitRetry(context) : reject(context, 'contended');
      // A retry has won the contended lines. The others follow.
      const rest = lines.filter((line) => !isFilled(line));
      return ask(context, rest);
    }
  }
}

/** The older of two rivals keeps what it has and the younger gives way, so one of them gets everything. */
function awaitRetry(context: RequestContext): void {
  const { request } = context;
  request.deadline = context.now + FIRST_RETRY_MS * 2 ** request.retries++ * (request.olderRival ? YIELD_FACTOR : 1);
  if (!request.olderRival) return;
  releaseEverything(context, 'contended');
  request.lines = request.lines.map((line) => ({ ...line, sns: [] }));
}

function reserve(context: RequestContext): void {
  const { request } = context;
  request.deadline = context.now + request.terms.holdMs;
  context.enter('reserved');
  if (request.confirmed) packCopies(context);
}

function reject(context: RequestContext, reason = 'out-of-stock'): void {
  const { lines } = context.request;
  const short = lines.filter((line) => line.shortage).map((line) => line.isbn);
  const detail = `Short of ${short.slice(0, 5).join(', ')}${short.length > 5 ? ` and ${short.length - 5} more` : ''}.`;
  beginEnding(context, { state: 'rejected', reason, detail, cancel: null });
}

export function onDeadline(context: RequestContext): void {
  const { request } = context;
  request.deadline = null;
  if (request.state === 'matching') {
    // Only the contended lines: taking the others again could snatch them from the rival once more.
    const contended = request.lines.filter((line) => line.shortage);
    ask(context, contended);
  } else {
    const reason = request.state === 'backordered' ? 'backorder-deadline' : 'hold-expired';
    beginEnding(context, { state: 'expired', reason, detail: null, cancel: null });
  }
}

/** Starts to undo the attempt. `advance` ends it when every compensation has been answered. */
export function beginEnding(context: RequestContext, ending: Ending): void {
  const { request } = context;
  const alreadyUndoing = request.ending !== null;
  request.ending = ending;
  request.deadline = null;
  if (ending.state === 'cancelled' && request.state !== 'cancelling') {
    context.enter('cancelling', { reason: ending.reason, detail: ending.detail, ...ending.cancel });
  }
  if (alreadyUndoing) return;
  if (hasParts(request)) recallParts(context, ending.reason);
  else releaseEverything(context, ending.reason);
}

// A release follows its match through the same partition, so it also undoes a match that has not answered yet.
export function releaseEverything(context: RequestContext, reason: string): void {
  const { lines, awaitedMatches, terms, rounds } = context.request;
  const unsure = awaitedMatches > 0 || (terms.fill === 'backorder' && rounds > 0);
  const groups = context.byPartition(unsure ? lines : lines.filter((line) => line.sns.length > 0));
  if (groups.length === 0) return;
  for (const { key, items } of groups) {
    const atMost = sumOf(items, (line) => line.quantity);
    context.settle(key, { kind: 'Release', ...context.attemptRef, sns: null, atMost, reason });
  }
  const copies = sumOf(lines, (line) => line.sns.length);
  context.compensate({ action: 'release-copies', cause: reason, part: null, packageId: null, copies });
}
