// Reads an output topic a page at a time. All that is known of a caller is in its cursor, so any process can go on.
import { groupBy, required } from '../../../src/collections.js';
import type { Codec } from '../../../src/contract/codec.js';
import type { OutputTopic, TopicValues } from '../../../src/contract/topics.js';
import type { Cursor, Fetched, IncomingRecord, Position } from '../../../src/engine/ports.js';
import { LARGEST_PAGE } from '../../../src/input/parameters.js';
import type { Gateway } from '../../../src/kafka/gateway.js';
import { RecordsLost, TopicReader } from '../../../src/kafka/reader.js';

/** One record that was read: the position after it, and the news that it completes, if any. */
export interface Entry<News> {
  next: Cursor;
  bytes: number;
  news: News | null;
}

export abstract class Pages<Topic extends OutputTopic, News> {
  protected readonly name: string;
  private codec: Codec | null = null;

  constructor(
    protected readonly gateway: Gateway,
    private readonly topic: Topic,
  ) {
    this.name = gateway.names[topic];
  }

  /** By partition. Each has the stamp of the record before it, which shows later whether the topic is still the same. */
  async positionsAt(at: 'start' | 'end' | number, signal: AbortSignal): Promise<Position[]> {
    const offsets = await this.offsets(at);
    const firsts = await this.gateway.offsets(this.name, 'start');
    const before = Array.from(offsets, ([partition, offset]) => ({ partition, offset: offset - 1, stamp: null }));
    const kept = before.filter(({ partition, offset }) => offset >= (firsts.get(partition) ?? 0));
    const stamps = new Map((await this.peek(kept, signal)).map((one) => [one.partition, one.records[0]?.timestamp]));
    return Array.from(offsets, ([partition, offset]) => ({ offset, stamp: stamps.get(partition) ?? null }));
  }

  /** Empty at the end of the topic. Throws RecordsLost. */
  async after(positions: Position[], signal: AbortSignal): Promise<Entry<News>[]> {
    const ends = await this.offsets('end');
    if (positions.length > ends.size) throw new RecordsLost(`${this.name} has fewer partitions than it had.`);
    // A partition that was added since is read from its first record ever.
    const cursors = Array.from(ends.keys(), (partition) => ({
      partition,
      ...(positions[partition] ?? { offset: 0, stamp: null }),
    }));
    const unread = cursors.filter(({ partition, offset }) => offset !== ends.get(partition));
    const page = [];
    for (const { partition, offset, timestamp, value } of oldestFirst(await this.peek(unread, signal), ends)) {
      page.push({
        next: { partition, offset: offset + 1, stamp: timestamp },
        bytes: value?.length ?? 0,
        record: await this.decode(value),
      });
    }
    const readers = groupBy(page, ({ next }) => next.partition);
    const opening = Array.from(readers, async ([partition, own]) => {
      const records = own.map(({ record }) => record);
      return [partition, await this.newsAfter(required(cursors[partition], 'cursor'), records, signal)] as const;
    });
    const news = new Map(await Promise.all(opening));
    return page.map(({ next, bytes, record }) => ({ next, bytes, news: news.get(next.partition)?.(record) ?? null }));
  }

  /** Gives what turns each of these records, which follow the cursor, into news. */
  protected abstract newsAfter(
    cursor: Cursor,
    records: TopicValues[Topic][],
    signal: AbortSignal,
  ): Promise<(record: TopicValues[Topic]) => News | null>;

  private async offsets(at: 'start' | 'end' | number): Promise<Map<number, number>> {
    const { gateway, name: topic } = this;
    // Another process may have seen added partitions already.
    await gateway.kafka.retrying(() => gateway.kafka.partitionsOf(topic, { fresh: true }));
    return gateway.offsets(topic, at);
  }

  protected peek(cursors: Cursor[], signal: AbortSignal): Promise<Fetched[]> {
    return TopicReader.peek(this.gateway.kafka, this.name, cursors, signal);
  }

  protected async decode(value: Buffer | null): Promise<TopicValues[Topic]> {
    this.codec ??= await this.gateway.registry.codecFor([], this.gateway.names);
    return this.codec.decode(this.topic, value);
  }
}

/**
 * Merges partitions by the time of publishing, since a repartition moves a request's later events to another one. It
 * stops where a partition has more than was fetched, which may be older than the rest.
 */
function oldestFirst(fetched: Fetched[], ends: Map<number, number>): (IncomingRecord & { partition: number })[] {
  const queues = fetched.map(({ partition, records, next }) => {
    const end = ends.get(partition) ?? 0;
    return { partition, hasMore: next.offset < end, left: records.filter(({ offset }) => offset < end).reverse() };
  });
  const timeOf = ({ left, hasMore }: (typeof queues)[number]) =>
    left.at(-1)?.timestamp ?? (hasMore ? -Infinity : Infinity);
  const merged = [];
  while (queues.length > 0 && merged.length < LARGEST_PAGE) {
    const { partition, left } = queues.reduce((one, other) => (timeOf(other) < timeOf(one) ? other : one));
    const record = left.pop();
    if (!record) break;
    merged.push({ ...record, partition });
  }
  return merged;
}
