// What a processor gives the runtime, and what it gets from it.
import type { Logger } from 'pino';
import type { MessageFor, OutputTopic, ProcessorName, TopicValues } from '../contract/topics.js';
import type { BadInput } from '../input/bad-input.js';
import type { Clock, Collection, Layout, StateReader, Write } from './ports.js';

/** A message for a processor or a record for a public topic. The key chooses its partition. */
export type Outgoing =
  | { [Name in ProcessorName]: { to: Name; key: string; value: MessageFor<Name> } }[ProcessorName]
  | { [Name in OutputTopic]: { to: Name; key: string; value: TopicValues[Name] } }[OutputTopic];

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

/** Works the partitions of one takeover. It is their only writer, so it may keep what it committed in memory. */
export interface Owner<Message> {
  /** Loads the state that the messages name, decides them in order, and returns the state changes. */
  decide(deliveries: Delivery<Message | Due>[], step: Step): Promise<Write[]>;
  /** The last decision is durable. */
  committed(): void;
  /** The last decision failed or may have failed. */
  abandoned(): void;
  /** Limits how many timers fire in the next step. */
  timerCapacity?(): number;
  end?(): void;
}

export interface OwnerContext<Message> {
  partitions: number[];
  layout: Layout;
  state: StateReader;
  clock: Clock;
  logger: Logger;
  /** Queues a message for the owner itself. It is lost in a crash, so a timer must stand behind it. */
  tell: (delivery: Delivery<Message | Due>) => void;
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
  admit(value: unknown, recordKey: string | null): Keyed<Message>;
  /** A message that tells the sender of a bad record so, when the record says whom to tell. */
  salvage?(value: unknown, error: BadInput, digest: string): Keyed<Message> | null;
}

export interface Processor<Message> {
  name: ProcessorName;
  admission: Admission<Message> | null;
  /** The collection whose documents have timers. */
  timers: Collection;
  /** Roughly how many copies or lines a message touches. It bounds the size of a step. */
  weigh(message: Message): number;
  own(context: OwnerContext<Message>): Owner<Message>;
}
