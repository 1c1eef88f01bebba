// Everything the runtime needs from outside. src/kafka/ and src/mongo/ implement these for real servers,
// and the simulation implements them in memory.
import type { ProcessorName, Topic } from '../contract/topics.js';
import { messageOf } from '../errors.js';

export interface Clock {
  now(): number;
  /** Returns a function that cancels the call. */
  after(milliseconds: number, call: () => void): () => void;
}

/** How a deployment is cut into partitions. It changes only while every worker is stopped. */
export interface Layout {
  /** Counts repartitions and restores. Each starts new inboxes and new Redis keys. */
  epoch: number;
  /** The epoch in event ids: the last in which versions went back. */
  eventEpoch: number;
  partitions: number;
  /** Random, so that two deployments never make the same package id. */
  token: string;
  /** It began with a format that had no stock feed. */
  isUpgraded?: boolean;
}

export interface Position {
  /** The next offset to read. */
  offset: number;
  /** The timestamp of the record before it, by which a recreated topic is noticed. */
  stamp: number | null;
}

export interface Cursor extends Position {
  partition: number;
}

export interface IncomingRecord {
  offset: number;
  timestamp: number;
  key: Buffer | null;
  value: Buffer | null;
  /** From its header. */
  traceparent?: string;
}

export interface Fetched {
  partition: number;
  /** Committed records only. Empty when the reader passed nothing but transaction markers and aborted records. */
  records: IncomingRecord[];
  next: Position;
}

export interface Reader {
  /** Waits a short while for records. Rejects with ActionNeeded when records were lost; else it can be called again. */
  read(): Promise<Fetched[]>;
  close(): Promise<void>;
}

export interface OutgoingRecord {
  topic: Topic;
  partition: number;
  key: string;
  value: Buffer;
}

/** A send failed after some of its records had been appended. */
export class PartlySent extends Error {
  override readonly name = 'PartlySent';

  /** `sent` says for each record whether it was. In each partition, those that were come first. */
  constructor(
    cause: unknown,
    readonly sent: boolean[],
  ) {
    super(messageOf(cause), { cause });
  }
}

export interface Log {
  reader(topic: Topic, cursors: Cursor[]): Reader;
  /** Appends in order within each partition. After a rejection any of the records may have been appended. */
  send(records: OutgoingRecord[]): Promise<void>;
}

/** One partition. */
export interface ChangelogTopic {
  /** Resolves with the offset after the last. Rejects as `Log.send` does. */
  append(values: Buffer[]): Promise<number>;
  /** To its present end, from this offset or a little before. Rejects with ActionNeeded when those records are gone. */
  read(from: number): AsyncIterable<IncomingRecord>;
}

export interface Assignment {
  partitions: number[];
  revoked: AbortSignal;
}

export interface Membership {
  /** Resolves when the group next confirms which partitions are ours, or with null once the signal is aborted. */
  confirm(signal: AbortSignal): Promise<Assignment | null>;
  /** For lag monitoring. Nothing is read from there. */
  reportProgress(topic: Topic, partition: number, offset: number): void;
}

/** Who makes steps. Operators have one checkpoint between them. */
export type Owner = ProcessorName | 'operators';

export interface Checkpoint {
  /** As made by `senderName`. */
  _id: string;
  processor: Owner;
  partition: number;
  /** Only a worker of this format and epoch can take it over. */
  layout: { format: number; epoch: number };
  /** The fence: every takeover raises it, and every commit checks and raises it. */
  version: number;
  /** The number of its last step in the changelog. */
  step: number;
  /** The database has every step before this offset of the changelog. */
  logged: number;
  /** Its outbox entries with lower ids are in Kafka. */
  publishedBelow: string;
  /** The source of log sequences, level versions and package ids. */
  counter: number;
  /** How many messages it has handled, for the rates in `status`. */
  handled?: number;
  inbox: Position;
  input: Position;
  /** The number of the last message to each inbox partition. */
  sent: Record<string, number>;
  /** The number of the last message from each sender. */
  seen: Record<string, number>;
}

export interface OutboxEntry {
  /** Starts with the checkpoint's id, and sorts in the order of sending. */
  _id: string;
  /** The time of its step. */
  at: number;
  records: Buffer;
}

/** A record for the changelog, stored with its step until Kafka has it. */
export interface StepPart {
  /** Sorts after those of every step that it builds on. */
  _id: string;
  /** The ids of the documents that the step wrote. */
  subjects: string[];
  value: Buffer;
}

export interface Stored {
  _id: string;
}

/** State that has a timer. Its owner is sent a `Due` message once the time has come. */
export interface Timed extends Stored {
  partition: number;
  dueAt: number | null;
}

/** The documents that have this value in a field. Empty for all. */
export type Lane = Record<string, string>;

export type Write =
  /** `ensure` inserts unless the id is there. */
  | { kind: 'insert' | 'replace' | 'ensure'; collection: string; document: Stored }
  | { kind: 'delete'; collection: string; id: string }
  /** Sets fields in each document that has one of these among its `tags`, after all other writes. */
  | { kind: 'update'; collection: string; tags: string[]; fields: object };

export interface Transaction {
  /** As they will be stored: each is refused unless the stored version is one lower. */
  checkpoints: Checkpoint[];
  writes: Write[];
  outbox: OutboxEntry[];
}

/** Another worker has taken over. Nothing was committed. */
export class FenceLost extends Error {
  override readonly name = 'FenceLost';
}

/** Another writer has a key that the step took. Nothing was committed, and deciding again from fresh state will get past it. */
export class Conflict extends Error {
  override readonly name = 'Conflict';
}

/** A committed document has the key, so what the step believed was wrong. */
export class Duplicate extends Conflict {
  constructor(
    message: string,
    readonly collection?: string,
  ) {
    super(message);
  }
}

export interface Lease {
  checkpoints: Checkpoint[];
  /**
   * All or nothing, with checkpoints of the worker's other leases too, and only once `approval` has resolved.
   * Any rejection but FenceLost and Conflict leaves the outcome unknown.
   */
  commit(transaction: Transaction, approval?: Promise<unknown>): Promise<void>;
  end(): Promise<void>;
}

export interface StateReader {
  find<Document extends Stored>(collection: string, ids: string[]): Promise<Document[]>;
}

export interface Store extends StateReader {
  /** Ends the last owner's transaction and raises the fence, so that it can commit nothing more. */
  takeOver(owner: Owner, partitions: number[], epoch: number): Promise<Lease>;
  /** The earliest timers, due or not. */
  nextTimers(
    collection: string,
    partitions: number[],
    limit: number,
    lane: Lane,
  ): Promise<(Timed & { dueAt: number })[]>;
  /** The values that a field has among the documents with timers. */
  timerLanes(collection: string, field: string): Promise<string[]>;
  readOutbox(checkpointId: string): Promise<OutboxEntry[]>;
  clearOutbox(ids: string[]): Promise<void>;
  /** All that are stored at one moment, in order. */
  readSteps(): Promise<StepPart[]>;
  clearSteps(ids: string[]): Promise<void>;
}
