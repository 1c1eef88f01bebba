import { required } from '../collections.js';
import type { DeadLetter } from '../contract/types.js';
import { ActionNeeded } from '../errors.js';
import type { Checkpoint, Position } from './ports.js';
import type { Due, Keyed } from './processor.js';

/** One thing for a step to do. A repeat has only its position. */
export interface Entry<Message> {
  partition: number;
  weight: number;
  arrivedAt: number;
  message?: Message | Due;
  /** A message from a public topic that belongs to another partition. */
  forward?: Keyed<Message>;
  deadLetter?: DeadLetter;
  numbered?: { sender: string; number: number };
  /** Where the checkpoint stands once this entry is handled. */
  passes?: { source: Source; position: Position };
}

export type Source = 'inbox' | 'input';

/** The most that one step takes, unless a single message weighs more. */
export const STEP_WEIGHT = 8_000;

class Queue<Message> {
  private entries: Entry<Message>[] = [];
  weight = 0;

  push(entry: Entry<Message>): void {
    this.entries.push(entry);
    this.weight += entry.weight;
  }

  take(limit: number): Entry<Message>[] {
    const before = this.weight;
    let count = 0;
    for (const entry of this.entries) {
      if (before - this.weight >= limit) break;
      this.weight -= entry.weight;
      count++;
    }
    return this.entries.splice(0, count);
  }
}

/** What has arrived and is not handled yet, and the filter that keeps repeated messages out of it. */
export class Intake<Message> {
  private readonly queues = { inbox: new Queue<Message>(), input: new Queue<Message>() };
  private readonly accepted: Map<number, Record<string, number>>;

  constructor(checkpoints: Checkpoint[]) {
    this.accepted = new Map(checkpoints.map(({ partition, seen }) => [partition, { ...seen }]));
  }

  get isEmpty(): boolean {
    return this.queues.inbox.weight + this.queues.input.weight === 0;
  }

  isFull(source: Source): boolean {
    return this.queues[source].weight >= 2 * STEP_WEIGHT;
  }

  expects(partition: number, sender: string, number: number): boolean {
    const accepted = this.accepted.get(partition);
    return accepted !== undefined && number === (accepted[sender] ?? 0) + 1;
  }

  /** False for a repeat. Senders number without gaps and publish in order, so a gap means that Kafka lost a message. */
  accept(partition: number, sender: string, number: number): boolean {
    const accepted = required(this.accepted.get(partition), 'owned partition');
    const last = accepted[sender] ?? 0;
    if (number <= last) return false;
    if (number > last + 1) {
      throw new ActionNeeded(
        `Partition ${partition} got message ${number} from ${sender} after message ${last}. ` +
          'Kafka has lost records: see "Lost records" in docs/runbook.md.',
      );
    }
    accepted[sender] = number;
    return true;
  }

  push(source: Source, entry: Entry<Message>): void {
    this.queues[source].push(entry);
  }

  /** The inbox goes first, so that work under way finishes before more is let in. New input always gets a share. */
  take(limit = STEP_WEIGHT): Entry<Message>[] {
    const { inbox, input } = this.queues;
    const room = Math.max(limit - inbox.weight, limit / 16);
    return inbox.take(limit).concat(input.take(room));
  }
}
