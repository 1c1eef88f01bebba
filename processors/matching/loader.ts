import { groupBy, required } from '../../src/collections.js';
import type { StateReader, Stored } from '../../src/engine/ports.js';
import type { Candidates } from './candidates.js';
import { copiesNeeded, holdsNeeded, newNeed, poolsNeeded, type Deliveries, type PoolNeed } from './needs.js';
import { loadedPoolsFor, recallTakers } from './opening.js';
import {
  attemptOfHold,
  levelIdOf,
  listingOf,
  poolIdOf,
  type Hold,
  type Page,
  type Pool,
  type PoolKey,
} from './records.js';
import { CachedPool, type PoolSummary } from './rules/cached-pool.js';
import { emptyPool, LoadedPool } from './rules/loaded-pool.js';
import type { Stock } from './rules/stock.js';
import type { StockReader } from './stock-reader.js';

/** Reading so many copies in vain costs about as much as the round trip that it may save. */
const READ_AHEAD = 32;

/** What matching reads besides documents by their ids. */
export interface Sources {
  stock: StockReader;
  candidates: Candidates;
  /** The attempt of each of these requests that is still matching. A stale answer costs a retry, never a copy. */
  findMatching(requestIds: string[]): Promise<Map<string, number>>;
}

/** Fills one step's stock with what its messages need, in as few round trips as their dependencies allow. */
export class Loader {
  /** What was popped from Redis, by partition. */
  readonly popped = new Map<number, string[]>();

  constructor(
    private readonly stock: Stock,
    private readonly sources: Sources & { state: StateReader; summaries: { get(id: string): PoolSummary | undefined } },
    private readonly now: number,
  ) {}

  /**
   * Loads only what is missing. It is called for the whole step, and again for a single message whose needs
   * may depend on the messages before it.
   */
  async prepare(deliveries: Deliveries): Promise<void> {
    const { stock } = this;
    await this.loadHolds(holdsNeeded(deliveries));

    const { copies, holdings, operations } = copiesNeeded(stock, deliveries);
    await Promise.all([
      this.load('copies', stock.copies, copies),
      this.load('operations', stock.operations, operations),
    ]);
    // A copy of another ISBN may belong to another owner, so its hold is not ours to read.
    const named = holdings
      .filter(({ sn, isbn }) => isbn === undefined || stock.copy(sn)?.isbn === isbn)
      .map(({ sn }) => sn);
    await this.loadHoldings(named);

    const needs = poolsNeeded(stock, deliveries, this.now);
    const unloaded = [...needs].filter(([id]) => !stock.pools.has(id));
    await this.takeCandidates(unloaded);
    await this.loadLevels(needs);
    await this.loadLevels(this.otherQueues(needs));
    const loadedPools = [...needs].flatMap(([id, need]) => {
      if (!(stock.pool(id) instanceof LoadedPool)) return [];
      const pools = new Set(stock.poolsFor(id).filter((pool) => pool instanceof LoadedPool));
      for (const copy of need.copies) pools.add(stock.loadedPool(poolIdOf(copy)));
      const isAwaited = need.grows && stock.loadedPool(id).backorders.length > 0;
      return Array.from(pools, (loaded) => ({ loaded, need, isAwaited }));
    });
    await this.loadPages(loadedPools);
    const waiting = loadedPools.flatMap(({ loaded, need }) =>
      need.grows ? loaded.backorders.map((b) => b.holdId) : [],
    );
    // In a backlog, many a match is followed by its release, which needs the copies that the match is about to pick.
    const likely = loadedPools.flatMap(({ loaded, need }) =>
      loaded.peek(Math.min(need.demand, READ_AHEAD * need.undone)),
    );
    await Promise.all([this.loadHolds(waiting), this.load('copies', stock.copies, likely)]);
    await this.loadRivals(loadedPools, named);
  }

  /** A backorder that is served here may stand in the queues of other warehouses too. */
  private otherQueues(needs: Map<string, PoolNeed>): Map<string, PoolNeed> {
    const others = new Map<string, PoolNeed>();
    for (const [id, need] of needs) {
      for (const { warehouses = [] } of need.grows ? this.stock.loadedPool(id).backorders : []) {
        for (const warehouse of warehouses)
          others.set(levelIdOf({ ...need, warehouse }), newNeed({ ...need, warehouse }, need.partition));
      }
    }
    return others;
  }

  /** Reads the pools of these levels from MongoDB, unless the step has them. Without a need, the level is stored. */
  async loadLevels(needs: Map<string, PoolNeed | null>): Promise<void> {
    await this.loadPools(needs);
    const graded = new Map<string, PoolKey & { partition: number }>();
    for (const [id, need] of needs) {
      const { pool, grades = [] } = this.stock.pool(id);
      const { isbn, warehouse, condition, partition } = pool;
      for (const grade of [...grades, ...(need?.copies.map((copy) => copy.grade) ?? [])]) {
        if (!grade) continue;
        const gradedId = this.stock.gradedIdFor(pool, grade);
        if (!this.stock.pools.has(gradedId)) graded.set(gradedId, { isbn, warehouse, condition, partition, grade });
      }
    }
    await this.loadPools(graded);
  }

  /** One that does not exist yet is made from its key. */
  private async loadPools(all: Map<string, (PoolKey & { partition: number }) | null>): Promise<void> {
    const needs = new Map([...all].filter(([id]) => !this.stock.pools.has(id)));
    if (needs.size === 0) return;
    const { state, summaries } = this.sources;
    const pools = new Map((await state.find<Pool>('pools', [...needs.keys()])).map((pool) => [pool._id, pool]));
    const stored = Array.from(needs, ([id, need]) => ({
      pool: pools.get(id) ?? emptyPool(required(need, 'stored pool'), required(need, 'stored pool').partition),
      summary: summaries.get(id),
    }));
    for (const loaded of await loadedPoolsFor(stored, this.sources.stock))
      this.stock.pools.set(loaded.pool._id, loaded);
  }

  private async takeCandidates(needs: [string, PoolNeed][]): Promise<void> {
    const { candidates, summaries } = this.sources;
    const plain = needs.flatMap(([poolId, { exact, demand: count }]) => {
      const summary = exact ? undefined : summaries.get(poolId);
      return summary && !summary.isGraded && count <= summary.onOffer
        ? { poolId, generation: summary.generation, count, summary }
        : [];
    });
    const byPartition = groupBy(plain, (want) => want.summary.partition);
    await Promise.all(
      Array.from(byPartition, async ([partition, wants]) => {
        const taken = await candidates.take(partition, wants, this.now);
        this.popped.set(partition, (this.popped.get(partition) ?? []).concat(taken.flat()));
        wants.forEach(({ poolId, count, summary }, index) => {
          const sns = taken[index];
          // Too few says nothing about the stock: the pool is then read from MongoDB.
          if (sns?.length === count) this.stock.pools.set(poolId, new CachedPool(summary, sns));
        });
      }),
    );
  }

  private async loadPages(loadedPools: { loaded: LoadedPool; need: PoolNeed; isAwaited: boolean }[]): Promise<void> {
    const wanted = new Map<string, LoadedPool>();
    for (const { loaded, need, isAwaited } of loadedPools) {
      // A pool with backorders is empty, unless they wait for other grades or for a supplier, whose copies can be on any page.
      const whole = need.bySupplier || isAwaited;
      for (const id of loaded.pagesForTaking(whole ? Infinity : need.demand)) wanted.set(id, loaded);
      for (const copy of need.copies) {
        if (poolIdOf(copy) === loaded.pool._id)
          for (const id of loaded.pagesFor(listingOf(copy))) wanted.set(id, loaded);
      }
    }
    if (wanted.size === 0) return;
    for (const page of await this.sources.state.find<Page>('pages', [...wanted.keys()])) {
      wanted.get(page._id)?.attach(page);
    }
  }

  /** Finds out which holds on the pools that fall short, and on named copies, may still give their copies back. */
  private async loadRivals(loadedPools: { loaded: LoadedPool; need: PoolNeed }[], named: string[]): Promise<void> {
    const { stock } = this;
    const short = loadedPools.filter(
      ({ loaded, need }) => need.allOrNothing && (need.bySupplier || need.demand > loaded.available),
    );
    await recallTakers(
      short.map(({ loaded }) => loaded),
      this.sources.stock,
    );

    const holders = named.flatMap((sn) => stock.holding(sn)?.hold ?? []).filter((hold) => hold.fill === 'all');
    const holdIds = [...short.flatMap(({ loaded }) => [...loaded.takers]), ...holders.map((hold) => hold._id)];
    if (holdIds.length === 0) return;

    const unknown = holdIds.filter((id) => !stock.unsettled.has(id));
    const requestIds = [...new Set(unknown.map((id) => attemptOfHold(id).requestId))];
    const matching = unknown.length > 0 ? await this.sources.findMatching(requestIds) : new Map<string, number>();
    for (const id of unknown) {
      const { requestId, attempt } = attemptOfHold(id);
      stock.unsettled.set(id, matching.get(requestId) === attempt);
    }
    for (const { loaded } of short) loaded.forgetTakers((id) => !stock.unsettled.get(id));
    await this.loadHolds(short.flatMap(({ loaded }) => [...loaded.takers]));

    const bySupplier = short.filter(({ need }) => need.bySupplier).flatMap(({ loaded }) => [...loaded.takers]);
    const theirs = bySupplier.flatMap((id) => stock.holds.get(id)?.copies.map((copy) => copy.sn) ?? []);
    await this.load('copies', stock.copies, theirs);
  }

  private async loadHolds(ids: string[]): Promise<void> {
    const { stock } = this;
    const unread = [...new Set(ids)].filter((id) => !stock.holds.has(id));
    if (unread.length === 0) return;
    for (const hold of await this.sources.state.find<Hold>('holds', unread)) stock.addStoredHold(hold);
    for (const id of unread) if (!stock.holds.has(id)) stock.holds.set(id, null);
  }

  private async loadHoldings(sns: string[]): Promise<void> {
    const { stock } = this;
    const unread = sns.filter((sn) => !stock.holdings.has(sn));
    if (unread.length === 0) return;
    for (const hold of await this.sources.stock.findHolds(unread)) stock.addStoredHold(hold);
    for (const sn of unread) if (!stock.holdings.has(sn)) stock.holdings.set(sn, null);
  }

  private async load<Document extends Stored>(collection: string, into: Map<string, Document | null>, ids: string[]) {
    const unread = [...new Set(ids)].filter((id) => !into.has(id));
    if (unread.length === 0) return;
    for (const id of unread) into.set(id, null);
    for (const document of await this.sources.state.find<Document>(collection, unread))
      into.set(document._id, document);
  }
}
