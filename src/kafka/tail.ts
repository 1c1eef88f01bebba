import type { Codec } from '../contract/codec.js';
import type { OutputTopic, TopicValues } from '../contract/topics.js';
import { ActionNeeded } from '../errors.js';
import { BadInput } from '../input/bad-input.js';
import { outageDelay, sleep, systemClock } from '../engine/clock.js';
import type { Cluster } from './cluster.js';
import { TopicReader } from './reader.js';

export interface TailOptions {
  /** A number is a time. */
  from: 'start' | 'end' | number;
  /** Goes on with new records, those of added partitions too. Without it, the tail ends at what the topic held when it began. */
  follow: boolean;
}

export interface TailBatch<Value> {
  partition: number;
  values: Value[];
}

/** A tail that does not follow gives up after about a minute's outage. */
const PATIENCE_MS = 60_000;

/** The decoded records of an output topic, repeats included, in order within each partition. It outlasts outages. */
export class Tail<Topic extends OutputTopic> implements AsyncIterable<TailBatch<TopicValues[Topic]>> {
  private readonly reader: TopicReader;
  private readonly closing = new AbortController();

  constructor(
    kafka: Cluster,
    private readonly topic: Topic,
    name: string,
    private readonly codec: Codec,
    starts: Map<number, number>,
    private readonly ends: Map<number, number> | null,
  ) {
    const cursors = Array.from(starts, ([partition, offset]) => ({ partition, offset, stamp: null }));
    for (const { partition, offset } of cursors) this.reached(partition, offset);
    this.reader = new TopicReader(kafka, name, cursors, ends ? null : 'growing');
  }

  async *[Symbol.asyncIterator]() {
    try {
      while (this.ends?.size !== 0 && !this.closing.signal.aborted) {
        for (const { partition, records, next } of (await this.persist(() => this.reader.read())) ?? []) {
          const end = this.ends ? (this.ends.get(partition) ?? 0) : Infinity;
          const values: TopicValues[Topic][] = [];
          for (const { offset, value } of records) {
            const decoded = offset < end && (await this.persist(() => this.codec.decode(this.topic, value)));
            if (decoded) values.push(decoded);
          }
          this.reached(partition, next.offset);
          if (values.length > 0) yield { partition, values };
        }
      }
    } finally {
      await this.close();
    }
  }

  /** Ends the iteration. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.reader.close();
  }

  private reached(partition: number, offset: number): void {
    if (offset >= (this.ends?.get(partition) ?? 0)) this.ends?.delete(partition);
  }

  /** Null once the tail is closed. */
  private async persist<Result>(attempt: () => Result | Promise<Result>): Promise<Result | null> {
    for (let failures = 0, since = Date.now(); !this.closing.signal.aborted; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (
          error instanceof ActionNeeded ||
          error instanceof BadInput ||
          (this.ends && Date.now() - since > PATIENCE_MS)
        )
          throw error;
        await sleep(systemClock, outageDelay(failures), this.closing.signal);
      }
    }
    return null;
  }
}
