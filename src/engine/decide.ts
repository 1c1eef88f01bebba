import type { ProcessorName } from '../contract/topics.js';
import { messageOf } from '../errors.js';
import { Conflict, type Layout, type Write } from './ports.js';
import type { Delivery, Due, Processor, StateStore, Step } from './processor.js';

/** A rule threw. That is a fault in the program, and no outage. */
export class RuleFailed extends Error {
  constructor(
    readonly processor: ProcessorName,
    readonly partition: number,
    readonly subject: string,
    readonly labels: object | undefined,
    cause: unknown,
  ) {
    super(`A rule failed on ${subject}: ${messageOf(cause)}`, { cause });
  }
}

/** Loads the state that some messages of a step name, and decides them in order. Returns the writes beside the state. */
export async function decideMessages<State, Message>(
  processor: Processor<State, Message>,
  store: StateStore<State, Message>,
  step: Step & { layout: Layout },
  deliveries: Delivery<Message | Due>[],
): Promise<Write[]> {
  const { now, layout } = step;
  const others: Write[] = [];
  await store.load(deliveries);
  for (const delivery of deliveries) {
    const { partition, message } = delivery;
    const found = store.get(delivery);
    const before = found instanceof Promise ? await found : found;
    const context = { now, partition, layout, nextNumber: () => step.nextNumber(partition) };
    try {
      const { state, out, writes = [] } = processor.decide(before, message, context);
      if (state !== before) store.set(delivery, state);
      for (const outgoing of out) step.send(partition, outgoing);
      others.push(...writes);
    } catch (error) {
      if (error instanceof Conflict) throw error;
      const labels = (message as Due).kind === 'Due' ? undefined : processor.labelsOf?.(message as Message);
      throw new RuleFailed(processor.name, partition, idOf(message, processor), labels, error);
    }
  }
  return others;
}

export function idOf<Message>(
  message: Message | Due,
  processor: Pick<Processor<unknown, Message>, 'subjectOf'>,
): string {
  return (message as Due).kind === 'Due' ? (message as Due).id : processor.subjectOf(message as Message);
}

/** For rules that assign the fields of a shallow copy, and replace arrays rather than change them. */
export function differs<State extends object>(before: State, after: State): boolean {
  return (Object.keys(after) as (keyof State)[]).some((field) => after[field] !== before[field]);
}
