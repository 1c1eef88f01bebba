import type { Consumer, Kafka } from 'kafkajs';
import type { Logger } from 'pino';
import type { Topic, TopicNames } from '../contract/topics.js';
import { messageOf } from '../errors.js';
import { Bell, sleep, systemClock } from '../runtime/clock.js';
import type { Assignment, Membership } from '../runtime/ports.js';

const HEARTBEAT_MS = 500;
const REJOIN_DELAY_MS = 500;
const PROGRESS_INTERVAL_MS = 1_000;

export interface GroupSettings {
  groupId: string;
  /** The topic whose partitions the group shares out. The owner of one also reads that number of the public input. */
  inbox: Topic;
  topics: TopicNames;
  sessionTimeoutMs: number;
}

/**
 * A consumer that only heartbeats. Its partitions are paused and a TopicReader reads them,
 * so that neither a long step nor an outage of MongoDB can get it thrown out of its group.
 */
export class GroupMembership implements Membership {
  private consumer: Consumer | null = null;
  private current: { partitions: number[]; revocation: AbortController } | null = null;
  private confirmations = 0;
  private readonly changed = new Bell();
  private readonly closing = new AbortController();
  private readonly progress = new Map<string, { topic: string; partition: number; offset: string }>();
  private readonly running: Promise<unknown>;
  private isAway = false;

  constructor(
    private readonly kafka: Kafka,
    private readonly settings: GroupSettings,
    private readonly logger: Logger,
  ) {
    this.running = Promise.all([this.keepJoined(), this.keepReporting()]);
  }

  async confirm(signal: AbortSignal): Promise<Assignment | null> {
    const before = this.confirmations;
    signal.addEventListener('abort', this.changed.ring);
    while (!signal.aborted && (!this.current || this.confirmations === before)) await this.changed.wait();
    signal.removeEventListener('abort', this.changed.ring);
    if (signal.aborted || !this.current) return null;
    return { partitions: this.current.partitions, revoked: this.current.revocation.signal };
  }

  reportProgress(topic: Topic, partition: number, offset: number): void {
    this.progress.set(`${topic}/${partition}`, {
      topic: this.settings.topics[topic],
      partition,
      offset: String(offset),
    });
  }

  /** Leaves the group, so that the others take over at once. */
  async close(): Promise<void> {
    await this.commitProgress();
    this.closing.abort();
    await this.running;
  }

  private async keepJoined(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      const consumer = (this.consumer = this.createConsumer());
      try {
        await this.stayJoined(consumer);
      } catch (error) {
        if (!this.isAway)
          this.logger.warn({ cause: messageOf(error) }, 'Cannot reach the consumer group; trying again');
        this.isAway = true;
      }
      this.revoke();
      await consumer.disconnect().catch(() => {});
      await sleep(systemClock, REJOIN_DELAY_MS, signal);
    }
  }

  private createConsumer(): Consumer {
    const { groupId, sessionTimeoutMs } = this.settings;
    return this.kafka.consumer({
      groupId,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout: sessionTimeoutMs,
      // A paused consumer sleeps this long between its chances to heartbeat.
      maxWaitTimeInMs: HEARTBEAT_MS,
      heartbeatInterval: HEARTBEAT_MS / 2,
      allowAutoTopicCreation: false,
      retry: { retries: 8, restartOnFailure: () => Promise.resolve(false) },
    });
  }

  /** Resolves when closing, and rejects when the consumer has crashed. */
  private async stayJoined(consumer: Consumer): Promise<void> {
    const topic = this.settings.topics[this.settings.inbox];
    const { signal } = this.closing;
    let crash: Error | null = null;
    const ended = new Bell();
    consumer.on(consumer.events.CRASH, ({ payload }) => {
      crash = payload.error;
      ended.ring();
    });
    consumer.on(consumer.events.REBALANCING, () => this.revoke());
    consumer.on(consumer.events.HEARTBEAT, () => this.confirmed());
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      this.revoke();
      consumer.pause([{ topic }]);
      this.current = { partitions: payload.memberAssignment[topic] ?? [], revocation: new AbortController() };
      this.isAway = false;
      this.confirmed();
    });
    await consumer.connect();
    await consumer.subscribe({ topics: [topic], fromBeginning: true });
    await consumer.run({ autoCommit: false, eachBatch: () => Promise.resolve() });
    signal.addEventListener('abort', ended.ring);
    if (!crash && !signal.aborted) await ended.wait();
    signal.removeEventListener('abort', ended.ring);
    if (crash) throw crash as Error;
  }

  private confirmed(): void {
    this.confirmations++;
    this.changed.ring();
  }

  private revoke(): void {
    this.current?.revocation.abort();
    this.current = null;
    this.progress.clear();
  }

  private async keepReporting(): Promise<void> {
    while (!this.closing.signal.aborted) {
      await this.commitProgress();
      await sleep(systemClock, PROGRESS_INTERVAL_MS, this.closing.signal);
    }
  }

  private async commitProgress(): Promise<void> {
    const offsets = [...this.progress.values()];
    this.progress.clear();
    if (offsets.length === 0 || !this.current) return;
    // These offsets are for lag monitors. Nothing reads from them, so a failure is of no consequence.
    await this.consumer?.commitOffsets(offsets).catch(() => {});
  }
}
