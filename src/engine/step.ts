import { required } from '../collections.js';
import type { Codec } from '../contract/codec.js';
import { partitionOf } from '../contract/partitioner.js';
import { isInbox, type ProcessorName, type TopicValues } from '../contract/topics.js';
import { senderName } from './checkpoint.js';
import { storingDeadLetter } from './dead-letters.js';
import type { Entry } from './intake.js';
import { toOutboxEntries } from './outbox.js';
import type { Checkpoint, Layout, OutgoingRecord, Timed, Transaction, Write } from './ports.js';
import type { Delivery, Due, Outgoing, Step } from './processor.js';

/** A message between processors, with the number that lets its receiver drop repeats. */
export interface Envelope {
  to: ProcessorName;
  partition: number;
  sender: string;
  number: number;
  body: unknown;
}

export type Reported = Extract<Outgoing, { to: 'events' | 'deadLetters' }>;

export interface Finished {
  transaction: Transaction;
  /** Those of its outbox entries. */
  records: OutgoingRecord[];
}

interface Share {
  checkpoint: Checkpoint;
  records: OutgoingRecord[];
}

/** Gathers one step's transaction. It works on copies of the checkpoints, since the last ones may be in a commit. */
export class StepDraft<Message> implements Step {
  /** Those that are not decided yet. */
  readonly deliveries: Delivery<Message | Due>[] = [];
  /** The partition of each message that it has had. */
  readonly partitions: number[] = [];
  readonly envelopes: Envelope[] = [];
  /** Only what a worker logs and counts. Keeping a row for each copy until the commit would burden the collector. */
  readonly reported: Reported[] = [];
  /** Messages to this processor wait for `release`, since a step of the same transaction may take them. */
  holdsBackFor: ProcessorName | null = null;
  readonly heldBack: { from: Share; outgoing: Outgoing }[] = [];
  /** How many messages it has sent to processors, either way. */
  messages = 0;
  private readonly shares = new Map<number, Share>();
  private readonly deadLetters: Write[] = [];
  private readonly sentIds = new Set<string>();

  constructor(
    readonly now: number,
    private readonly checkpoints: ReadonlyMap<number, Checkpoint>,
    private readonly codec: Codec,
    readonly layout: Layout,
  ) {}

  include({ partition, message, forward, deadLetter, numbered, passes }: Entry<Message>): void {
    const { checkpoint } = this.shareOf(partition);
    if (passes) checkpoint[passes.source] = passes.position;
    if (numbered) checkpoint.seen[numbered.sender] = numbered.number;
    if (message) this.deliver(partition, message);
    if (message && (passes ?? numbered)) this.countHandled(partition);
    if (forward)
      this.send(partition, { to: checkpoint.processor, key: forward.key, value: forward.message } as Outgoing);
    if (deadLetter) {
      this.deadLetters.push(storingDeadLetter(deadLetter));
      this.send(partition, { to: 'deadLetters', key: deadLetter.id, value: deadLetter });
    }
  }

  includeTimer({ _id, partition }: Timed): void {
    this.deliver(partition, { kind: 'Due', id: _id });
  }

  /** False unless the partition is ours, and has had all earlier messages of that sender. */
  takeDirectly({ partition, sender, number, body }: Envelope): boolean {
    const checkpoint = this.shares.get(partition)?.checkpoint ?? this.checkpoints.get(partition);
    if (!checkpoint || (checkpoint.seen[sender] ?? 0) !== number - 1) return false;
    this.deliver(partition, body as Message);
    this.countHandled(partition);
    return true;
  }

  nextNumber(partition: number): number {
    return ++this.shareOf(partition).checkpoint.counter;
  }

  send(fromPartition: number, outgoing: Outgoing): void {
    const { to, id } = outgoing;
    if (id !== undefined) {
      if (this.sentIds.has(id)) return;
      this.sentIds.add(id);
    }
    const from = this.shareOf(fromPartition);
    if (to === this.holdsBackFor) this.heldBack.push({ from, outgoing });
    else this.post(from, outgoing);
  }

  /** A message that `isTaken` is neither numbered nor published. */
  release(isTaken: (envelope: Envelope) => boolean): void {
    for (const { from, outgoing } of this.heldBack.splice(0)) this.post(from, outgoing, isTaken);
  }

  finish(writes: Write[]): Finished {
    const shares = [...this.shares.values()];
    return {
      transaction: {
        checkpoints: shares.map((share) => share.checkpoint),
        writes: writes.concat(this.deadLetters),
        outbox: shares.flatMap((share) => toOutboxEntries(share.checkpoint, share.records, this.now)),
      },
      records: shares.flatMap((share) => share.records),
    };
  }

  private deliver(partition: number, message: Message | Due): void {
    this.shareOf(partition);
    this.deliveries.push({ partition, message });
    this.partitions.push(partition);
  }

  private countHandled(partition: number): void {
    const { checkpoint } = this.shareOf(partition);
    checkpoint.handled = (checkpoint.handled ?? 0) + 1;
  }

  private post({ checkpoint, records }: Share, outgoing: Outgoing, isTaken?: (envelope: Envelope) => boolean): void {
    const { to, key } = outgoing;
    const partition = partitionOf(key, this.layout.partitions);
    let value: unknown = outgoing.value;
    if (isInbox(to)) {
      const receiver = senderName(to, partition);
      const number = (checkpoint.sent[receiver] ?? 0) + 1;
      const envelope = { to, partition, sender: checkpoint._id, number, body: value };
      this.messages++;
      if (isTaken?.(envelope)) return;
      checkpoint.sent[receiver] = number;
      this.envelopes.push(envelope);
      value = envelope;
    }
    records.push({ topic: to, partition, key, value: this.codec.encode(to, value as TopicValues[typeof to]) });
    if (outgoing.to === 'events' || outgoing.to === 'deadLetters') this.reported.push(outgoing);
  }

  private shareOf(partition: number): Share {
    let share = this.shares.get(partition);
    if (!share) {
      const last = required(this.checkpoints.get(partition), 'owned partition');
      const checkpoint = { ...last, version: last.version + 1, sent: { ...last.sent }, seen: { ...last.seen } };
      this.shares.set(partition, (share = { checkpoint, records: [] }));
    }
    return share;
  }
}
