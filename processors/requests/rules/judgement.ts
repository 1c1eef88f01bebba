// Whether a command can be carried out in a request's present state. It changes nothing.
import { sumOf } from '../../../src/collections.js';
import { LIMITS } from '../../../src/contract/limits.js';
import type { Confirm, Reserve } from '../../../src/contract/types.js';
import { excerpt } from '../../../src/input/bad-input.js';
import type { Command } from '../../../src/input/command.js';
import { hasParts, hasShipped, wasUndone, type Request } from '../request.js';
import type { Policy } from './context.js';

/** Keeps a request's document small, whatever its business type's package size. */
const PACKAGES_PER_REQUEST = 1_000;

export type RefusalReason =
  | 'invalid-command'
  | 'command-id-reused'
  | 'request-id-reused'
  | 'other-source'
  | 'unknown-business-type'
  | 'supplier-not-allowed'
  | 'too-many-packages'
  | 'stale-attempt'
  | 'attempt-ended'
  | 'already-shipped'
  | 'too-many-attempts'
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

export function judge(request: Request, command: Command, digest: string, policy: Policy): Judgement {
  const { state, attempt, terms, ending } = request;
  if (state === 'unknown') return command.kind === 'Reserve' ? judgeTerms(command, policy) : { verdict: 'early' };
  if (command.source !== terms.source) {
    return refusal('other-source', 'This request id belongs to another source. Give the source of its reserve.');
  }
  if (command.kind === 'Reserve') {
    if (digest === terms.digest) return { verdict: 'done' };
    return refusal('request-id-reused', 'A request with this id and other content exists.');
  }
  if (command.attempt < attempt) {
    return refusal('stale-attempt', `The command is for attempt ${command.attempt}; the request is at ${attempt}.`);
  }
  if (hasShipped(state)) {
    if (command.kind === 'Confirm' && command.attempt === attempt) return { verdict: 'done' };
    return refusal('already-shipped', `Attempt ${attempt} has shipped.`);
  }
  if (command.attempt > attempt) return { verdict: 'early' };

  switch (command.kind) {
    case 'Confirm':
      return judgeConfirm(request, command);
    case 'Cancel':
      if (state === 'cancelled' || ending?.cancel) return { verdict: 'done' };
      return wasUndone(state) ? refusal('attempt-ended', `Attempt ${attempt} is ${state}.`) : { verdict: 'apply' };
    case 'Reoutbound':
      if (attempt >= LIMITS.attempts) return refusal('too-many-attempts', `A request has at most ${attempt} attempts.`);
      return { verdict: wasUndone(state) ? 'apply' : 'early' };
  }
}

function judgeConfirm(request: Request, { attempt }: Confirm): Judgement {
  const { state, ending } = request;
  if (wasUndone(state)) return refusal('attempt-ended', `Attempt ${attempt} is ${state}.`);
  if (hasParts(request)) return { verdict: 'done' };
  if (ending) return refusal('attempt-ended', `Attempt ${attempt} is ending as ${ending.state}.`);
  return { verdict: 'apply' };
}

function judgeTerms({ businessType, supplier, lines }: Reserve, { businessTypes }: Policy): Judgement {
  const type = businessTypes.get(businessType);
  if (!type) {
    const known = [...businessTypes.keys()].join(', ');
    return refusal('unknown-business-type', `There is no business type ${excerpt(businessType)}. There are: ${known}.`);
  }
  if (supplier !== null && type.condition !== 'defective') {
    return refusal('supplier-not-allowed', 'Only a return of defective copies can name a supplier.');
  }
  if (sumOf(lines, (line) => line.quantity) > PACKAGES_PER_REQUEST * type.packageSize) {
    return refusal(
      'too-many-packages',
      `A request fills at most ${PACKAGES_PER_REQUEST} packages of ${type.packageSize}.`,
    );
  }
  return { verdict: 'apply' };
}
