// What a stored request says of one command, for a sender that waits.
import { progressTo, type Goal } from '../../src/contract/goals.js';
import { attemptOf, goalOf, isChange, type Command } from '../../src/input/command.js';
import { isAtRest, REST_FIELDS, type Notice, type Request } from './request.js';
import { digestOfCommand, failureOf, findAnswer } from './rules/answers.js';

/** All that an outcome needs, besides the timeline for a cancel. */
export const OUTCOME_FIELDS = [...REST_FIELDS, 'attempt', 'answers'] as const;
type Standing = Pick<Request, (typeof OUTCOME_FIELDS)[number] | 'timeline'>;

export interface Outcome {
  /** The request remembers an answer to it. */
  isHandled: boolean;
  /** The event that refused it, or that said it failed. */
  refusal: Notice | null;
  /** It is deferred, or it is a change that is under way. */
  isWaiting: boolean;
  /** It was refused, or its goal is reached or out of reach. */
  isOver: boolean;
}

/** Without a goal, a wait lasts until the request is at rest, or until a change is applied. */
export function outcomeOf(request: Standing, command: Command, until: Goal | null = null): Outcome {
  const answer = findAnswer(request, { ...command, digest: digestOfCommand(command) });
  const refusal = answer?.outcome === 'refused' ? answer.notice : failureOf(request, command);
  const isWaiting = answer?.outcome === 'deferred';
  const goal = until ?? (isChange(command) ? 'applied' : null);
  const isOver =
    refusal !== null ||
    (until === null && isAtRest(request)) ||
    (goal !== null && !isWaiting && hasArrived(request, command, goalOf(command, goal)));
  return { isHandled: answer !== undefined, refusal, isWaiting, isOver };
}

function hasArrived({ state, attempt, ending, awaitedSettlements }: Standing, command: Command, goal: Goal): boolean {
  if (attempt > (attemptOf(command) ?? attempt) || (command.kind === 'Cancel' && !ending)) return true;
  // Until then, a look at its copies would not agree with the answer.
  return awaitedSettlements === 0 && state !== 'matching' && progressTo(goal, state) !== null;
}
