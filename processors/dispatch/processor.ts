import { DocumentStore } from '../../src/engine/document-store.js';
import type { Write } from '../../src/engine/ports.js';
import type { Delivery, Due, Processor, StoreContext } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { parseCallback } from '../../src/input/callback.js';
import { stillStanding } from '../../src/obstacles.js';
import { PlatformGate, type CallWatcher } from '../../src/platform/gate.js';
import type { Platform } from '../../src/platform/platform.js';
import type { Warehouses } from '../../src/warehouses.js';
import { isClosed, obstaclesTo, orderFor, snsOf, type CallKind, type Package } from './package.js';
import type { CallPolicy, PackageDue } from './rules/calls.js';
import { decide, type DispatchMessage } from './rules/decide.js';
import type { Books } from './rules/shipments.js';

/** In copies: some tens of megabytes. */
const CACHE_WEIGHT = 100_000;

const subjectOf = (message: DispatchMessage) => message.packageId;

export interface Sources {
  /** It is safe to read these from outside matching: a copy's ISBN never changes, and its grade is only a hint. */
  findBooks(sns: string[]): Promise<Books>;
  readWarehouses(): Promise<Warehouses>;
}

export interface DispatchSettings extends CallPolicy {
  /** The most calls that one worker has in flight. */
  concurrency: number;
}

export function dispatchProcessor(
  platform: Platform,
  settings: DispatchSettings,
  sources: Sources,
  watcher?: CallWatcher,
): Processor<Package | null, DispatchMessage> {
  // Calls outlive the owner that started them, and so does an outage.
  let gate: PlatformGate | undefined;
  return {
    name: 'dispatch',
    admission: {
      admit(value, recordKey) {
        const message = parseCallback(value);
        checkRecordKey(recordKey, 'packageId', (key) => key === message.packageId);
        return { key: message.packageId, message };
      },
    },
    timers: 'packages',
    weigh: (message) => (message.kind === 'Sealed' ? snsOf(message.parts).length : 10),
    subjectOf,
    decide: (state, message, context) => decide(state, message, context, settings),
    open(context) {
      const { clock, logger } = context;
      gate ??= new PlatformGate(platform, { concurrency: settings.concurrency, clock, logger, watcher });
      return new Dispatcher(context, gate, sources);
    },
  };
}

interface Call {
  kind: CallKind;
  parcel: Package;
}

/** Calls the platform between steps, never inside one, so that a slow platform holds up nothing else. */
class Dispatcher extends DocumentStore<Package, DispatchMessage> {
  private calls: Call[] = [];
  /** Those of the step that is being committed. */
  private flushed: Call[] = [];
  /** How many calls wait for the changelog. */
  private unlogged = 0;
  private readonly detach: () => void;

  constructor(
    private readonly context: StoreContext<DispatchMessage>,
    private readonly gate: PlatformGate,
    private readonly sources: Sources,
  ) {
    const weigh = (parcel: Package) => (isClosed(parcel) ? 0 : 20 + 2 * snsOf(parcel.parts).length);
    super(context.state, { collection: 'packages', subjectOf, cache: { maxWeight: CACHE_WEIGHT, weigh } });
    this.detach = gate.attach(context.wake);
  }

  timerCapacity(): number {
    return this.gate.capacity - this.unlogged;
  }

  override async load(deliveries: Delivery<DispatchMessage | Due>[]): Promise<void> {
    await super.load(deliveries);
    const lookUps = deliveries.map(async (delivery) => {
      const { message } = delivery;
      if (message.kind !== 'Answered' || message.answer.outcome !== 'order') return;
      const { shipments } = message.answer.order;
      const named = new Set(shipments.length > 0 ? snsOf(this.get(delivery)?.parts ?? []) : []);
      const others = shipments.flatMap(({ sns }) => sns.filter((sn) => !named.has(sn)));
      if (others.length > 0) message.books = await this.sources.findBooks(others);
    });
    await Promise.all([...lookUps, this.loadForTimers(deliveries)]);
  }

  /** Obstacles are read afresh, so no order is made once a warehouse is closed or a book is blocked. */
  private async loadForTimers(deliveries: Delivery<DispatchMessage | Due>[]): Promise<void> {
    const sealed: { due: PackageDue; obstacles: string[] }[] = [];
    for (const delivery of deliveries) {
      const parcel = this.get(delivery);
      if (delivery.message.kind !== 'Due' || !parcel) continue;
      const due: PackageDue = delivery.message;
      if (parcel.state === 'sealed') sealed.push({ due, obstacles: obstaclesTo(parcel) });
      else if (parcel.isSpared) due.mayRetry = this.gate.mayRetry();
    }
    if (sealed.length === 0) return;
    const all = [...new Set(sealed.flatMap(({ obstacles }) => obstacles))];
    const standing = await stillStanding(all, this.context.state, await this.sources.readWarehouses());
    for (const { due, obstacles } of sealed) due.obstacles = obstacles.filter((it) => standing.has(it));
  }

  override set(delivery: Delivery<DispatchMessage | Due>, parcel: Package | null): void {
    if (parcel?.callInFlight && parcel.calls !== this.get(delivery)?.calls)
      this.calls.push({ kind: parcel.callInFlight, parcel });
    super.set(delivery, parcel);
  }

  override flush(): Write[] {
    this.flushed = this.calls.splice(0);
    return super.flush();
  }

  committed(): () => void {
    const calls = this.flushed.splice(0);
    this.unlogged += calls.length;
    return () => {
      this.unlogged -= calls.length;
      for (const { kind, parcel } of calls) void this.call(kind, parcel);
    };
  }

  end(): void {
    this.detach();
  }

  private async call(kind: CallKind, parcel: Package): Promise<void> {
    const { _id: packageId, partition, calls: call } = parcel;
    const outcome = await this.gate.call(kind, packageId, (platform) =>
      kind === 'create' ? platform.create(orderFor(parcel)) : platform[kind](packageId),
    );
    this.context.tell({ partition, message: { kind: 'Answered', packageId, call, ...outcome } });
  }
}
