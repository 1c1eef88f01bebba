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

interface Share {
  checkpoint: Checkpoint;
  records: OutgoingRecord[];
}

/** Gathers one step's transaction. It works on copies of the checkpoints, so a failed step leaves no trace. */
export class StepDraft<Message> implements Step {
  readonly deliveries: Delivery<Message | Due>[] = [];
  readonly envelopes: Envelope[] = [];
  /** Only what a worker logs and counts. Keeping a row for each copy until the commit would burden the collector. */
  readonly reported: Reported[] = [];
  /** Offers a message to another step of the same transaction. One that it takes is neither numbered nor published. */
  handOver: ((envelope: Envelope) => boolean) | null = null;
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
    if (message) this.deliveries.push({ partition, message });
    if (forward)
      this.send(partition, { to: checkpoint.processor, key: forward.key, value: forward.message } as Outgoing);
    if (deadLetter) {
      this.deadLetters.push(storingDeadLetter(deadLetter));
      this.send(partition, { to: 'deadLetters', key: deadLetter.id, value: deadLetter });
    }
  }

  includeTimer({ _id, partition }: Timed): void {
    this.shareOf(partition);
    this.deliveries.push({ partition, message: { kind: 'Due', id: _id } });
  }

  /** False unless the partition is ours, and has had all earlier messages of that sender. */
  takeDirectly({ partition, sender, number, body }: Envelope): boolean {
    const checkpoint = this.shares.get(partition)?.checkpoint ?? this.checkpoints.get(partition);
    if (!checkpoint || (checkpoint.seen[sender] ?? 0) !== number - 1) return false;
    this.shareOf(partition);
    this.deliveries.push({ partition, message: body as Message });
    return true;
  }

  nextNumber(partition: number): number {
    return ++this.shareOf(partition).checkpoint.counter;
  }

  send(fromPartition: number, outgoing: Outgoing): void {
    const { checkpoint, records } = this.shareOf(fromPartition);
    const { to, key, id } = outgoing;
    if (id !== undefined) {
      if (this.sentIds.has(id)) return;
      this.sentIds.add(id);
    }
    const partition = partitionOf(key, this.layout.partitions);
    let value: unknown = outgoing.value;
    if (isInbox(to)) {
      const receiver = senderName(to, partition);
      const number = (checkpoint.sent[receiver] ?? 0) + 1;
      const envelope = { to, partition, sender: checkpoint._id, number, body: value };
      this.messages++;
      if (this.handOver?.(envelope)) return;
      checkpoint.sent[receiver] = number;
      this.envelopes.push(envelope);
      value = envelope;
    }
    records.push({ topic: to, partition, key, value: this.codec.encode(to, value as TopicValues[typeof to]) });
    if (outgoing.to === 'events' || outgoing.to === 'deadLetters') this.reported.push(outgoing);
  }

  finish(writes: Write[]): { transaction: Transaction; records: OutgoingRecord[] } {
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
