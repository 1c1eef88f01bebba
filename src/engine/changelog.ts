import { sumOf } from '../collections.js';
import { PartlySent, type ChangelogTopic, type Clock, type StepPart, type Store, type Transaction } from './ports.js';
import { recordStep } from './step-record.js';

/** No database is restored and recovered in less. */
const SLOW_MS = 1_000;

export interface ChangelogPorts {
  topic: Pick<ChangelogTopic, 'append'>;
  store: Pick<Store, 'readSteps' | 'clearSteps'>;
  clock: Pick<Clock, 'now'>;
  token: string;
  /** Rejects once a recovery has begun, which may have cut off what was just appended. */
  confirm?: () => Promise<void>;
}

/**
 * Appends a process's steps in the order of their commits, each after the steps that it builds on. So the changelog has
 * no gaps, and every beginning of it is a state that the deployment could have been in.
 */
export class Changelog {
  /** The database has every step before this offset. */
  private end = 0;
  private readonly pending: { part: StepPart; since: number; isSent: boolean }[] = [];
  private done = 0;
  private sending: Promise<void> | null = null;
  private uncleared: string[] = [];

  constructor(private readonly ports: ChangelogPorts) {}

  /** Numbers the step at once, and commits it with its records. Resolves with their size: 0 if it needs none. */
  async commit(
    transaction: Transaction,
    commit: (transaction: Transaction) => Promise<void>,
    isNews = transaction.writes.length + transaction.outbox.length > 0,
  ): Promise<number> {
    const since = this.ports.clock.now();
    for (const checkpoint of transaction.checkpoints) checkpoint.logged = Math.max(checkpoint.logged, this.end);
    const parts = isNews ? recordStep(transaction, this.ports.token) : [];
    const stored = parts.map((document) => ({ kind: 'insert', collection: 'steps', document }) as const);
    await commit({ ...transaction, writes: transaction.writes.concat(stored) });
    return this.queue(parts, since);
  }

  /**
   * Queues every step that any process has committed and may not have logged. Resolves with their size.
   * It also confirms that all which the caller has read so far is of its own epoch.
   */
  async inherit(): Promise<number> {
    const since = this.ports.clock.now();
    const parts = await this.ports.store.readSteps();
    await this.ports.confirm?.();
    return this.queue(parts, since);
  }

  /** Resolves once Kafka has all that is queued now. After a rejection it can be called again. */
  async flush(): Promise<void> {
    const goal = this.done + this.pending.length;
    while (this.done < goal) await (this.sending ??= this.send().finally(() => (this.sending = null)));
  }

  /** Deletes from the database the records that Kafka has. */
  async clear(): Promise<void> {
    const ids = this.uncleared;
    if (ids.length === 0) return;
    this.uncleared = [];
    await this.ports.store.clearSteps(ids).catch((error: unknown) => {
      this.uncleared = this.uncleared.concat(ids);
      throw error;
    });
  }

  private queue(parts: StepPart[], since: number): number {
    for (const part of parts) this.pending.push({ part, since, isSent: false });
    return sumOf(parts, ({ value }) => value.length);
  }

  private async send(): Promise<void> {
    const { topic, clock, confirm } = this.ports;
    const batch = [...this.pending];
    const unsent = batch.filter(({ isSent }) => !isSent);
    try {
      if (unsent.length > 0) this.end = await topic.append(unsent.map(({ part }) => part.value));
    } catch (error) {
      if (error instanceof PartlySent) unsent.forEach((it, index) => (it.isSent = error.sent[index] === true));
      throw error;
    }
    for (const it of unsent) it.isSent = true;
    if (batch.some(({ since }) => clock.now() - since > SLOW_MS)) await confirm?.();
    for (const { part } of this.pending.splice(0, batch.length)) this.uncleared.push(part._id);
    this.done += batch.length;
  }
}
