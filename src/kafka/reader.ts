import { randomInt } from 'node:crypto';
import { groupBy, range, required, rotated } from '../collections.js';
import { ActionNeeded } from '../errors.js';
import type { Cursor, Fetched, Reader } from '../engine/ports.js';
import type { Cluster } from './cluster.js';
import { refusal } from './failure.js';
import { partitionsFetched, type RecordBatch } from './fetch-response.js';
import { offsetsOf, READ_COMMITTED, undisputedEnd } from './offsets.js';

/** A fetch returns as soon as there is a record. This only bounds an idle one, and with it the time to close. */
const MAX_WAIT_MS = 1_000;
/** A fetch under way fails when its topic is deleted. A reader that has not fetched for this long may have missed that. */
const ABSENCE_MS = 3_000;
const PARTITION_BYTES = 512 * 1024;
const FETCH_BYTES = 10 * 2 ** 20;
/** Leaves a broker time to read old records from a slow disk. */
const DEADLINE_MS = 15_000;
const RUNBOOK = 'See "Lost records" in docs/runbook.md.';

/** What a cursor points at is no longer in the topic. */
export class RecordsLost extends ActionNeeded {}

type Outcome = { node: string; fetched: Fetched[] } | { node: string; error: unknown };

/**
 * Reads a topic from positions that the caller keeps. kafkajs's consumer cannot: it jumps over an offset that is
 * out of range, may deliver a fetch that began before a seek, and stops heartbeating while a batch is handled.
 */
export class TopicReader implements Reader {
  private readonly cursors: Map<number, Cursor>;
  /** One fetch per broker, so that an idle broker never delays a busy one. */
  private readonly inFlight = new Map<string, number[]>();
  private outcomes: Outcome[] = [];
  private onOutcome: (() => void) | null = null;
  /** Partitions that have not been compared with the topic since the start or the last failure. */
  private unchecked: Set<number>;
  private answeredAt = Date.now();
  private readonly closing = new AbortController();
  private lane: unknown = this;

  /** With `partitionCount`, any other count stops the reader. With `growing`, it reads added partitions from their start. */
  constructor(
    private readonly kafka: Cluster,
    private readonly topic: string,
    cursors: Cursor[],
    private readonly partitionCount: number | 'growing' | null = null,
  ) {
    this.cursors = new Map(cursors.map((cursor) => [cursor.partition, cursor]));
    this.unchecked = new Set(this.cursors.keys());
  }

  /** The next records of each cursor, which must have some. No such fetch waits, so all share one connection. */
  static async peek(kafka: Cluster, topic: string, cursors: Cursor[], signal: AbortSignal): Promise<Fetched[]> {
    const reader = new TopicReader(kafka, topic, cursors);
    reader.lane = 'peek';
    const all: Fetched[] = [];
    while (reader.cursors.size > 0) {
      signal.throwIfAborted();
      for (const fetched of await kafka.retrying(() => reader.readOnce(), signal)) {
        all.push(fetched);
        reader.cursors.delete(fetched.partition);
        reader.unchecked.delete(fetched.partition);
      }
    }
    return all;
  }

  /** Outlasts a failover. */
  async read(): Promise<Fetched[]> {
    if (this.closed) throw new Error('The reader is closed.');
    if (this.cursors.size === 0) await new Promise<void>((resolve) => (this.onOutcome = resolve));
    return this.kafka.retrying(() => this.readOnce(), this.closing.signal);
  }

  /** Does not wait for the idle fetch under way. */
  close(): Promise<void> {
    this.closing.abort();
    this.onOutcome?.();
    return Promise.resolve();
  }

  private get closed(): boolean {
    return this.closing.signal.aborted;
  }

  private async readOnce(): Promise<Fetched[]> {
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
    }
  }

  private async startFetches(): Promise<void> {
    const { kafka, topic, partitionCount } = this;
    if (Date.now() - this.answeredAt > ABSENCE_MS) this.unchecked = new Set(this.cursors.keys());
    const all = await kafka.partitionsOf(topic, { fresh: this.unchecked.size > 0 });
    const count = all.length;
    if (partitionCount === 'growing' && count > this.cursors.size) await this.addPartitions(count);
    if (typeof partitionCount === 'number' && count > 0 && count !== partitionCount) {
      throw new ActionNeeded(
        `Topic ${topic} has ${count} partitions, and this deployment has ${partitionCount}. ` +
          'Stop every worker and run `outbound repartition` with the larger count.',
      );
    }
    if (this.unchecked.size > 0) await this.checkRange([...this.unchecked]);

    const busy = new Set([...this.inFlight.values()].flat());
    const idle = [...this.cursors.keys()].filter((partition) => !busy.has(partition));
    for (const [node, partitions] of groupBy(idle, (partition) => kafka.leaderOf(topic, all, partition))) {
      if (this.inFlight.has(node) || this.closed) continue;
      this.inFlight.set(node, partitions);
      void this.fetch(node, partitions).then((outcome) => {
        this.answeredAt = Date.now();
        this.outcomes.push(outcome);
        this.onOutcome?.();
      });
    }
  }

  private async addPartitions(count: number): Promise<void> {
    const added = range(count).filter((partition) => !this.cursors.has(partition));
    for (const [partition, offset] of await offsetsOf(this.kafka, this.topic, 'start', added)) {
      this.cursors.set(partition, { partition, offset, stamp: null });
    }
  }

  private async checkRange(partitions: number[]): Promise<void> {
    const { kafka, topic } = this;
    const [starts, ends] = await Promise.all([
      offsetsOf(kafka, topic, 'start', partitions),
      offsetsOf(kafka, topic, 'end', partitions),
    ]);
    for (const partition of partitions) {
      const { offset, stamp } = this.cursorOf(partition);
      const [start, end] = [required(starts.get(partition), 'start'), required(ends.get(partition), 'end')];
      if (offset < start) {
        throw new RecordsLost(
          `Records ${offset} to ${start - 1} of ${topic}/${partition} were deleted unread. ${RUNBOOK}`,
        );
      }
      if (offset > end && offset > (await undisputedEnd(kafka, topic, partition))) throw this.recreated(partition);
      if (stamp === null || offset === start) this.unchecked.delete(partition);
    }
  }

  private async fetch(node: string, partitions: number[]): Promise<Outcome> {
    // An unchecked partition is read from one record back, to see that it is still the record we last had.
    const checking = new Set(partitions.filter((partition) => this.unchecked.has(partition)));
    // A broker fills its answer in this order, and gives a batch that is over the size to the first only.
    const wanted = rotated(partitions, randomInt(partitions.length)).map((partition) => {
      const fetchOffset = String(this.cursorOf(partition).offset - (checking.has(partition) ? 1 : 0));
      return { partition, fetchOffset, maxBytes: PARTITION_BYTES };
    });
    const limits = { maxWaitTime: MAX_WAIT_MS, minBytes: 1, maxBytes: FETCH_BYTES };
    const fields = { ...limits, isolationLevel: READ_COMMITTED, topics: [{ topic: this.topic, partitions: wanted }] };
    try {
      const answer = await this.kafka.ask(node, 'Fetch', fields, { lane: this.lane, deadlineMs: DEADLINE_MS });
      const fetched: Fetched[] = [];
      for (const data of partitionsFetched(answer)) {
        if (data.errorCode !== 0) throw refusal(node, data.errorCode, `${this.topic}/${data.partition}`);
        const batches = await data.batches();
        if (checking.has(data.partition)) this.checkStamp(data.partition, batches);
        fetched.push(...this.toFetched(data.partition, batches));
      }
      return { node, fetched };
    } catch (error) {
      return { node, error };
    }
  }

  private checkStamp(partition: number, batches: RecordBatch[]): void {
    if (batches.length === 0) return;
    const { offset, stamp } = this.cursorOf(partition);
    const last = batches[0]?.records.find((record) => record.offset === offset - 1);
    if (last && last.timestamp !== stamp) throw this.recreated(partition);
    this.unchecked.delete(partition);
  }

  private toFetched(partition: number, batches: RecordBatch[]): Fetched[] {
    const from = this.cursorOf(partition).offset;
    const { end = 0, records: lastRecords = [] } = batches.at(-1) ?? {};
    if (end <= from) return [];
    const records = batches
      .flatMap((batch) => (batch.isCommitted ? batch.records : []))
      .filter((record) => record.offset >= from);
    const last = lastRecords.at(-1);
    return [{ partition, records, next: { offset: end, stamp: last?.offset === end - 1 ? last.timestamp : null } }];
  }

  private cursorOf(partition: number): Cursor {
    return required(this.cursors.get(partition), 'cursor');
  }

  private recreated(partition: number): RecordsLost {
    return new RecordsLost(`${this.topic}/${partition} was recreated or cut short since it was last read. ${RUNBOOK}`);
  }
}
