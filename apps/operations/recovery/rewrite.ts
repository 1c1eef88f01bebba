// Puts a request where the evidence says it is. These rules are pure, like the processors' own.
import { digestOfCommand, findAnswer } from '../../../processors/requests/rules/answers.js';
import { copiesOfPart } from '../../../processors/requests/rules/copies.js';
import { destinationKey } from '../../../processors/requests/rules/destination.js';
import { advance } from '../../../processors/requests/rules/progress.js';
import {
  freshAttempt,
  isTravelling,
  type Ending,
  type Part,
  type Request,
} from '../../../processors/requests/request.js';
import { decide, type Circumstances } from '../../../processors/requests/rules/decide.js';
import { appended, type RequestContext } from '../../../processors/requests/rules/context.js';
import { sumOf } from '../../../src/collections.js';
import type { Copies, Reserve } from '../../../src/contract/types.js';
import type { Command } from '../../../src/input/command.js';

export const RESTORED = 'database-restored';

/** A request's copies in one package that the platform has, or may have. */
export type Share = Pick<Part, 'status' | 'orderId' | 'trackingNumbers' | 'missing'> & {
  packageId: string;
  copies: Copies[];
};

/** With shares the attempt travels in them. Without, it has ended, or else is matched again. */
export interface Target {
  attempt: number;
  shares: Share[];
  ended: Pick<Ending, 'state' | 'reason' | 'detail'> | null;
}

/** The request with the terms of the first of these reserves that the rules accept, before any attempt. */
export function withTerms(blank: Request, reserves: Reserve[], circumstances: Circumstances): Request | null {
  for (const reserve of reserves) {
    const { request } = decide(null, reserve, circumstances);
    if (!request || request.state === 'unknown') continue;
    const { terms, address, lines, answers } = request;
    return { ...blank, terms, address, lines, answers: [...blank.answers, ...answers] };
  }
  return null;
}

export function rewrite(context: RequestContext, { attempt, shares, ended }: Target, commands: Command[]): void {
  const { request, now } = context;
  const isSame = request.attempt === attempt;
  const { ending, confirmed, startedAt } = request;
  // News from the packages that it leaves carries an older round, and is ignored.
  const round = 1 + Math.max(0, ...request.parts.map((part) => part.round));
  letGo(context, isSame ? shares : []);
  context.finishCompensations('overtaken', () => true);
  passOver(context, commands, attempt);
  Object.assign(request, freshAttempt(attempt, request.lines, now), isSame && { startedAt });
  request.confirmed = shares.length > 0 || (isSame ? confirmed : request.terms.autoConfirm);

  if (shares.length > 0) {
    travel(context, shares, round);
    if (isSame && ending?.cancel) {
      const cancel = { ...context.attemptRef, ...ending.cancel, source: request.terms.source, reason: ending.detail };
      request.intents = [...request.intents, { command: { kind: 'Cancel', ...cancel }, expiresAt: null }];
    }
  } else if (ended) {
    context.enter(ended.state, { reason: ended.reason, detail: ended.detail });
  } else {
    // The timer asks for contended lines. It fires once the workers run, when the orders have all their copies.
    request.lines = request.lines.map((line) => {
      return { ...line, shortage: { reason: 'contended', missing: line.quantity, refusedSns: [] } };
    });
    Object.assign(request, { deadline: now, rounds: 1 });
    context.enter('matching', { reason: RESTORED });
  }
  request.dueAt = request.deadline ?? (request.intents.length > 0 ? now : null);
}

/** Gives up the present attempt's packages, copies and places in queues, apart from these shares. */
function letGo(context: RequestContext, shares: Share[]): void {
  const { request } = context;
  const { terms, address, lines, parts, state } = request;
  if (state === 'unknown') return;
  parts.forEach((part, index) => {
    const { packageId, round } = part;
    if (!isTravelling(part) || shares.some((share) => share.packageId === packageId)) return;
    const ref = { ...context.attemptRef, part: index, round };
    const key = destinationKey(terms.warehouse, terms.businessType, address);
    context.out.push(
      packageId
        ? { to: 'dispatch', key: packageId, value: { kind: 'CancelOrder', packageId, ...ref } }
        : { to: 'packing', key, value: { kind: 'Withdraw', destinationKey: key, ...ref } },
    );
  });
  const kept = new Set(shares.flatMap((share) => share.copies.flatMap((copies) => copies.sns)));
  for (const { key, items } of context.byPartition(lines)) {
    const sns = state === 'backordered' ? null : items.flatMap((line) => line.sns).filter((sn) => !kept.has(sn));
    if (sns?.length === 0) continue;
    context.out.push({
      to: 'matching',
      key,
      value: {
        kind: 'Release',
        ...context.attemptRef,
        sns,
        atMost: sns?.length ?? sumOf(items, (line) => line.quantity),
        reason: RESTORED,
      },
    });
  }
}

/** The commands of earlier attempts were carried out once. Their replay is a repeat, not a refusal. */
function passOver({ request }: RequestContext, commands: Command[], attempt: number): void {
  const waiting = request.intents.map((intent) => intent.command);
  request.intents = request.intents.filter(({ command }) => command.attempt >= attempt);
  for (const command of [...waiting, ...commands]) {
    const { commandId, source } = command;
    if (command.kind === 'Reserve' || command.attempt >= attempt || source !== request.terms.source) continue;
    if (command.kind === 'Reoutbound' && command.attempt >= request.attempt) {
      request.address = command.address ?? request.address;
    }
    const answer = { commandId, source, digest: digestOfCommand(command), outcome: 'accepted', notice: null } as const;
    if (!findAnswer(request, answer)) request.answers = appended(request.answers, answer);
  }
}

function travel(context: RequestContext, shares: Share[], round: number): void {
  const { request } = context;
  // A part is a run of the copies, counted through the lines, so the shares must be in the order of their lines.
  const lineOf = new Map(request.lines.map(({ isbn }, index) => [isbn, index]));
  const middle = ({ copies }: Share) => sumOf(copies, ({ isbn }) => lineOf.get(isbn) ?? 0) / copies.length;
  let from = 0;
  for (const { copies, ...share } of shares.toSorted((one, other) => middle(one) - middle(other))) {
    for (const { isbn, sns } of copies) {
      const line = request.lines[lineOf.get(isbn) ?? -1];
      if (!line) throw new Error(`Order ${share.packageId} has ${isbn}, which request ${request._id} did not ask for.`);
      line.sns = line.sns.concat(sns);
    }
    const count = sumOf(copies, ({ sns }) => sns.length);
    request.parts.push({ ...share, from, count, round, cancelRefusal: null });
    from += count;
  }

  const short = request.lines.filter((line) => line.sns.length < line.quantity);
  if (request.terms.fill === 'partial') {
    for (const line of short) {
      line.shortage = { reason: 'out-of-stock', missing: line.quantity - line.sns.length, refusedSns: [] };
    }
  } else if (short.length > 0) {
    // What never reached the platform counts as cancelled, so the request ends as partially shipped.
    const count = sumOf(short, (line) => line.quantity - line.sns.length);
    const nowhere = { packageId: null, orderId: null, trackingNumbers: [], missing: [], cancelRefusal: null };
    request.parts.push({ from, count, round, status: 'released', ...nowhere });
  }
  // From a state that is never announced, `advance` enters whichever the parts call for.
  request.state = 'unknown';
  advance(context);
}

export function shareOf({ lines }: Request, part: Part, packageId: string): Share {
  const { status, orderId, trackingNumbers, missing } = part;
  return { packageId, status, orderId, trackingNumbers, missing, copies: copiesOfPart(lines, part) };
}
