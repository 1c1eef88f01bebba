// Without an id of its sender's, a command that comes again may be a retry or a new wish. Only its sender knows which.
import { attemptOf, endsWaiting, isChange, isOwnId, type Command } from '../../../src/input/command.js';
import type { Answer, Intent, Request } from '../request.js';
import { digestOfCommand, wasErased } from './answers.js';
import { addressOf, isInForce } from './amendments.js';
import { refusal, type Judgement } from './judgement.js';

/** Corrects the judgement of such a command. It is refused if the two would end differently. */
export function judgeRetry(request: Request, command: Command, digest: string, judgement: Judgement): Judgement {
  if (isOwnId(command.commandId)) return judgement;
  const first = request.answers.findLast(
    (answer) =>
      (answer.digest === digest || (isChange(command) && wasErased(answer, command))) &&
      answer.source === command.source &&
      !isOwnId(answer.commandId),
  );
  if (!first || cameToNothing(first, request, command)) return judgement;
  const applies = judgement.verdict === 'apply' || judgement.verdict === 'early';
  const differs = droppedBy(request, command, judgement).length > 0 || (applies && wouldUndo(request, command, first));
  const detail = 'The same command came before, so this may be a retry. To have it carried out, give a new commandId.';
  if (differs) return refusal('command-id-needed', detail);
  // It was carried out, and its attempt has ended since.
  const isLate = judgement.verdict === 'refuse' && ['stale-attempt', 'attempt-ended'].includes(judgement.reason);
  return isLate && first.outcome === 'accepted' && !isChange(command) && command.kind !== 'Erase'
    ? { verdict: 'done' }
    : judgement;
}

/** A command that was only refused is judged afresh, unless it would now reach a later attempt. */
function cameToNothing({ notice, isFinal }: Answer, { attempt }: Request, command: Command): boolean {
  if (notice?.type !== 'command-refused' || isFinal) return false;
  return attemptOf(command) !== null || Math.max(notice.attempt, 1) >= attempt;
}

/** Whether carrying it out again would undo a failure of the first, or what has come since. */
function wouldUndo(request: Request, command: Command, { outcome, digest }: Answer): boolean {
  if (command.kind === 'Erase') return request.erasedAt === null;
  if (outcome === 'refused') return true;
  if (command.kind === 'Reserve' || command.kind === 'Confirm') return false;
  if (command.kind === 'Cancel') return outcome === 'accepted';
  const last = request.intents.findLast((it) => isChange(it.command) || addressOf(it)) ?? request.change;
  const isLast = last !== null && last.command.kind !== 'Move' && digestOfCommand(last.command) === digest;
  if (command.kind === 'Reoutbound') return command.address !== null && !isLast;
  return last && last.command.kind !== 'Move' ? !isLast : command.kind !== 'Amend' || !isInForce(request, command);
}

/** What waits and could ship something, if this command ends that. */
export function droppedBy({ intents }: Request, command: Command, judgement: Judgement): Intent[] {
  // Commands can wait for later attempts, also when the present one has ended by itself.
  const isHeard = judgement.verdict !== 'refuse' || judgement.reason === 'attempt-ended';
  if (!(command.kind === 'Erase' ? judgement.verdict === 'apply' : endsWaiting(command) && isHeard)) return [];
  return intents.filter(
    ({ command: { kind, source } }) => source === command.source && kind !== 'Cancel' && kind !== 'Erase',
  );
}
