import type { Behaviour } from '../../../local/simulator/behaviour.js';
import { createMemoryPlatform, type MemoryPlatform } from '../../../local/simulator/memory-platform.js';
import type { ShelfCopy } from '../../../local/simulator/picker.js';
import type { CallbackRecord } from '../../../src/contract/types.js';
import type { NewOrder, Platform, PlatformAnswer } from '../../../src/platform/platform.js';
import { isbn } from '../../support/books.js';
import type { Host } from '../host.js';
import type { Ledger } from '../oracle/ledger.js';
import { StockKeeper } from '../stock-keeper.js';
import { CALL_FAULTS, CANCEL_FAULTS, ORDER_FAULTS } from '../tally.js';
import type { World } from '../world.js';

export const PLATFORM_TIMEOUT_MS = 1_000;

/** They are on the shelves before they are received. */
export const STRAYS = [1, 2].map((book) => ({
  sn: `stray${book}`,
  isbn: isbn(book),
  warehouse: 'main',
  condition: 'good',
}));

export interface PlatformWatcher {
  onCreate(order: NewOrder): void;
  onAnswer(call: 'create' | 'cancel' | 'query', packageId: string, answer: PlatformAnswer): void;
}

/** The platform model, with its faults chosen call by call so that each is counted. */
export class SimulatedPlatform {
  readonly model: MemoryPlatform;
  /** Only some platforms have a feed. */
  readonly keeper: StockKeeper | null;
  private readonly orders = new Map<string, Behaviour>();
  private wakesAt = Infinity;

  constructor(
    private readonly world: World,
    private readonly watcher: PlatformWatcher,
    ledger: Ledger,
    private readonly callBack: (callback: CallbackRecord) => void,
  ) {
    this.keeper = world.seed % 13 < 5 ? new StockKeeper(world) : null;
    this.model = createMemoryPlatform({
      now: () => world.now,
      random: world.dice.next,
      timeoutMs: PLATFORM_TIMEOUT_MS,
      ...(world.substitutes && { shelf: (isbns) => this.shelf(ledger, isbns) }),
      sleep: (milliseconds) => new Promise((resolve) => world.scheduler.after(milliseconds, resolve)),
    });
  }

  /** In a run with faults, a few copies stand among another book's. In some runs the warehouses share their shelves. */
  private shelf(ledger: Ledger, isbns: string[]): ShelfCopy[] {
    const isMisplaced = (sn: string) => !this.world.calm && this.world.seed % 4 === 0 && sn.endsWith('7');
    const unreceived = this.world.calm ? [] : STRAYS.filter(({ sn }) => !ledger.copies.has(sn));
    return [...ledger.copies.values(), ...unreceived]
      .filter(({ status }) => status !== 'written-off')
      .map((row) => ({ ...row, isbn: isMisplaced(row.sn) ? isbn(1) : row.isbn, returns: ledger.returnsOf(row.sn) }))
      .filter((copy) => isbns.includes(copy.isbn))
      .map((copy) => (this.world.seed % 4 === 1 ? { ...copy, warehouse: 'main' } : copy));
  }

  connect(host: Host): Platform {
    const { keeper } = this;
    const call = async (kind: 'create' | 'cancel' | 'query', packageId: string, order?: NewOrder) => {
      await host.pass('before a platform call');
      if (order) this.watcher.onCreate(order);
      this.model.setBehaviour(this.behaviourFor(kind, packageId));
      const answering = kind === 'create' ? this.model.create(order!) : this.model[kind](packageId);
      this.keepWorking();
      const answer = await answering;
      this.world.say(() => `${host.name} ${kind} ${packageId}: ${JSON.stringify(answer)}`);
      this.watcher.onAnswer(kind, packageId, answer);
      await host.pass('after a platform call');
      return answer;
    };
    return {
      create: (order) => call('create', order.packageId, order),
      cancel: (packageId) => call('cancel', packageId),
      query: (packageId) => call('query', packageId),
      ordersSince: (time) => this.model.ordersSince(time),
      ...(keeper && { movementsSince: (cursor) => keeper.movementsSince(cursor, host) }),
    };
  }

  private behaviourFor(kind: string, packageId: string): Behaviour {
    const { world, orders } = this;
    const strikes =
      (chance: number) => (fault: (typeof CALL_FAULTS | typeof CANCEL_FAULTS | typeof ORDER_FAULTS)[number]) =>
        world.strikes(`platform ${fault}`, chance, packageId);
    const certain = (faults: (string | undefined)[]) =>
      Object.fromEntries(faults.flatMap((fault) => (fault ? [[fault, fault === 'outage' || 1]] : [])));
    if (!orders.has(packageId)) {
      const pace = { shipAfterMs: world.dice.pick([50, 1_000, 4_000]), lateMs: world.dice.pick([300, 2_500]) };
      const substitute = world.substitutes ? world.dice.pick([0, 0.3, 1]) : 0;
      // On some days most orders go wrong, so that tries run out and refusals come in runs.
      const often = { 3: 'shipShort', 7: 'refuseCopy' }[world.seed % 11];
      const chanceOf = (fault: string) => (fault === 'shipLate' ? 0.3 : /^refuse[CW]/.test(fault) ? 0.05 : 0.1);
      const struck = ORDER_FAULTS.filter((fault) => strikes(chanceOf(fault))(fault));
      // Nothing asks about an order that is closed, so only a callback can tell of a late shipment.
      const faults = struck.filter((fault) => fault !== 'shipLate' || !struck.includes('callbackNever'));
      if (often && !world.calm && world.dice.chance(0.75)) faults.push(often);
      orders.set(packageId, { ...pace, substitute, ...certain(faults) });
    }
    const ofCancel = kind === 'cancel' ? CANCEL_FAULTS.find(strikes(0.25)) : undefined;
    return { ...orders.get(packageId), ...certain([ofCancel, CALL_FAULTS.find(strikes(0.05))]) };
  }

  private keepWorking(): void {
    const dueAt = this.model.nextDueAt() ?? Infinity;
    if (dueAt >= this.wakesAt) return;
    this.wakesAt = dueAt;
    this.world.scheduler.after(dueAt - this.world.now, () => {
      if (this.wakesAt === dueAt) this.wakesAt = Infinity;
      this.model.advance().forEach(this.callBack);
      this.keepWorking();
    });
  }
}
