import { sumOf } from '../collections.js';
import type { Activity } from './calls.js';
import { Bell, sleep } from './clock.js';
import { PartlySent, type Clock, type Log, type OutboxEntry, type OutgoingRecord, type Store } from './ports.js';

/** Steps wait while this much is unpublished, which bounds memory and the outbox while Kafka is away. */
const BACKLOG_BYTES = 8_000_000;
/** Published entries are deleted together. After a crash, those of the last moment are published again. */
const CLEAR_INTERVAL_MS = 100;
/** Publishing what nobody waits for would compete with the step that somebody does wait for. */
const LINGER_MS = 50;

export type Persist = <Result>(what: Activity, attempt: () => Promise<Result>) => Promise<Result>;

/** Publishes committed outbox entries in order: one send is in flight, and none passes a failure. */
export class Publisher {
  private queued: { entries: OutboxEntry[]; records: OutgoingRecord[] }[] = [];
  private isDue = false;
  private cancelLinger: (() => void) | null = null;
  private backlogBytes = 0;
  private published: string[] = [];
  private readonly changed = new Bell();
  private readonly closing = new AbortController();
  private sentAll = false;

  constructor(
    private readonly ports: { log: Log; store: Store; clock: Clock },
    private readonly persist: Persist,
    private readonly onRoom: () => void,
  ) {}

  get isFull(): boolean {
    return this.backlogBytes >= BACKLOG_BYTES;
  }

  /** Records that `canWait` go a moment later, or with the first that cannot. */
  add(entries: OutboxEntry[], records: OutgoingRecord[], canWait = false): void {
    if (entries.length === 0) return;
    this.queued.push({ entries, records });
    this.backlogBytes += bytesOf(entries);
    if (canWait && !this.isFull) this.cancelLinger ??= this.ports.clock.after(LINGER_MS, this.release);
    else this.release();
  }

  /** Resolves after `close`, once everything is published and cleared. */
  async run(): Promise<void> {
    await Promise.all([this.keepSending(), this.keepClearing()]);
  }

  close(): void {
    this.closing.abort();
    this.release();
  }

  private readonly release = (): void => {
    this.cancelLinger?.();
    this.cancelLinger = null;
    this.isDue = this.queued.length > 0;
    this.changed.ring();
  };

  private async keepSending(): Promise<void> {
    while (this.queued.length > 0 || !this.closing.signal.aborted) {
      if (!this.isDue) {
        await this.changed.wait();
        continue;
      }
      const entries = this.queued.flatMap((step) => step.entries);
      const records = this.queued.flatMap((step) => step.records);
      this.queued = [];
      this.isDue = false;
      await this.send(records);
      for (const entry of entries) this.published.push(entry._id);
      const wasFull = this.isFull;
      this.backlogBytes -= bytesOf(entries);
      if (wasFull) this.onRoom();
      this.changed.ring();
    }
    this.sentAll = true;
    this.changed.ring();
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
    while (this.published.length > 0 || !this.sentAll) {
      if (this.published.length === 0) {
        await this.changed.wait();
        continue;
      }
      await sleep(this.ports.clock, CLEAR_INTERVAL_MS, this.closing.signal);
      const ids = this.published;
      this.published = [];
      await this.persist('clear the outbox', () => this.ports.store.clearOutbox(ids));
    }
  }
}

function bytesOf(entries: OutboxEntry[]): number {
  return sumOf(entries, (entry) => entry.records.length);
}
