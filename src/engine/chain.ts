// Makes one transaction of a step, the neighbour's step that its messages cause, and the answers to those.
import type { ProcessorName } from '../contract/topics.js';
import { STEP_WEIGHT } from './intake.js';
import type { Transaction } from './ports.js';
import type { Envelope, StepDraft } from './step.js';

/** A message can weigh more than its cause, so what is handed over has a bound of its own. */
const CHAIN_WEIGHT = 8 * STEP_WEIGHT;
/** A heavier message gets steps of its own, and light ones are chained between those. */
const MESSAGE_WEIGHT = STEP_WEIGHT / 32;

/** One task's part in a transaction. The task decides nothing else until it is closed. */
export interface OpenStep {
  processor: { name: ProcessorName; weigh(message: unknown): number };
  draft: Pick<StepDraft<unknown>, 'holdsBackFor' | 'heldBack' | 'release' | 'takeDirectly'>;
  /** The commit of the step before, on which this one builds. */
  after: Promise<void>;
  /** Decides the messages that have come since it was last called. */
  decide(): Promise<void>;
  /** Takes in what arrives while the step before commits. False once there is no more to wait for. */
  grow(): Promise<boolean>;
  finish(): Promise<Transaction>;
  /** The commit waits for this, and is given up if it rejects. */
  approve(): Promise<void> | undefined;
  /** A rejection ends the task: what it has in memory is ahead of what is stored. */
  close(outcome: Promise<number>): void;
}

export interface Neighbour {
  name: ProcessorName;
  /** A step of the neighbour's task, unless that can take no work now. */
  lend(): Promise<OpenStep | null>;
}

/** Resolves with the size of the step's records for the changelog. */
export type Commit = (transaction: Transaction, approval: Promise<unknown>) => Promise<number>;

/** Resolves once the commit has begun, so that the next step can be decided beside it. */
export async function runStep(own: OpenStep, neighbour: Neighbour | null, commit: Commit): Promise<void> {
  const steps = [own];
  const finished = decideAll(own, neighbour, (loan) => steps.push(loan)).then(
    async () => {
      const parts: Transaction[] = [];
      for (const step of steps) await step.after;
      for (const step of steps) parts.push(await step.finish());
      return parts.reduce(joined);
    },
    // On top of a commit that failed, memory and the database disagree, and no rule is to blame.
    async (error: unknown) => {
      for (const step of steps) await step.after;
      throw error;
    },
  );
  const outcome = finished.then((transaction) => {
    const approval = Promise.all(steps.flatMap((step) => step.approve() ?? []));
    // The commit looks at it only after its writes.
    approval.catch(() => {});
    return commit(transaction, approval);
  });
  await finished.catch(() => {});
  for (const step of steps) step.close(outcome);
}

/** Whatever the neighbour cannot take goes through the outbox, as it does with no neighbour. */
async function decideAll(own: OpenStep, neighbour: Neighbour | null, onLoan: (loan: OpenStep) => void): Promise<void> {
  let loan: OpenStep | null | undefined;
  let weight = 0;
  const toLoan = (envelope: Envelope) => {
    const own = 1 + (loan?.processor.weigh(envelope.body) ?? 0);
    if (weight >= CHAIN_WEIGHT || own > MESSAGE_WEIGHT || !loan?.draft.takeDirectly(envelope)) return false;
    weight += own;
    return true;
  };
  own.draft.holdsBackFor = neighbour?.name ?? null;
  do {
    await own.decide();
    while (own.draft.heldBack.length > 0) {
      if (loan === undefined && (loan = await neighbour?.lend())) {
        loan.draft.holdsBackFor = own.processor.name;
        onLoan(loan);
      }
      own.draft.release(toLoan);
      await loan?.decide();
      loan?.draft.release((envelope) => own.draft.takeDirectly(envelope));
      await own.decide();
    }
  } while (await own.grow());
}

function joined(one: Transaction, other: Transaction): Transaction {
  return {
    checkpoints: one.checkpoints.concat(other.checkpoints),
    writes: one.writes.concat(other.writes),
    outbox: one.outbox.concat(other.outbox),
  };
}
