import { SpanKind } from '@opentelemetry/api';
import { required } from '../../src/collections.js';
import { DocumentStore } from '../../src/engine/document-store.js';
import type { Write } from '../../src/engine/ports.js';
import type { Delivery, Due, StoreContext } from '../../src/engine/processor.js';
import { stillStanding } from '../../src/obstacles.js';
import type { PlatformGate } from '../../src/platform/gate.js';
import { routeOf, type Routes } from '../../src/platform/routes.js';
import { startSpan, withSpan } from '../../src/tracing.js';
import type { Warehouses } from '../../src/warehouses.js';
import { isClosed, obstaclesTo, orderFor, snsOf, type CallKind, type Package } from './package.js';
import type { PackageDue } from './rules/calls.js';
import type { PackageMessage } from './rules/decide.js';
import type { Books } from './rules/shipments.js';

/** In copies: some tens of megabytes. */
const CACHE_WEIGHT = 100_000;

const subjectOf = (message: PackageMessage) => message.packageId;

export interface Sources {
  /** It is safe to read these from outside matching: a copy's ISBN never changes, and its grade is only a hint. */
  findBooks(sns: string[]): Promise<Books>;
  readWarehouses(): Promise<Warehouses>;
}

interface Call {
  kind: CallKind;
  parcel: Package;
}

/** Calls the platform between steps, never inside one, so that a slow platform holds up nothing else. */
export class Dispatcher extends DocumentStore<Package, PackageMessage> {
  private calls: Call[] = [];
  /** Those of the step that is being committed. */
  private flushed: Call[] = [];
  /** Those that wait for the changelog. */
  private readonly unlogged = new Set<Call>();
  private readonly detachers: (() => void)[];

  constructor(
    private readonly context: StoreContext<PackageMessage>,
    private readonly gates: ReadonlyMap<string, PlatformGate>,
    private readonly routes: Routes,
    private readonly sources: Sources,
  ) {
    const weigh = (parcel: Package) => (isClosed(parcel) ? 0 : 20 + 2 * snsOf(parcel.parts).length);
    super(context.state, { collection: 'packages', subjectOf, cache: { maxWeight: CACHE_WEIGHT, weigh } });
    this.detachers = Array.from(gates.values(), (gate) => gate.attach(context.wake));
  }

  /** The packages of a platform that is no longer set under its name go one by one, to find it or to say so. */
  timerCapacity(platform: string): number {
    let capacity = this.gates.get(platform)?.capacity ?? 1;
    for (const { parcel } of this.unlogged) capacity -= Number(parcel.platform === platform);
    return capacity;
  }

  override async load(deliveries: Delivery<PackageMessage | Due>[]): Promise<void> {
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
  private async loadForTimers(deliveries: Delivery<PackageMessage | Due>[]): Promise<void> {
    const sealed: { due: PackageDue; obstacles: string[] }[] = [];
    for (const delivery of deliveries) {
      const parcel = this.get(delivery);
      if (delivery.message.kind !== 'Due' || !parcel) continue;
      const due: PackageDue = delivery.message;
      if (parcel.state === 'sealed') sealed.push({ due, obstacles: obstaclesTo(parcel) });
      else if (parcel.isSpared) due.mayRetry = this.gates.get(parcel.platform)?.mayRetry() ?? true;
    }
    if (sealed.length === 0) return;
    const all = [...new Set(sealed.flatMap(({ obstacles }) => obstacles))];
    const standing = await stillStanding(all, this.context.state, await this.sources.readWarehouses());
    for (const { due, obstacles } of sealed) due.obstacles = obstacles.filter((it) => standing.has(it));
  }

  override set(delivery: Delivery<PackageMessage | Due>, parcel: Package | null): void {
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
    for (const call of calls) this.unlogged.add(call);
    return () => {
      for (const call of calls) {
        this.unlogged.delete(call);
        void this.call(call);
      }
    };
  }

  end(): void {
    for (const detach of this.detachers) detach();
  }

  private async call({ kind, parcel }: Call): Promise<void> {
    const { _id: packageId, partition, calls: call } = parcel;
    const route = required(routeOf(this.routes, parcel), 'platform of a call');
    const { name } = route;
    const ask = () =>
      required(this.gates.get(name), 'gate').call(kind, packageId, (platform) =>
        kind === 'create' ? platform.create(orderFor(parcel)) : platform[kind](packageId),
      );
    // Each request of a merged package has the call in its own trace.
    const options = {
      kind: SpanKind.CLIENT,
      attributes: { 'outbound.package_id': packageId, 'outbound.platform': name },
    };
    const spans = parcel.parts.flatMap((it) =>
      it.traceparent ? startSpan(`platform ${kind}`, it.traceparent, options) : [],
    );
    const outcome = await (spans[0] ? withSpan(spans[0], ask) : ask());
    for (const span of spans) span.setAttribute('outbound.outcome', outcome.answer.outcome).end();
    this.context.tell({ partition, message: { kind: 'Answered', packageId, call, route, ...outcome } });
  }
}
