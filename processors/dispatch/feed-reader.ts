import { partitionOf } from '../../src/contract/partitioner.js';
import type { StockHint } from '../../src/contract/types.js';
import { sleep } from '../../src/engine/clock.js';
import { DocumentStore } from '../../src/engine/document-store.js';
import type { Write } from '../../src/engine/ports.js';
import type { Delivery, Due, StoreContext } from '../../src/engine/processor.js';
import { messageOf } from '../../src/errors.js';
import type { Failing } from '../../src/platform/gate.js';
import type { Routes } from '../../src/platform/routes.js';
import type { Connection } from './processor.js';
import { positionOf, type Feed, type Paged, type Sync } from './rules/feed.js';

export interface FeedOptions {
  platforms: Routes;
  pollMs: number;
  layout: { partitions: number; isUpgraded?: boolean };
}

/** However many hints come. */
const SHORTEST_PAUSE_MS = 200;
const RETRY_MS = 5_000;
/** A platform without a feed may get one. */
const POLLS_WITHOUT_FEED = 10;

/** Reads the feeds between steps. Each belongs to the partition of its platform's name, and an idle one commits nothing. */
export class FeedReader extends DocumentStore<Feed, Paged | StockHint> {
  private readonly ended = new AbortController();
  /** By platform, what ends its pause. */
  private readonly pauses = new Map<string, AbortController>();
  /** By platform, what lets it read on once its page is committed. */
  private readonly readers = new Map<string, () => void>();
  /** By platform, the time of the sync after which its feed was read to the end. */
  private readonly drained = new Map<string, number>();
  private flushed: string[] = [];

  constructor(
    private readonly context: StoreContext<Paged>,
    connections: ReadonlyMap<string, Connection>,
    private readonly settings: FeedOptions,
  ) {
    super(context.state, { collection: 'feeds', subjectOf: ({ platform }) => platform });
    for (const { name, address } of settings.platforms) {
      const connection = connections.get(name);
      if (address && connection?.platform.movementsSince && context.partitions.includes(this.partitionOf(name)))
        void this.follow(name, address, connection);
    }
  }

  override load(deliveries: Delivery<Paged | StockHint | Due>[]): Promise<void> {
    for (const { message } of deliveries) if (message.kind === 'StockHint') this.pauses.get(message.platform)?.abort();
    return super.load(deliveries);
  }

  override flush(): Write[] {
    const writes = super.flush();
    this.flushed = writes.flatMap((write) => ('document' in write ? write.document._id : []));
    return writes;
  }

  committed(): void {
    for (const name of this.flushed.splice(0)) this.readers.get(name)?.();
  }

  end(): void {
    for (const controller of [this.ended, ...this.pauses.values()]) controller.abort();
    for (const goOn of this.readers.values()) goOn();
  }

  private partitionOf(name: string): number {
    return partitionOf(name, this.settings.layout.partitions);
  }

  private async follow(name: string, address: string, connection: Connection): Promise<void> {
    const { clock, logger } = this.context;
    const { signal } = this.ended;
    let failing: Failing | null = null;
    while (!signal.aborted) {
      const pause = new AbortController();
      this.pauses.set(name, pause);
      const { waitMs, cause } = await this.readPage(name, address, connection);
      if (cause && !failing) logger.warn({ platform: name, cause }, 'Cannot read the stock feed; trying again');
      const since: number = failing?.since ?? clock.now();
      failing = cause ? { since, cause } : null;
      connection.watcher?.onFeedFailing(failing);
      if (waitMs === 0) continue;
      await Promise.all([sleep(clock, SHORTEST_PAUSE_MS, signal), sleep(clock, waitMs, pause.signal)]);
    }
    connection.watcher?.onFeedFailing(null);
  }

  private async readPage(name: string, address: string, { platform }: Connection) {
    const { state, tell } = this.context;
    const { pollMs, layout } = this.settings;
    let waitMs = Math.min(pollMs, RETRY_MS);
    const stored = await Promise.all([state.find<Feed>('feeds', [name]), state.find<Sync>('syncs', [name])]).catch(
      () => null,
    );
    if (!stored) return { waitMs };
    const [[before], [sync]] = stored;
    // What takes copies off sale is read to its end first, since the sync's cursor may lie ahead.
    const isDue = before?.address !== address || this.drained.get(name) === sync?.at;
    const position = positionOf(before, isDue ? sync : undefined, address, layout.isUpgraded ?? false);
    try {
      const page = await platform.movementsSince?.(position.cursor);
      if (!page) return { waitMs: POLLS_WITHOUT_FEED * pollMs };
      const { cursor, movements, hasMore } = page;
      const isDrained = !hasMore && !isDue && sync !== undefined;
      if (isDrained) this.drained.set(name, sync.at);
      waitMs = hasMore || isDrained ? 0 : pollMs;
      const isIdle = position === before && cursor === before.cursor && movements.length === 0;
      if (isIdle || this.ended.signal.aborted) return { waitMs };
      const message: Paged = {
        kind: 'Paged',
        platform: name,
        feed: { ...position, _id: name, address, cursor },
        movements,
      };
      tell({ partition: this.partitionOf(name), message }, 1 + movements.length);
      await new Promise<void>((resolve) => this.readers.set(name, resolve));
      return { waitMs };
    } catch (error) {
      // Until it has answered once, nothing says that it has a feed.
      return { waitMs: before ? waitMs : pollMs, cause: before ? messageOf(error) : undefined };
    }
  }
}
