// One reader of a topic for all who follow it in this process. It reads when somebody asks, and keeps what is recent.
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { batched } from '../../../src/batching.js';
import type { OutputTopic } from '../../../src/contract/topics.js';
import { within } from '../../../src/deadline.js';
import type { Position } from '../../../src/engine/ports.js';
import type { Gateway } from '../../../src/kafka/gateway.js';
import { RecordsLost } from '../../../src/kafka/reader.js';
import { EventPages } from './event-pages.js';
import { LevelPages } from './level-pages.js';
import type { Entry, Pages } from './pages.js';

const KEPT = { entries: 5_000, bytes: 4_000_000 };
const READ_TIMEOUT_MS = 10_000;
const READ_GAP_MS = 50;
/** Each holds a fetch of every partition. */
const CATCHING_UP_AT_ONCE = 2;

export interface Following<News> {
  /** Null passes over it. */
  select: (news: News) => News | null;
  limit: number;
}

export type Followers = ReturnType<typeof followersOf>;

export const followersOf = (gateway: Gateway) => ({
  events: new Follower(new EventPages(gateway)),
  levels: new Follower(new LevelPages(gateway)),
});

export class Follower<News> {
  /** All entries from `start` up to `head`. */
  private recent: { start: Position[]; head: Position[]; entries: Entry<News>[]; bytes: number } | null = null;
  private readonly catchingUp = pLimit(CATCHING_UP_AT_ONCE);
  private readonly readOn = batched<void, void>(
    () => within(READ_TIMEOUT_MS, (signal) => this.extend(signal)),
    READ_GAP_MS,
  );
  private readonly readEnd = batched<void, Position[]>(
    () => within(READ_TIMEOUT_MS, (signal) => this.pages.positionsAt('end', signal)),
    READ_GAP_MS,
  );

  constructor(private readonly pages: Pick<Pages<OutputTopic, News>, 'after' | 'positionsAt'>) {}

  async positionsAt(at: 'start' | 'end' | number, signal: AbortSignal): Promise<Position[]> {
    if (at !== 'end') return this.catchingUp(() => (signal.throwIfAborted(), this.pages.positionsAt(at, signal)));
    const end = await this.readEnd();
    if (!this.recent) this.startAt(end);
    return [...end];
  }

  /** Moves the positions on. Null at the end of the topic. Throws RecordsLost. */
  async advance(
    positions: Position[],
    { select, limit }: Following<News>,
    signal: AbortSignal,
  ): Promise<News[] | null> {
    const entries = await this.after(positions, signal);
    const all: News[] = [];
    for (const entry of entries) {
      pass(positions, entry);
      const selected = entry.news && select(entry.news);
      if (selected && all.push(selected) === limit) break;
    }
    return entries.length > 0 ? all : null;
  }

  private async after(positions: Position[], signal: AbortSignal): Promise<Entry<News>[]> {
    let entries = this.recentAfter(positions);
    const isBehind = this.recent?.start.some(({ offset }, partition) => (positions[partition]?.offset ?? 0) < offset);
    if (!entries?.length && this.recent && !isBehind)
      entries = await this.readOn().then(() => this.recentAfter(positions));
    if (entries) return entries;
    return this.catchingUp(async () => {
      signal.throwIfAborted();
      // Another caller may have come from the same place.
      const kept = this.recentAfter(positions);
      if (kept?.length) return kept;
      const page = await this.pages.after(positions, signal);
      if (page.length === 0 && !this.recentAfter(positions)) this.startAt(positions);
      return page;
    });
  }

  private startAt(positions: Position[]): void {
    this.recent = { start: [...positions], head: [...positions], entries: [], bytes: 0 };
  }

  /** Null unless every position is one that the recent entries have passed. */
  private recentAfter(positions: Position[]): Entry<News>[] | null {
    if (!this.recent || positions.length > this.recent.head.length) return null;
    const { start, head, entries } = this.recent;
    const placeOf = (partition: number) => positions[partition] ?? { offset: 0, stamp: null };
    const isKnown = head.every((_, partition) => {
      const { offset, stamp } = placeOf(partition);
      const isIt = ({ next }: Entry<News>) =>
        next.partition === partition && next.offset === offset && next.stamp === stamp;
      return (
        isDeepStrictEqual(placeOf(partition), start[partition] ?? { offset: 0, stamp: null }) || entries.findLast(isIt)
      );
    });
    return isKnown ? entries.filter(({ next }) => next.offset > placeOf(next.partition).offset) : null;
  }

  private async extend(signal: AbortSignal): Promise<void> {
    const { recent } = this;
    if (!recent) return;
    try {
      for (const entry of await this.pages.after([...recent.head], signal)) {
        // A slow read may be overtaken by the next.
        if (entry.next.offset <= (recent.head[entry.next.partition]?.offset ?? 0)) continue;
        pass(recent.head, entry);
        recent.entries.push(entry);
        recent.bytes += entry.bytes;
      }
    } catch (error) {
      if (!(error instanceof RecordsLost)) throw error;
      this.recent = null;
    }
    while (recent.entries.length > KEPT.entries || recent.bytes > KEPT.bytes) {
      const oldest = recent.entries.shift()!;
      pass(recent.start, oldest);
      recent.bytes -= oldest.bytes;
    }
  }
}

export function pass(positions: Position[], { next: { partition, offset, stamp } }: Entry<unknown>): void {
  while (positions.length < partition) positions.push({ offset: 0, stamp: null });
  positions[partition] = { offset, stamp };
}
