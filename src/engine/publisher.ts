import { sumOf } from '../collections.js';
import type { Activity } from './calls.js';
import { Bell, sleep } from './clock.js';
import { outboxPrefixOf } from './outbox.js';
import { PartlySent, type Checkpoint, type OutboxEntry, type OutgoingRecord } from './ports.js';
import type { Surroundings } from './surroundings.js';

/** Steps wait while this much is unpublished, which bounds memory and the outbox while Kafka is away. */
const BACKLOG_BYTES = 16_000_000;
/** Published entries are deleted together. After a crash, those of the last moment are published again. */
const CLEAR_INTERVAL_MS = 100;
/** Publishing what nobody waits for would compete with the step that somebody does wait for. */
const LINGER_MS = 50;

export type Persist = <Result>(what: Activity, attempt: () => Promise<Result>) => Promise<Result>;

export interface Committed {
  entries: OutboxEntry[];
  records: OutgoingRecord[];
  /** The size of its records for the changelog. */
  bytes: number;
  /** Called once the changelog has it. With true, its records go a moment later, or with the first that cannot wait. */
  onLogged(): boolean;
}

/** Logs committed steps, and then publishes their outbox entries in order: one send is in flight, and none passes a failure. */
export class Publisher {
  /** In order: those that are being sent, those that wait for that, and those that wait for the changelog. */
  private readonly steps: Committed[] = [];
  private logged = 0;
  private isDue = false;
  private cancelLinger: (() => void) | null = null;
  private backlogBytes = 0;
  /** Null while nothing has been logged or published since the last clearing. */
  private uncleared: string[] | null = null;
  private readonly changed = new Bell();
  private readonly closing = new AbortController();

  constructor(
    private readonly ports: Pick<Surroundings, 'log' | 'changelog' | 'store' | 'clock'>,
    private readonly persist: Persist,
    private readonly onRoom: () => void,
  ) {}

  get isFull(): boolean {
    return this.backlogBytes >= BACKLOG_BYTES;
  }

  add(step: Committed): void {
    if (bytesOf(step) === 0) return;
    this.steps.push(step);
    this.backlogBytes += bytesOf(step);
    this.changed.ring();
  }

  /** For the commit that this checkpoint is in. */
  publishedBelow(checkpoint: Checkpoint): string {
    const prefix = `${checkpoint._id}/`;
    for (const { entries } of this.steps) for (const { _id } of entries) if (_id.startsWith(prefix)) return _id;
    return outboxPrefixOf(checkpoint);
  }

  /** Resolves after `close`, once everything is published and cleared. */
  async run(): Promise<void> {
    await Promise.all([this.keepLogging(), this.keepSending(), this.keepClearing()]);
  }

  close(): void {
    this.closing.abort();
    this.release();
  }

  private get isOpen(): boolean {
    return this.steps.length > 0 || !this.closing.signal.aborted;
  }

  private readonly release = (): void => {
    this.cancelLinger?.();
    this.cancelLinger = null;
    this.isDue = this.logged > 0;
    this.changed.ring();
  };

  private async keepLogging(): Promise<void> {
    while (this.isOpen) {
      const steps = this.steps.slice(this.logged);
      if (steps.length === 0) {
        await this.changed.wait();
        continue;
      }
      await this.persist('log its steps', () => this.ports.changelog.flush());
      this.logged += steps.length;
      this.uncleared ??= [];
      const canWait = steps.map((step) => step.onLogged()).every(Boolean);
      if (!canWait || this.isFull || this.closing.signal.aborted) this.release();
      else this.cancelLinger ??= this.ports.clock.after(LINGER_MS, this.release);
      this.changed.ring();
    }
  }

  private async keepSending(): Promise<void> {
    while (this.isOpen) {
      if (!this.isDue) {
        await this.changed.wait();
        continue;
      }
      const steps = this.steps.slice(0, this.logged);
      const records = steps.flatMap((step) => step.records);
      this.isDue = false;
      if (records.length > 0) await this.send(records);
      this.steps.splice(0, steps.length);
      this.logged -= steps.length;
      this.uncleared ??= [];
      for (const { entries } of steps) for (const { _id } of entries) this.uncleared.push(_id);
      const wasFull = this.isFull;
      this.backlogBytes -= sumOf(steps, bytesOf);
      if (wasFull) this.onRoom();
      this.changed.ring();
    }
  }

  /** What Kafka has acknowledged is not sent again, however long the rest takes. */
  private send(records: OutgoingRecord[]): Promise<void> {
    let unsent = records;
    return this.persist('publish', async () => {
      try {
        await this.ports.log.send(unsent);
      } catch (error) {
        if (error instanceof PartlySent) unsent = unsent.filter((_, index) => !error.sent[index]);
        throw error;
      }
    });
  }

  private async keepClearing(): Promise<void> {
    const { store, changelog, clock } = this.ports;
    while (this.uncleared || this.isOpen) {
      if (!this.uncleared) {
        await this.changed.wait();
        continue;
      }
      await sleep(clock, CLEAR_INTERVAL_MS, this.closing.signal);
      const ids = this.uncleared;
      this.uncleared = null;
      await this.persist('clear the outbox', () =>
        Promise.all([changelog.clear(), ids.length > 0 && store.clearOutbox(ids)]),
      );
    }
  }
}

function bytesOf({ entries, bytes }: Committed): number {
  return bytes + sumOf(entries, (entry) => entry.records.length);
}
