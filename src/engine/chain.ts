// Makes one transaction of a step, the neighbour's step that its messages cause, and the answers to those.
import type { ProcessorName } from '../contract/topics.js';
import { RuleFailed } from './decide.js';
import { STEP_WEIGHT } from './intake.js';
import { Conflict, FenceLost, type Transaction } from './ports.js';
import type { StepDraft } from './step.js';

/** One task's part in a transaction. */
export interface OpenStep {
  processor: { name: ProcessorName; weigh(message: unknown): number };
  draft: Pick<StepDraft<unknown>, 'handOver' | 'takeDirectly'>;
  /** Decides the messages that have come since it was last called. */
  decide(): Promise<void>;
  finish(): Promise<Transaction>;
  committed(): void;
  abandoned(): void;
}

/** A step of an idle task, which does nothing else until it is given back. */
export interface Loan extends OpenStep {
  /** With a failure, the task ends: it cannot know what was committed. */
  giveBack(failure: { error: unknown } | null): void;
}

/** Nothing was committed, and each of the two tasks must meet the cause in a step of its own. */
export class ChainBroken extends Error {}

export interface Neighbour {
  name: ProcessorName;
  lend(): Loan | null;
}

/** Whatever the neighbour cannot take goes through the outbox, as it does with no neighbour. */
export async function commitStep(
  own: OpenStep,
  neighbour: Neighbour | null,
  commit: (transaction: Transaction) => Promise<void>,
): Promise<void> {
  let loan = null as Loan | null;
  let failure = null;
  const steps = () => (loan ? [own, loan] : [own]);
  try {
    if (neighbour) own.draft.handOver = handingTo(neighbour.name, () => (loan ??= neighbour.lend()));
    await own.decide();
    // The neighbour loads its state once, so it has one turn.
    own.draft.handOver = null;
    if (loan) {
      loan.draft.handOver = handingTo(own.processor.name, () => own);
      await loan.decide();
      await own.decide();
    }
    const parts: Transaction[] = [];
    for (const step of steps()) parts.push(await step.finish());
    await commit(parts.reduce(joined));
    for (const step of steps()) step.committed();
  } catch (error) {
    for (const step of steps()) step.abandoned();
    if (loan && [Conflict, FenceLost, RuleFailed].some((kind) => error instanceof kind)) throw new ChainBroken();
    failure = { error };
    throw error;
  } finally {
    loan?.giveBack(failure);
  }
}

function handingTo(name: ProcessorName, receiver: () => OpenStep | null): StepDraft<unknown>['handOver'] {
  let weight = 0;
  return (envelope) => {
    const step = envelope.to === name && weight < STEP_WEIGHT ? receiver() : null;
    if (!step?.draft.takeDirectly(envelope)) return false;
    weight += 1 + step.processor.weigh(envelope.body);
    return true;
  };
}

function joined(one: Transaction, other: Transaction): Transaction {
  return {
    checkpoints: one.checkpoints.concat(other.checkpoints),
    writes: one.writes.concat(other.writes),
    outbox: one.outbox.concat(other.outbox),
  };
}
