// Reads outbound.events a page at a time. All that is known of a caller is in its cursor, so any process can go on.
import { groupBy, required } from '../../../src/collections.js';
import { Joiner, LOOK_BACK, RepeatFilter } from '../../../src/client/events.js';
import type { OutboundEvent } from '../../../src/client/types.js';
import type { Codec } from '../../../src/contract/codec.js';
import type { OutboundEvent as EventRecord } from '../../../src/contract/types.js';
import type { Cursor, Fetched, IncomingRecord, Position } from '../../../src/engine/ports.js';
import { LARGEST_PAGE } from '../../../src/input/parameters.js';
import type { Gateway } from '../../../src/kafka/gateway.js';
import { offsetsOf } from '../../../src/kafka/offsets.js';
import { RecordsLost, TopicReader } from '../../../src/kafka/reader.js';

/** One record that was read: the position after it, and the event that it completes unless that is a repeat. */
export interface Entry {
  next: Cursor;
  event: OutboundEvent | null;
}

export class EventPages {
  private readonly topic: string;
  private codec: Codec | null = null;

  constructor(private readonly gateway: Gateway) {
    this.topic = gateway.names.events;
  }

  /** By partition. Each has the stamp of the record before it, which shows later whether the topic is still the same. */
  async positionsAt(at: 'start' | 'end' | number, signal: AbortSignal): Promise<Position[]> {
    const offsets = await this.offsets(at);
    const firsts = await this.gateway.offsets(this.topic, 'start');
    const before = Array.from(offsets, ([partition, offset]) => ({ partition, offset: offset - 1, stamp: null }));
    const kept = before.filter(({ partition, offset }) => offset >= (firsts.get(partition) ?? 0));
    const stamps = new Map((await this.peek(kept, signal)).map((one) => [one.partition, one.records[0]?.timestamp]));
    return Array.from(offsets, ([partition, offset]) => ({ offset, stamp: stamps.get(partition) ?? null }));
  }

  /** Empty at the end of the topic. Throws RecordsLost. */
  async after(positions: Position[], signal: AbortSignal): Promise<Entry[]> {
    const ends = await this.offsets('end');
    if (positions.length > ends.size) throw new RecordsLost(`${this.topic} has fewer partitions than it had.`);
    // A partition that was added since is read from its first record ever.
    const cursors = Array.from(ends.keys(), (partition) => ({
      partition,
      ...(positions[partition] ?? { offset: 0, stamp: null }),
    }));
    const unread = cursors.filter(({ partition, offset }) => offset !== ends.get(partition));
    const page = [];
    for (const { partition, offset, timestamp, value } of oldestFirst(await this.peek(unread, signal), ends)) {
      page.push({ next: { partition, offset: offset + 1, stamp: timestamp }, record: await this.decode(value) });
    }
    const readers = groupBy(page, ({ next }) => next.partition);
    const opening = Array.from(readers, async ([partition, own]) => {
      const records = own.map(({ record }) => record);
      return [partition, await this.newsAfter(required(cursors[partition], 'cursor'), records, signal)] as const;
    });
    const news = new Map(await Promise.all(opening));
    return page.map(({ next, record }) => ({ next, event: news.get(next.partition)?.(record) ?? null }));
  }

  /** Turns these records into whole events that are no repeats. It first reads what it needs from before the cursor. */
  private async newsAfter(cursor: Cursor, records: EventRecord[], signal: AbortSignal) {
    const [joiner, repeats] = [new Joiner(), new RepeatFilter()];
    const newsOf = (record: EventRecord) => {
      const event = record.inReplyTo === null ? joiner.add(record) : null;
      return event && repeats.isNews(event) ? event : null;
    };
    for (let offset = await this.lookBack(cursor, records); offset < cursor.offset;) {
      const [fetched] = await this.peek([{ partition: cursor.partition, offset, stamp: null }], signal);
      const { records: earlier, next } = required(fetched, 'records');
      for (const one of earlier) if (one.offset < cursor.offset) newsOf(await this.decode(one.value));
      offset = next.offset;
    }
    return newsOf;
  }

  /** An event's first parts and its first copy were published after it happened, so that is how far back they can be. */
  private async lookBack({ partition, offset, stamp }: Cursor, records: EventRecord[]): Promise<number> {
    const { gateway, topic } = this;
    const since = Math.min(...records.map(({ at, inReplyTo }) => (inReplyTo === null ? at : Infinity)));
    const earlierParts = Math.max(...records.map(({ part }) => part - 1));
    if (offset === 0 || since === Infinity || (since > (stamp ?? Infinity) && earlierParts === 0)) return offset;
    const offsetAt = async (at: 'start' | number) =>
      (await gateway.kafka.retrying(() => offsetsOf(gateway.kafka, topic, at, [partition]))).get(partition) ?? 0;
    const [first, happened] = await Promise.all([offsetAt('start'), offsetAt(since)]);
    // Parts that follow each other are found whatever the workers' clocks say.
    return Math.max(first, offset - LOOK_BACK, Math.min(happened, offset - earlierParts));
  }

  private async offsets(at: 'start' | 'end' | number): Promise<Map<number, number>> {
    const { gateway, topic } = this;
    // Another process may have seen added partitions already.
    await gateway.kafka.retrying(() => gateway.kafka.partitionsOf(topic, { fresh: true }));
    return gateway.offsets(topic, at);
  }

  private peek(cursors: Cursor[], signal: AbortSignal): Promise<Fetched[]> {
    return TopicReader.peek(this.gateway.kafka, this.topic, cursors, signal);
  }

  private async decode(value: Buffer | null): Promise<EventRecord> {
    this.codec ??= await this.gateway.registry.codecFor([], this.gateway.names);
    return this.codec.decode('events', value);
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
