import type { Cluster, Kafka } from 'kafkajs';
import { required } from '../collections.js';
import { ActionNeeded } from '../errors.js';
import type { Cursor, Fetched, Reader } from '../engine/ports.js';
import { openCluster } from './connect.js';
import { committedRecords, type FetchResponse, type WirePartition } from './fetch-response.js';
import { offsetsOf, partitionsOf } from './offsets.js';

/** A fetch returns as soon as there is a record. This only bounds an idle one, and with it the time to close. */
const MAX_WAIT_MS = 1_000;
/** A fetch under way fails when its topic is deleted. A reader that has not fetched for this long may have missed that. */
const ABSENCE_MS = 3_000;
const PARTITION_BYTES = 512 * 1024;
const READ_COMMITTED = 1;
const RUNBOOK = 'See "Lost records" in docs/runbook.md.';

type Outcome = { node: string; fetched: Fetched[] } | { node: string; error: unknown };

/**
 * Reads a topic from positions that the caller keeps. kafkajs's consumer cannot: it jumps over an offset that is
 * out of range, may deliver a fetch that began before a seek, and stops heartbeating while a batch is handled.
 */
export class TopicReader implements Reader {
  private readonly cluster: Cluster;
  private readonly cursors: Map<number, Cursor>;
  /** One fetch per broker, so that an idle broker never delays a busy one. */
  private readonly inFlight = new Map<string, number[]>();
  private outcomes: Outcome[] = [];
  private onOutcome: (() => void) | null = null;
  /** Partitions that have not been compared with the topic since the start or the last failure. */
  private unchecked: Set<number>;
  private answeredAt = Date.now();
  private closed = false;

  /** With `partitionCount`, any other count stops the reader. With `growing`, it reads added partitions from their start. */
  constructor(
    kafka: Kafka,
    private readonly topic: string,
    cursors: Cursor[],
    private readonly partitionCount: number | 'growing' | null = null,
  ) {
    this.cluster = openCluster(kafka);
    this.cursors = new Map(cursors.map((cursor) => [cursor.partition, cursor]));
    this.unchecked = new Set(this.cursors.keys());
  }

  async read(): Promise<Fetched[]> {
    if (this.closed) throw new Error('The reader is closed.');
    if (this.cursors.size === 0) await new Promise<void>((resolve) => (this.onOutcome = resolve));
    try {
      if (this.outcomes.length === 0 && !this.closed) await this.startFetches();
      if (this.outcomes.length === 0 && !this.closed) await new Promise<void>((resolve) => (this.onOutcome = resolve));
      const outcome = this.outcomes.shift();
      if (!outcome) return [];
      this.inFlight.delete(outcome.node);
      if ('error' in outcome) throw outcome.error;
      for (const { partition, next } of outcome.fetched) this.cursors.set(partition, { partition, ...next });
      return outcome.fetched;
    } catch (error) {
      this.unchecked = new Set(this.cursors.keys());
      throw error;
    } finally {
      // A connection that was being made while the reader closed would keep the process alive.
      if (this.closed) void this.cluster.disconnect().catch(() => {});
    }
  }

  /** Does not wait for the idle fetch under way. */
  close(): Promise<void> {
    this.closed = true;
    this.onOutcome?.();
    void this.cluster.disconnect().catch(() => {});
    return Promise.resolve();
  }

  private async startFetches(): Promise<void> {
    const { cluster, topic, partitionCount } = this;
    if (Date.now() - this.answeredAt > ABSENCE_MS) this.unchecked = new Set(this.cursors.keys());
    const count = (await partitionsOf(cluster, topic, { fresh: this.unchecked.size > 0 })).length;
    if (partitionCount === 'growing' && count > this.cursors.size) await this.addPartitions();
    if (typeof partitionCount === 'number' && count > 0 && count !== partitionCount) {
      throw new ActionNeeded(
        `Topic ${topic} has ${count} partitions, and this deployment has ${partitionCount}. ` +
          'Stop every worker and run `outbound repartition` with the larger count.',
      );
    }
    if (this.unchecked.size > 0) await this.checkRange();

    const busy = new Set([...this.inFlight.values()].flat());
    const idle = [...this.cursors.keys()].filter((partition) => !busy.has(partition));
    for (const [node, partitions] of Object.entries(cluster.findLeaderForPartitions(topic, idle))) {
      if (this.inFlight.has(node) || this.closed) continue;
      this.inFlight.set(node, partitions);
      void this.fetch(node, partitions).then((outcome) => {
        this.answeredAt = Date.now();
        this.outcomes.push(outcome);
        this.onOutcome?.();
      });
    }
    if (this.inFlight.size === 0 && !this.closed) throw new Error(`Topic ${topic} has no leader.`);
  }

  private async addPartitions(): Promise<void> {
    for (const [partition, offset] of await offsetsOf(this.cluster, this.topic, 'start')) {
      if (!this.cursors.has(partition)) this.cursors.set(partition, { partition, offset, stamp: null });
    }
  }

  private async checkRange(): Promise<void> {
    const { cluster, topic } = this;
    const [starts, ends] = await Promise.all([offsetsOf(cluster, topic, 'start'), offsetsOf(cluster, topic, 'end')]);
    for (const partition of this.unchecked) {
      const { offset, stamp } = this.cursorOf(partition);
      const [start, end] = [starts.get(partition), ends.get(partition)];
      if (start === undefined || end === undefined)
        throw new Error(`Partition ${partition} of ${topic} has no leader.`);
      if (offset < start) {
        throw new ActionNeeded(
          `Records ${offset} to ${start - 1} of ${topic}/${partition} were deleted unread. ${RUNBOOK}`,
        );
      }
      if (offset > end) throw this.recreated(partition);
      if (stamp === null || offset === start) this.unchecked.delete(partition);
    }
  }

  private async fetch(node: string, partitions: number[]): Promise<Outcome> {
    // An unchecked partition is read from one record back, to see that it is still the record we last had.
    const checking = new Set(partitions.filter((partition) => this.unchecked.has(partition)));
    const wanted = partitions.map((partition) => {
      const fetchOffset = String(this.cursorOf(partition).offset - (checking.has(partition) ? 1 : 0));
      return { partition, fetchOffset, maxBytes: PARTITION_BYTES };
    });
    try {
      const broker = await this.cluster.findBroker({ nodeId: node });
      const topics = [{ topic: this.topic, partitions: wanted }];
      const answer = (await broker.fetch({
        maxWaitTime: MAX_WAIT_MS,
        isolationLevel: READ_COMMITTED,
        topics,
      })) as FetchResponse;
      const answered = answer.responses.flatMap((response) => response.partitions);
      for (const data of answered) if (checking.has(data.partition)) this.checkStamp(data);
      return { node, fetched: answered.flatMap((data) => this.toFetched(data)) };
    } catch (error) {
      return { node, error };
    }
  }

  private checkStamp({ partition, messages }: WirePartition): void {
    if (messages.length === 0) return;
    const { offset, stamp } = this.cursorOf(partition);
    const last = messages.find((message) => Number(message.offset) === offset - 1);
    if (last && Number(last.timestamp) !== stamp) throw this.recreated(partition);
    this.unchecked.delete(partition);
  }

  private toFetched(data: WirePartition): Fetched[] {
    const { partition, messages } = data;
    const from = this.cursorOf(partition).offset;
    const last = messages.at(-1);
    if (!last) return [];
    // Compaction can leave a batch whose last records are gone.
    const end = Number(last.batchContext.firstOffset) + last.batchContext.lastOffsetDelta + 1;
    if (end <= from) return [];
    const records = committedRecords(data)
      .map(({ offset, timestamp, key, value }) => ({
        offset: Number(offset),
        timestamp: Number(timestamp),
        key,
        value,
      }))
      .filter((record) => record.offset >= from);
    const stamp = Number(last.offset) === end - 1 ? Number(last.timestamp) : null;
    return [{ partition, records, next: { offset: end, stamp } }];
  }

  private cursorOf(partition: number): Cursor {
    return required(this.cursors.get(partition), 'cursor');
  }

  private recreated(partition: number): ActionNeeded {
    return new ActionNeeded(`${this.topic}/${partition} was recreated or cut short since it was last read. ${RUNBOOK}`);
  }
}
