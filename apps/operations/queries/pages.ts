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
    const lasts = new Map((await this.peek(kept, signal)).map(({ partition, records }) => [partition, records[0]]));
    return Array.from(offsets, ([partition, offset]) => {
      const last = lasts.get(partition);
      return { offset, stamp: last?.offset === offset - 1 ? last.timestamp : null };
    });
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
    const fetched = await this.peek(unread, signal);
    const page = oldestFirst(fetched, ends);
    const news = new Map<IncomingRecord, News | null>();
    const reading = Array.from(
      groupBy(page, ({ partition }) => partition),
      async ([partition, records]) => {
        const own = await this.newsIn(records, required(cursors[partition], 'cursor'), signal);
        records.forEach((record, index) => news.set(record, own[index] ?? null));
      },
    );
    await Promise.all(reading);
    // Compaction can leave a batch with no record.
    const passed = fetched.filter(({ records }) => records.length === 0);
    return [
      ...passed.map(({ partition, next }) => ({ next: { partition, ...next }, bytes: 0, news: null })),
      ...page.map((record) => ({
        next: { partition: record.partition, offset: record.offset + 1, stamp: record.timestamp },
        bytes: record.value?.length ?? 0,
        news: news.get(record) ?? null,
      })),
    ];
  }

  /** The news that each of these records completes. They follow the cursor in its partition. */
  protected abstract newsIn(records: IncomingRecord[], cursor: Cursor, signal: AbortSignal): Promise<(News | null)[]>;

  private async offsets(at: 'start' | 'end' | number): Promise<Map<number, number>> {
    const { gateway, name: topic } = this;
    // Another process may have seen added partitions already.
    await gateway.kafka.retrying(() => gateway.kafka.partitionsOf(topic, { fresh: true }));
    return gateway.offsets(topic, at);
  }

  protected peek(cursors: Cursor[], signal: AbortSignal): Promise<Fetched[]> {
    return TopicReader.peek(this.gateway.kafka, this.name, cursors, signal);
  }

  protected async decode(records: IncomingRecord[]): Promise<TopicValues[Topic][]> {
    this.codec ??= await this.gateway.registry.codecFor([], this.gateway.names);
    const values = [];
    for (const { value } of records) values.push(await this.codec.decode(this.topic, value));
    return values;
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
