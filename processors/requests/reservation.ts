// From the start of an attempt until it holds its copies, or has given them back.
import { sumOf } from '../../src/collections.js';
import type { Allocated, Matched } from '../../src/contract/types.js';
import { packCopies, recallParts } from './fulfilment.js';
import { freshAttempt, type Ending, type RequestLine } from './request.js';
import type { Turn } from './turn.js';

export const CONTENTION_RETRIES = 7;
const FIRST_RETRY_MS = 25;
/** A request that gave way waits longer than the one it gave way to. */
const YIELD_FACTOR = 3;

const isFilled = (line: RequestLine) => line.sns.length >= line.quantity;

export function startAttempt(turn: Turn, attempt: number, commandId: string | null): void {
  const { request } = turn;
  Object.assign(request, freshAttempt(attempt, request.lines, turn.now));
  request.confirmed = request.terms.autoConfirm;
  turn.enter('matching', { commandId });
  // A cancel that came early is applied in this same turn, so there is no point in taking copies.
  const doomed = request.intents.some(
    ({ command }) =>
      command.kind === 'Cancel' && command.attempt === attempt && command.source === request.terms.source,
  );
  if (!doomed) ask(turn, request.lines);
}

function ask(turn: Turn, lines: RequestLine[]): void {
  const { request } = turn;
  const { fill, businessType, source, warehouse, condition, supplier } = request.terms;
  request.rounds++;
  request.olderRival = false;
  for (const { key, items } of turn.byPartition(lines)) {
    request.awaitedMatches++;
    turn.out.push({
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

export function onMatched(turn: Turn, { lines, olderRival }: Matched): void {
  const { request } = turn;
  if (request.ending || request.awaitedMatches === 0) return;
  const results = new Map(lines.map((line) => [line.isbn, line]));
  request.lines = request.lines.map((line) => {
    const result = results.get(line.isbn);
    return result ? { ...line, sns: result.sns, shortage: result.shortage } : line;
  });
  request.olderRival ||= olderRival;
  if (--request.awaitedMatches === 0) conclude(turn);
}

export function onAllocated(turn: Turn, { isbn, sns }: Allocated): void {
  const { request } = turn;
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
  if (request.state === 'backordered' && request.lines.every(isFilled)) reserve(turn);
}

function conclude(turn: Turn): void {
  const { lines, terms, retries } = turn.request;
  if (lines.every(isFilled)) return reserve(turn);
  const reasons = lines.flatMap((line) => line.shortage?.reason ?? []);
  switch (terms.fill) {
    case 'partial':
      return lines.some((line) => line.sns.length > 0) ? reserve(turn) : reject(turn, reasons[0]);
    case 'backorder': {
      const hopeless = reasons.find((reason) => reason !== 'out-of-stock');
      if (hopeless) return reject(turn, hopeless);
      turn.request.deadline = turn.now + terms.backorderMs;
      return turn.enter('backordered');
    }
    case 'all': {
      const hopeless = reasons.find((reason) => reason !== 'contended');
      if (hopeless) return reject(turn, hopeless);
      if (reasons.length > 0) return retries < CONTENTION_RETRIES ? awaitRetry(turn) : reject(turn, 'contended');
      // A retry has won the contended lines. The others follow.
      const rest = lines.filter((line) => !isFilled(line));
      return ask(turn, rest);
    }
  }
}

/** The older of two rivals keeps what it has and the younger gives way, so one of them gets everything. */
function awaitRetry(turn: Turn): void {
  const { request } = turn;
  request.deadline = turn.now + FIRST_RETRY_MS * 2 ** request.retries++ * (request.olderRival ? YIELD_FACTOR : 1);
  if (!request.olderRival) return;
  releaseEverything(turn, 'contended');
  request.lines = request.lines.map((line) => ({ ...line, sns: [] }));
}

function reserve(turn: Turn): void {
  const { request } = turn;
  request.deadline = turn.now + request.terms.holdMs;
  turn.enter('reserved');
  if (request.confirmed) packCopies(turn);
}

function reject(turn: Turn, reason = 'out-of-stock'): void {
  const { lines } = turn.request;
  const short = lines.filter((line) => line.shortage).map((line) => line.isbn);
  const detail = `Short of ${short.slice(0, 5).join(', ')}${short.length > 5 ? ` and ${short.length - 5} more` : ''}.`;
  beginEnding(turn, { state: 'rejected', reason, detail, cancel: null });
}

export function onDeadline(turn: Turn): void {
  const { request } = turn;
  request.deadline = null;
  if (request.state === 'matching') {
    // Only the contended lines: taking the others again could snatch them from the rival once more.
    const contended = request.lines.filter((line) => line.shortage);
    ask(turn, contended);
  } else {
    const reason = request.state === 'backordered' ? 'backorder-deadline' : 'hold-expired';
    beginEnding(turn, { state: 'expired', reason, detail: null, cancel: null });
  }
}

/** Starts to undo the attempt. `advance` ends it when every compensation has been answered. */
export function beginEnding(turn: Turn, ending: Ending): void {
  const { request } = turn;
  const alreadyUndoing = request.ending !== null;
  request.ending = ending;
  request.deadline = null;
  if (ending.state === 'cancelled' && request.state !== 'cancelling') {
    turn.enter('cancelling', { reason: ending.reason, detail: ending.detail, ...ending.cancel });
  }
  if (alreadyUndoing) return;
  if (request.parts.length > 0) recallParts(turn, ending.reason);
  else releaseEverything(turn, ending.reason);
}

// A release follows its match through the same partition, so it also undoes a match that has not answered yet.
function releaseEverything(turn: Turn, reason: string): void {
  const { lines, awaitedMatches, terms, rounds } = turn.request;
  const unsure = awaitedMatches > 0 || (terms.fill === 'backorder' && rounds > 0);
  const groups = turn.byPartition(unsure ? lines : lines.filter((line) => line.sns.length > 0));
  if (groups.length === 0) return;
  for (const { key, items } of groups) {
    const atMost = sumOf(items, (line) => line.quantity);
    turn.settle(key, { kind: 'Release', ...turn.attemptRef, sns: null, atMost, reason });
  }
  const copies = sumOf(lines, (line) => line.sns.length);
  turn.compensate({ action: 'release-copies', cause: reason, part: null, packageId: null, copies });
}
