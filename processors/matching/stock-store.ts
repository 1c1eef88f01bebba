import { sumOf } from '../../src/collections.js';
import { Conflict, Duplicate, type Write } from '../../src/engine/ports.js';
import type { Delivery, Due, StateStore, Step, StoreContext } from '../../src/engine/processor.js';
import { WAREHOUSES, Warehouses } from '../../src/warehouses.js';
import { BookCache, type CacheSettings } from './book-cache.js';
import type { DedupSet } from './dedup.js';
import { Loader } from './loader.js';
import type { PartitionRecord } from './records.js';
import type { MatchingMessage } from './rules/decide.js';
import { Stock, type StockSettings } from './rules/stock.js';
import type { StockReader } from './stock-reader.js';

export interface MatchingSettings extends StockSettings, CacheSettings {
  /** How long an SN may stay in the dedup set before it counts as left behind by a dead consumer. */
  purgeAfterMs: number;
  /** The pause between two rounds of publishing every stock level again. */
  levelSweepMs: number;
}

export interface Sources {
  stock: StockReader;
  dedup: DedupSet;
}

/** With the step that it takes, availability is then at most a second old. */
const SAVE_MS = 700;
const BOOKS_PER_SWEEP_STEP = 100;
const PURGE_CHECKS_PER_PERIOD = 12;

/** Matching's state: the books that it keeps, one Stock for each step, and the dedup set. */
export class StockStore implements StateStore<Stock, MatchingMessage> {
  private readonly cache: BookCache;
  /** Only the names count here, and those are never taken back. */
  private readonly warehouses: { known: Warehouses };
  private readonly avoid = new Set<string>();
  private step: { stock: Stock; loader: Loader; partitions: Set<number> } | null = null;
  private ready: Promise<void> | null = null;
  /** The SNs of the flushed step, which are in the dedup set until it ends. */
  private picked: string[] = [];
  /** The partitions that were told to save and have not done so yet. */
  private readonly told = new Set<number>();
  private readonly cancels = { save: () => {}, purge: () => {} };
  private hasEnded = false;

  constructor(
    private readonly context: StoreContext<MatchingMessage>,
    private readonly sources: Sources,
    private readonly settings: MatchingSettings,
    /** It outlives the task, so that the next one knows why this one ended. */
    private readonly last: { hadDuplicate: boolean },
  ) {
    this.cache = new BookCache(settings, last.hadDuplicate);
    this.warehouses = { known: new Warehouses([], settings.defaultWarehouse) };
    this.keepSaving();
  }

  async load(deliveries: Delivery<MatchingMessage | Due>[]): Promise<void> {
    await (this.ready ??= this.start());
    const { partitions, loader } = this.current;
    const messages = deliveries.filter((it): it is Delivery<MatchingMessage> => it.message.kind !== 'Due');
    for (const { partition } of deliveries) partitions.add(partition);
    if (messages.some(({ message }) => this.namesNewWarehouse(message))) await this.readWarehouses();
    await loader.load(messages);
    for (const { partition, message } of deliveries) if (message.kind === 'Due') await this.saveAndSweep(partition);
  }

  /** The messages before it may have changed what it needs. */
  get(delivery: Delivery<MatchingMessage | Due>): Stock | Promise<Stock> {
    const { stock, loader } = this.current;
    if (delivery.message.kind === 'Due') return stock;
    return loader.load([delivery as Delivery<MatchingMessage>])?.then(() => stock) ?? stock;
  }

  set(): void {}

  flush(step: Step): Write[] {
    const { stock, partitions } = this.current;
    this.step = null;
    this.picked = [...new Set(stock.picked)];
    return stock.writes().concat(this.cache.flush(stock.books.values(), step, partitions));
  }

  /** The next task finds a refused SN in the dedup set, and takes it only if no like copy is left. */
  async approve(): Promise<void> {
    const refused = new Set(await this.sources.dedup.enter(this.picked, this.context.clock.now()));
    if (![...refused].some((sn) => !this.avoid.has(sn))) return;
    this.picked = this.picked.filter((sn) => !refused.has(sn));
    throw new Conflict('Another worker is picking one of the copies.');
  }

  committed(): void {
    for (const sn of this.avoid.size > 0 ? this.picked : []) this.avoid.delete(sn);
    this.sources.dedup.leave(this.picked.splice(0));
  }

  end(failure: unknown): void {
    this.hasEnded = true;
    this.last.hadDuplicate = failure instanceof Duplicate && failure.collection !== WAREHOUSES;
    this.sources.dedup.leave(this.picked.splice(0));
    for (const cancel of Object.values(this.cancels)) cancel();
  }

  private get current() {
    if (this.step) return this.step;
    const stock = new Stock(this.settings, this.avoid, this.warehouses);
    const loader = new Loader(stock, this.cache, this.context, this.sources.stock);
    return (this.step = { stock, loader, partitions: new Set<number>() });
  }

  private namesNewWarehouse(message: MatchingMessage): boolean {
    if (message.kind === 'Reported')
      return message.news.warehouse !== null && !this.warehouses.known.isStored(message.news.warehouse);
    if (message.kind !== 'StockOperation' || (message.warehouse === null && message.operation !== 'receive'))
      return false;
    return !this.warehouses.known.isStored(message.warehouse ?? this.settings.defaultWarehouse);
  }

  /** Those that this step has added are not stored yet. */
  private async readWarehouses(): Promise<void> {
    await this.context.committed();
    const stored = await this.sources.stock.listWarehouses();
    const byId = new Map([...stored, ...this.warehouses.known.stored].map((it) => [it._id, it]));
    this.warehouses.known = new Warehouses([...byId.values()], this.settings.defaultWarehouse);
  }

  private async start(): Promise<void> {
    const { state, partitions, clock } = this.context;
    const [records, picked] = await Promise.all([
      state.find<PartitionRecord>('partitions', partitions.map(String)),
      this.purge(),
      this.readWarehouses(),
    ]);
    for (const sn of picked) this.avoid.add(sn);
    for (const number of partitions) {
      const record = records.find(({ _id }) => _id === String(number));
      this.cache.addPartition(number, record, clock.now() + this.settings.levelSweepMs);
    }
  }

  /** A partition that has not been read yet may have been left with unsaved books. */
  private keepSaving(): void {
    const { partitions, clock, tell } = this.context;
    for (const partition of partitions) {
      const known = this.cache.partitions.get(partition);
      if (this.told.has(partition) || (known?.unsaved.size === 0 && known.sweepAt > clock.now())) continue;
      this.told.add(partition);
      const pools = sumOf(known?.unsaved.keys() ?? [], (isbn) => this.cache.get(isbn)?.pools.length ?? 1);
      tell({ partition, message: { kind: 'Due', id: String(partition) } }, 1 + pools);
    }
    this.cancels.save = clock.after(SAVE_MS, () => this.keepSaving());
  }

  /** A former owner can publish an old level last, and compaction would keep it. So all are published again in turn. */
  private async saveAndSweep(number: number): Promise<void> {
    const { stock, loader } = this.current;
    const partition = this.cache.partition(number);
    const now = this.context.clock.now();
    const isSweeping = partition.sweepAt <= now;
    const swept = isSweeping ? await this.sources.stock.listBooks(number, partition.after, BOOKS_PER_SWEEP_STEP) : [];
    await loader.loadBooks([...partition.unsaved.keys(), ...swept], number);
    for (const isbn of partition.unsaved.keys()) stock.book(isbn).save = 'now';
    for (const book of swept.map((isbn) => stock.book(isbn))) {
      if (partition.hasNews) book.changed = [...book.pools];
      else book.isSwept = true;
    }
    this.told.delete(number);
    if (!isSweeping) return;
    const after = swept[BOOKS_PER_SWEEP_STEP - 1] ?? '';
    partition.hasNews &&= after !== '';
    Object.assign(partition, { after, sweepAt: after ? now : now + this.settings.levelSweepMs, hasChanged: true });
  }

  /** Resolves with the SNs that are left. */
  private async purge(): Promise<string[]> {
    const { clock } = this.context;
    const { purgeAfterMs } = this.settings;
    const left = await this.sources.dedup.purge(clock.now() - purgeAfterMs);
    const stillThere = new Set(left);
    for (const sn of this.avoid) if (!stillThere.has(sn)) this.avoid.delete(sn);
    if (!this.hasEnded)
      this.cancels.purge = clock.after(purgeAfterMs / PURGE_CHECKS_PER_PERIOD, () => void this.purge());
    return left;
  }
}
