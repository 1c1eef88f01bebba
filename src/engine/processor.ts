// What a processor gives the runtime, and what it gets from it.
import type { Logger } from 'pino';
import type { MessageFor, OutputTopic, ProcessorName, TopicValues } from '../contract/topics.js';
import type { BadInput } from '../input/bad-input.js';
import type { Clock, Layout, StateReader, Write } from './ports.js';

/** A message for a processor or a record for a public topic. The key chooses its partition. */
export type Outgoing = (
  | { [Name in ProcessorName]: { to: Name; value: MessageFor<Name> } }[ProcessorName]
  | { [Name in OutputTopic]: { to: Name; value: TopicValues[Name] } }[OutputTopic]
) & {
  key: string;
  /** Of the records with the same id, a step sends only the first. */
  id?: string;
  /** For a trace: the stage that this event ends. */
  ends?: { stage: string; since: number };
};

/** The timer of the document with this id has come due. */
export interface Due {
  kind: 'Due';
  id: string;
}

export interface Delivery<Message> {
  partition: number;
  message: Message;
}

/** One transaction in the making. */
export interface Step {
  readonly now: number;
  /** Rises with each call, across steps and owners. */
  nextNumber(partition: number): number;
  send(fromPartition: number, outgoing: Outgoing): void;
}

/** What a rule knows besides its state and its message. */
export interface Context {
  now: number;
  partition: number;
  layout: Layout;
  nextNumber(): number;
}

export interface Decision<State> {
  /** The very value that was passed in, when there is nothing to store. */
  state: State;
  out: Outgoing[];
  /** Documents beside the state that no rule reads again. */
  writes?: Write[];
}

/**
 * The state of the partitions of one task. It is their only writer, so it may keep them in memory.
 * It lasts only as long as its steps succeed, so it never has to undo one.
 */
export interface StateStore<State, Message> {
  /** Reads in bulk what some messages name. A step may call it several times. */
  load(deliveries: Delivery<Message | Due>[]): Promise<void>;
  get(delivery: Delivery<Message | Due>): State | Promise<State>;
  set(delivery: Delivery<Message | Due>, state: State): void;
  /** Ends the step with its changes, which must stay as they are. The step before it is durable by now. */
  flush(step: Step): Write[] | Promise<Write[]>;
  /** Runs beside the writes of the flushed step. A rejection gives the step up. */
  approve?(): Promise<void>;
  /** The flushed step is durable, and the next may be half decided. Returns what must wait for the changelog. */
  committed?(): (() => void) | void;
  /** Limits how many of a lane's timers fire in the next step. */
  timerCapacity?(lane: string): number;
  end?(failure: unknown): void;
}

export interface StoreContext<Message> {
  partitions: number[];
  /** Shows what the flushed steps wrote. */
  state: StateReader;
  /** Any other read must wait for this, to see what they wrote. */
  committed: () => Promise<void>;
  clock: Clock;
  logger: Logger;
  /** Queues a message for the task itself. It is lost in a crash, so stored state must stand behind it. */
  tell: (delivery: Delivery<Message | Due>, weight?: number) => void;
  /** Says that `timerCapacity` has grown. */
  wake: () => void;
}

export interface Keyed<Message> {
  key: string;
  message: Message;
}

/** How the records of a public input topic become messages. */
export interface Admission<Message> {
  /** Throws BadInput. The key that it returns is canonical. */
  admit(value: unknown, recordKey: string | null, traceparent?: string): Keyed<Message>;
  /** A message that tells the sender of a bad record so, when the record says whom to tell. */
  salvage?(value: unknown, error: BadInput, digest: string): Keyed<Message> | null;
}

export interface Processor<State, Message> {
  name: ProcessorName;
  admission: Admission<Message> | null;
  /** The collection whose documents have timers. */
  timers: string | null;
  /** The field that sorts those into lanes. A lane without capacity holds up no other. */
  lanesBy?: string;
  /** Its messages to this processor, and the answers, may be decided in its own step. */
  chainsTo?: ProcessorName;
  /** Roughly how many copies or lines a message touches. It bounds the size of a step. */
  weigh(message: Message): number;
  /** The id of what a message is about. */
  subjectOf(message: Message): string;
  /** More fields for a log line about a message. */
  labelsOf?(message: Message): object;
  /** The rules. They do no I/O. */
  decide(state: State, message: Message | Due, context: Context): Decision<State>;
  open(context: StoreContext<Message>): StateStore<State, Message>;
}
