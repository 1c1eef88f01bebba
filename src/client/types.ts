// The client's public types. They must not lead to the types of any driver.
/// <reference types="node" preserve="true" />
import type { Goal } from '../contract/goals.js';
import type { Level } from '../contract/level.js';
import type { EventLine, EventPackage, OutboundEvent as EventRecord, Paused, StockEvent } from '../contract/types.js';
import type { CommandName, InputOf } from '../input/command.js';
import type { StockOperationInput } from '../input/stock-operation.js';

/** What is left out comes from the OUTBOUND_* settings, and failing those is the local stack's. */
export interface ConnectOptions {
  /** The name of your service, for commands that give none. All commands of a request must have the same. */
  source?: string;
  namespace?: string;
  /** Each as host:port. */
  brokers?: readonly string[];
  registryUrl?: string;
  /** Where the HTTP API is, and a token that may read. Only `levels` needs them. */
  apiUrl?: string;
  apiToken?: string;
  /** More OUTBOUND_* settings, such as Kafka's credentials. They win over the environment. */
  settings?: Readonly<Record<string, string | undefined>>;
  /** For each call and each outcome that has no timeout of its own. 30 seconds by default. */
  timeoutMs?: number;
}

export interface WaitOptions {
  timeoutMs?: number;
}

/** An event of outbound.events, with all its parts joined. */
export type OutboundEvent = Omit<EventRecord, 'part' | 'parts'>;

/** What a method of the client takes. A `commandId` that is left out is made up, and counts as none. */
export type CommandInput<Name extends CommandName> = Omit<InputOf<Name>, 'commandId'> & {
  commandId?: string | null;
} & (Name extends 'cancel' ? { attempt: number } | { everyAttempt: true } : unknown);
export type ReserveInput = CommandInput<'reserve'>;
export type ConfirmInput = CommandInput<'confirm'>;
export type CancelInput = CommandInput<'cancel'>;
export type ReoutboundInput = CommandInput<'reoutbound'>;
export type AmendInput = CommandInput<'amend'>;
export type PauseInput = CommandInput<'pause'>;
export type ResumeInput = CommandInput<'resume'>;
export type EraseInput = CommandInput<'erase'>;
export type AddressInput = ReserveInput['address'];
export type LineInput = ReserveInput['lines'][number];
export type ShippingInput = NonNullable<ReserveInput['shipping']>;

/** A command that Kafka has stored. */
export interface SentCommand<Attempt extends number | null = number> {
  readonly requestId: string;
  readonly commandId: string;
  /** The attempt that it starts or is about. Null when that is whichever the request is at. */
  readonly attempt: Attempt;
  /**
   * Resolves with the event by which the attempt reached the goal or passed it. A partial shipment reaches `shipped`.
   * The default, `applied`, is the command's own effect.
   * Rejects with an OutboundError when the command is refused, the attempt ends otherwise or the time is up.
   * It can be called at any time, and again.
   */
  outcome(until?: Goal, options?: WaitOptions): Promise<OutboundEvent>;
}

/** A request, as its events tell it. */
export interface RequestStatus {
  requestId: string;
  /** `unknown` while only early or refused commands have named it. */
  state: string;
  attempt: number;
  /** Of its last event, for `ifVersion`. */
  version: number;
  reason: string | null;
  paused: Paused | null;
  lines: EventLine[];
  packages: EventPackage[];
  /** Oldest first, refusals included. */
  events: OutboundEvent[];
}

export interface SubscribeOptions {
  /** `now` by default. */
  from?: 'now' | 'start' | Date;
  /** The `cursor` of an earlier subscription. It wins over `from`. */
  cursor?: string | null;
}

/** Each request's events come in order. Leaving the loop closes the subscription. */
export interface Subscription extends AsyncIterable<OutboundEvent> {
  /** The place just after the last event that was handed out. Store it with your own changes. */
  readonly cursor: string;
  close(): Promise<void>;
}

interface Sender<Input> {
  (command: Input & { attempt: number; everyAttempt?: false | null }): Promise<SentCommand>;
  (command: Input): Promise<SentCommand<number | null>>;
}

/** A method for each command. */
type Senders = {
  [Name in CommandName]: Name extends 'reserve' | 'confirm' | 'reoutbound'
    ? (command: CommandInput<Name>) => Promise<SentCommand>
    : Sender<CommandInput<Name>>;
};

export interface Client extends Senders {
  /** Receives copies, or applies other stock operations. Resolves with the answers in order, unless one is a refusal. */
  receive(copies: StockOperationInput | readonly StockOperationInput[], options?: WaitOptions): Promise<StockEvent[]>;
  /** What is available, held and backordered of up to 200 books, as `GET /v1/stock` gives it. */
  levels(isbns: string | readonly string[], options?: WaitOptions): Promise<Level[]>;

  /** Reads the request's whole partition of outbound.events. Null when that has no event of it. */
  lookUp(requestId: string, options?: WaitOptions): Promise<RequestStatus | null>;
  subscribe(options?: SubscribeOptions): Promise<Subscription>;
  /** Ends subscriptions, rejects what is still awaited and closes every connection. */
  close(): Promise<void>;
}
