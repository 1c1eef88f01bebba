// Whether a command can be carried out in a request's present state. It changes nothing.
import type { BusinessType } from '../../../src/business-types.js';
import { sumOf } from '../../../src/collections.js';
import { LIMITS } from '../../../src/contract/limits.js';
import type { Amend, Confirm, Erase, Pause, Reserve, Resume } from '../../../src/contract/types.js';
import { excerpt } from '../../../src/input/bad-input.js';
import type { Command } from '../../../src/input/command.js';
import { iso } from '../../../src/time.js';
import { hasEnded, hasParts, hasShipped, owedOf, PACKAGES_PER_REQUEST, waitsForRivals } from '../request.js';
import { isStranger, wasUndone, type Request } from '../request.js';
import { whyTooLate } from './amendments.js';
import { wasErased } from './answers.js';
import type { Policy } from './context.js';
import { wasInvalid } from './erasure.js';

export type RefusalReason =
  | 'invalid-command'
  | 'command-id-reused'
  | 'command-id-needed'
  | 'request-id-reused'
  | 'other-source'
  | 'unknown-business-type'
  | 'supplier-not-allowed'
  | 'too-many-packages'
  | 'unknown-grade'
  | 'hold-too-long'
  | 'hold-passed'
  | 'stale-version'
  | 'stale-attempt'
  | 'attempt-ended'
  | 'already-shipped'
  | 'partly-cancelled'
  | 'not-finished'
  | 'unknown-request'
  | 'address-erased'
  | 'too-many-attempts'
  | 'too-many-commands'
  | 'too-many-early-commands'
  | 'waited-too-long';

export interface Refusal {
  verdict: 'refuse';
  reason: RefusalReason;
  detail: string;
}

/** `done`: what the command asks for is so already. `early`: it may apply later. */
export type Judgement = { verdict: 'apply' | 'done' | 'early' } | Refusal;

export function refusal(reason: RefusalReason, detail: string): Refusal {
  return { verdict: 'refuse', reason, detail };
}

export const OTHER_SOURCE = refusal(
  'other-source',
  'This request id belongs to another source. Give the source of its reserve.',
);

export function judge(request: Request, command: Command, digest: string, policy: Policy, now: number): Judgement {
  const { state, attempt, terms, ending, change } = request;
  if (state === 'unknown') {
    if (command.kind === 'Erase') return judgeErase(request, command);
    return command.kind === 'Reserve' ? judgeTerms(command, policy, now) : { verdict: 'early' };
  }
  if (isStranger(request, command)) return OTHER_SOURCE;
  if (command.kind === 'Reserve') {
    if (digest === (terms.digest ?? digest)) return { verdict: 'done' };
    return refusal('request-id-reused', 'A request with this id and other content exists.');
  }
  const meant = attemptMeant(command, request);
  if (meant < attempt) {
    // A sender that timed out sends its re-outbound again, perhaps under a new id.
    const beganThisAttempt =
      command.kind === 'Reoutbound' &&
      meant === attempt - 1 &&
      request.answers.some(
        (answer) => (answer.digest === digest || wasErased(answer, command)) && answer.outcome === 'accepted',
      );
    if (beganThisAttempt) return { verdict: 'done' };
    return refusal('stale-attempt', `The command is for attempt ${meant}; the request is at ${attempt}.`);
  }
  if (command.kind === 'Erase') return judgeErase(request, command);
  if (hasShipped(state)) {
    if (command.kind === 'Confirm' && meant === attempt) return { verdict: 'done' };
    const objection = command.kind === 'Reoutbound' || meant > attempt ? whyNoRest(request) : '';
    if (objection !== null) return refusal('already-shipped', `Attempt ${attempt} has shipped.${objection}`);
  }
  if (meant > attempt) return { verdict: 'early' };

  switch (command.kind) {
    case 'Confirm':
      return judgeConfirm(request, command);
    case 'Cancel':
      if (state === 'cancelled' || ending?.cancel) return { verdict: 'done' };
      return wasUndone(state)
        ? refusal('attempt-ended', `Attempt ${attempt} is ${state}.`)
        : { verdict: change && !waitsForRivals(request) ? 'early' : 'apply' };
    case 'Amend':
    case 'Pause':
    case 'Resume':
      return judgeChange(request, command, policy, now);
    case 'Reoutbound':
      if (attempt >= LIMITS.attempts) return refusal('too-many-attempts', `A request has at most ${attempt} attempts.`);
      if (request.givenUp === 'late-shipment')
        return refusal('already-shipped', `A copy of attempt ${attempt} has left since it ended.`);
      if (request.erasedAt !== null && !command.address)
        return refusal('address-erased', 'Its address has been erased. Give one.');
      return { verdict: hasEnded(state) ? 'apply' : 'early' };
  }
}

/** Null if a re-outbound may send what an attempt that has shipped still owes. */
export function whyNoRest({ lines, parts, givenUp }: Request): string | null {
  if (!lines.some(owedOf)) return '';
  if (givenUp === 'cancel') return ' After a cancel, nothing more is sent.';
  if (givenUp === 'late-shipment') return ' A copy that it lacked has left since.';
  return parts.some(({ flags }) => flags?.length) ? ' A copy that left was never identified.' : null;
}

/** A command that names no attempt is for the present one. A cancel of every attempt only waits while none is live. */
export function attemptMeant(command: Exclude<Command, Reserve>, { attempt, state }: Request): number {
  const present = Math.max(attempt, 1);
  const named = command.attempt ?? present;
  if (command.kind !== 'Cancel' || !command.everyAttempt) return named;
  return state === 'unknown' || wasUndone(state) ? Math.max(named, present) : present;
}

function judgeErase({ state, attempt, answers }: Request, command: Erase): Judgement {
  if (state === 'unknown') {
    // An invalid reserve has left its address in a dead letter.
    if (answers.some((answer) => wasInvalid(answer) && answer.source === command.source)) return { verdict: 'apply' };
    return refusal('unknown-request', 'This source has sent no request with this id.');
  }
  if ((command.attempt ?? attempt) > attempt) return refusal('not-finished', 'That attempt has not started.');
  if (hasEnded(state)) return { verdict: 'apply' };
  return refusal('not-finished', `Attempt ${attempt} is ${state}. Cancel it, or wait until it has shipped.`);
}

function judgeChange(request: Request, command: Amend | Pause | Resume, policy: Policy, now: number): Judgement {
  const { state, attempt, ending, change, paused, terms, startedAt } = request;
  if (wasUndone(state)) return refusal('attempt-ended', `Attempt ${attempt} is ${state}.`);
  if (ending || change || state === 'matching') return { verdict: 'early' };
  if (command.kind === 'Resume') return { verdict: paused ? 'apply' : 'done' };
  if (command.kind === 'Pause' && paused) return { verdict: 'done' };
  const tooLate = whyTooLate(request, command);
  if (tooLate) return refusal(tooLate.reason, tooLate.detail);
  const objection = command.kind === 'Amend' && objectionTo(command, terms, policy, startedAt);
  return objection || (passedHold(command, now) ?? { verdict: 'apply' });
}

export function passedHold(command: Amend | Pause, now: number): Refusal | null {
  if (command.kind !== 'Amend' || command.holdUntil === null || command.holdUntil > now) return null;
  return refusal('hold-passed', `Its holdUntil, ${iso(command.holdUntil)}, has passed. To end the hold, cancel it.`);
}

function judgeConfirm(request: Request, { attempt }: Confirm): Judgement {
  const { state, ending } = request;
  if (wasUndone(state)) return refusal('attempt-ended', `Attempt ${attempt} is ${state}.`);
  if (hasParts(request)) return { verdict: 'done' };
  if (ending) return refusal('attempt-ended', `Attempt ${attempt} is ending as ${ending.state}.`);
  return { verdict: 'apply' };
}

function judgeTerms(reserve: Reserve, policy: Policy, now: number): Judgement {
  const { businessType, supplier } = reserve;
  const { businessTypes } = policy;
  const type = businessTypes.get(businessType);
  if (!type) {
    const known = [...businessTypes.keys()].join(', ');
    return refusal('unknown-business-type', `There is no business type ${excerpt(businessType)}. There are: ${known}.`);
  }
  if (supplier !== null && type.condition !== 'defective') {
    return refusal('supplier-not-allowed', 'Only a return of defective copies can name a supplier.');
  }
  return objectionTo(reserve, type, policy, now) ?? { verdict: 'apply' };
}

function objectionTo(
  { lines, holdUntil }: Reserve | Amend,
  type: BusinessType,
  { grades }: Policy,
  startedAt: number,
): Refusal | null {
  const known = type.condition === 'good' ? grades : [];
  const isUnknown = (grade: string) => !known.includes(grade);
  const unknown = lines?.find((line) => line.grades.some(isUnknown))?.grades.find(isUnknown);
  if (unknown !== undefined) {
    return refusal(
      'unknown-grade',
      known.length > 0
        ? `There is no grade ${excerpt(unknown)}. There are: ${known.join(', ')}.`
        : 'Defective copies have no grade.',
    );
  }
  if ((holdUntil ?? 0) > startedAt + type.longestHoldMs) {
    return refusal(
      'hold-too-long',
      `Its business type lets it hold copies until ${iso(startedAt + type.longestHoldMs)}.`,
    );
  }
  if (sumOf(lines ?? [], (line) => line.quantity) > PACKAGES_PER_REQUEST * type.packageSize) {
    return refusal(
      'too-many-packages',
      `A request fills at most ${PACKAGES_PER_REQUEST} packages of ${type.packageSize}.`,
    );
  }
  return null;
}
