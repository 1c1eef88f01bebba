import { LRUCache } from 'lru-cache';
import { groupBy, required } from '../../src/collections.js';
import type { Write } from '../../src/engine/ports.js';
import type { Delivery, Due, StateStore, Step, StoreContext } from '../../src/engine/processor.js';
import type { SetRef } from './candidates.js';
import { Loader, type Sources } from './loader.js';
import { isPrepared, type Deliveries } from './needs.js';
import { poolIdOf, type Sweep } from './records.js';
import { CachedPool, packed, unpacked, type PackedSns, type PoolSummary } from './rules/cached-pool.js';
import { publishLevels, type MatchingMessage } from './rules/decide.js';
import type { PoolChanges } from './rules/loaded-pool.js';
import { Stock } from './rules/stock.js';

export interface MatchingSettings {
  defaultWarehouse: string;
  grades: readonly string[];
  /** How long an SN may stay in the dedup set before it counts as left behind by a dead consumer. */
  purgeAfterMs: number;
  /** The pause between two rounds of publishing every stock level again. */
  levelSweepMs: number;
}

/** At most 160,000 pools. One that drops out is read from MongoDB when it is next asked for. */
const SUMMARIES_BYTES = 40_000_000;
const bytesOf = ({ taken, takers, suppliers = '' }: PoolSummary) =>
  250 + suppliers.length + taken.length + takers.length * (40 + (takers[0]?.length ?? 0));
const POOLS_PER_SWEEP_STEP = 100;
const SWEEP_STEP_MS = 1_000;
const PURGE_CHECKS_PER_PERIOD = 12;

type Refill = SetRef & { partition: number; sns: PackedSns };

interface Pending {
  stock: Stock;
  loader: Loader;
  summaries: Map<string, PoolSummary>;
  refills: Refill[];
  /** The partitions whose sweep may be due. */
  sweeping: number[];
}

/** Matching's state: one Stock for each step. It keeps Redis in step with what was committed. */
export class StockStore implements StateStore<Stock, MatchingMessage> {
  // With `max`, every takeover would allocate room for all of them.
  private readonly summaries = new LRUCache<string, PoolSummary>({
    maxSize: SUMMARIES_BYTES,
    sizeCalculation: bytesOf,
  });
  private pending: Pending | null = null;
  private cancelPurge: (() => void) | null = null;

  constructor(
    private readonly context: StoreContext<MatchingMessage>,
    private readonly sources: Sources,
    private readonly settings: MatchingSettings,
  ) {
    // Starts the sweep of a partition that has never had one.
    for (const partition of context.partitions)
      context.tell({ partition, message: { kind: 'Due', id: String(partition) } });
    this.schedulePurge();
  }

  async load(all: Delivery<MatchingMessage | Due>[], now: number): Promise<void> {
    const stock = new Stock(this.settings.defaultWarehouse, this.settings.grades);
    const loader = new Loader(stock, { ...this.sources, state: this.context.state, summaries: this.summaries }, now);
    const sweeping = [...new Set(all.flatMap(({ partition, message }) => (message.kind === 'Due' ? partition : [])))];
    this.pending = { stock, loader, summaries: new Map(), refills: [], sweeping };
    await loader.prepare(all.filter(({ message }) => message.kind !== 'Due') as Deliveries);
  }

  get({ partition, message }: Delivery<MatchingMessage | Due>): Stock | Promise<Stock> {
    const { stock, loader } = required(this.pending, 'step');
    if (message.kind === 'Due' || isPrepared(stock, partition, message)) return stock;
    return loader.prepare([{ partition, message }]).then(() => stock);
  }

  /** The rules change the stock in place: a copy of it for each message would cost more than matching does. */
  set(): void {}

  async flush(step: Step): Promise<Write[]> {
    const pending = required(this.pending, 'step');
    const { stock } = pending;
    const sweeps: Write[] = [];
    for (const partition of pending.sweeping) sweeps.push(...(await this.sweep(partition, pending, step.now)));
    publishLevels(stock, step);
    const writes = stock.writes().concat(sweeps);
    for (const [poolId, source] of stock.pools) {
      if (source instanceof CachedPool) {
        pending.summaries.set(poolId, source.close());
        continue;
      }
      const { summary, offered, changes } = source.close();
      const { generation, partition } = summary;
      if (changes) writes.push(...writesFor(changes));
      pending.summaries.set(poolId, summary);
      if (!summary.isGraded && (offered.length > 0 || changes))
        pending.refills.push({ poolId, generation, partition, sns: packed(offered) });
    }
    // After a loss of Redis these are thousands of heads, which the commit does not need.
    stock.pools.clear();
    return writes;
  }

  committed(): void {
    const { summaries, refills } = this.settle();
    for (const [poolId, summary] of summaries) this.summaries.set(poolId, summary);
    for (const [partition, sets] of groupBy(refills, (refill) => refill.partition))
      this.sources.candidates.fill(
        partition,
        sets.map((set) => ({ ...set, sns: unpacked(set.sns) })),
      );
  }

  /** A candidate may have been stale, so every pool of the step is next read from MongoDB. */
  abandoned(): void {
    // The pools are in the stock until the step is decided, and in its summaries from then on.
    const undecided = this.pending?.stock.pools.keys() ?? [];
    for (const poolId of [...undecided, ...this.settle().summaries.keys()]) this.summaries.delete(poolId);
  }

  end(): void {
    this.cancelPurge?.();
    this.cancelPurge = null;
  }

  private settle() {
    const { pending } = this;
    this.pending = null;
    for (const [partition, sns] of pending?.loader.popped ?? []) this.sources.candidates.settle(partition, sns);
    return pending ?? { summaries: new Map<string, PoolSummary>(), refills: [] };
  }

  /**
   * A former owner can publish an old level last, and compaction would keep it. So all are published again in turn.
   * The same round tidies their heads.
   */
  private async sweep(partition: number, { stock, loader }: Pending, now: number): Promise<Write[]> {
    const _id = String(partition);
    const rest: Sweep = { _id, partition, dueAt: now + this.settings.levelSweepMs, after: '' };
    const [sweep] = await this.context.state.find<Sweep>('sweeps', [_id]);
    if (!sweep) return [{ kind: 'insert', collection: 'sweeps', document: rest }];
    if ((sweep.dueAt ?? 0) > now) return [];

    const poolIds = await this.sources.stock.listPools(partition, sweep.after, POOLS_PER_SWEEP_STEP);
    const toRead = new Map<string, null>();
    // A graded pool is published and tidied with its level.
    for (const poolId of poolIds.filter((id) => !/^[^/]*\/[^/]*:/.test(id))) {
      stock.changedLevels.add(poolId);
      if (stock.pools.has(poolId)) continue;
      const summary = this.summaries.peek(poolId);
      if (summary?.taken === '' && !summary.isGraded) stock.pools.set(poolId, new CachedPool(summary, []));
      else toRead.set(poolId, null);
    }
    await loader.loadLevels(toRead);
    for (const { pool } of [...toRead.keys()].flatMap((id) => stock.poolsFor(id)))
      stock.loadedPool(poolIdOf(pool)).tidy();
    const after = poolIds[POOLS_PER_SWEEP_STEP - 1];
    const document = after === undefined ? rest : { ...rest, dueAt: now + SWEEP_STEP_MS, after };
    return [{ kind: 'replace', collection: 'sweeps', document }];
  }

  private schedulePurge(): void {
    const delay = this.settings.purgeAfterMs / PURGE_CHECKS_PER_PERIOD;
    this.cancelPurge = this.context.clock.after(delay, () => void this.purge());
  }

  private async purge(): Promise<void> {
    const { partitions, clock, logger } = this.context;
    for (const partition of partitions) {
      const purged = await this.sources.candidates.purge(partition, clock.now() - this.settings.purgeAfterMs);
      if (purged === 0) continue;
      logger.info({ partition, purged }, 'Purged SNs that a dead consumer left in the dedup set');
      // Reading the pools again makes those copies candidates again.
      this.summaries.clear();
    }
    if (this.cancelPurge) this.schedulePurge();
  }
}

function writesFor({ pool, pages }: PoolChanges): Write[] {
  return [
    { kind: pool.generation === 1 ? 'insert' : 'replace', collection: 'pools', document: pool },
    ...pages.map(({ id, page, isNew }): Write => {
      if (!page) return { kind: 'delete', collection: 'pages', id };
      return { kind: isNew ? 'insert' : 'replace', collection: 'pages', document: page };
    }),
  ];
}
