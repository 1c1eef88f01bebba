// The person who closes and opens warehouses and resolves flags, by the steps that the command line makes.
import type { Flag } from '../../processors/dispatch/package.js';
import { Changelog } from '../../src/engine/changelog.js';
import { operatorStep, type Edit } from '../../src/engine/operator-step.js';
import type { Stored } from '../../src/engine/ports.js';
import { newWarehouse, type Warehouse } from '../../src/warehouses.js';
import { TOKEN } from './cluster.js';
import { Host } from './host.js';
import { MemoryLog } from './ports/log.js';
import { MemoryStore } from './ports/store.js';
import type { Run } from './simulate.js';

const PATIENCE_MS = 8_000;

export class Operator {
  private last = Promise.resolve();
  private readonly seen = new Set<string>();

  constructor(private readonly run: Run) {}

  plan(): void {
    const { dice, scheduler, varied } = this.run.world;
    if (dice.chance(varied ? 0.6 : 0.15)) {
      const name = varied ? dice.pick(['main', 'main', 'annex']) : 'main';
      const [at, move] = [dice.between(500, 8_000), dice.chance(0.6)];
      const set = (closed: Warehouse['closed']) =>
        this.change<Warehouse>('warehouses', name, (it) => ({ ...(it ?? newWarehouse(name)), closed }));
      scheduler.after(at, () => set({ at: scheduler.now, move }));
      scheduler.after(at + dice.between(1_000, 7_000), () => set(null));
    }
    this.resolveFlags();
  }

  private resolveFlags(): void {
    const { world, database } = this.run;
    for (const { _id, reason, resolvedAt, detail } of database.all<Flag>('flags')) {
      if (reason !== 'foreign-sn' || resolvedAt !== null || !detail.includes('Resolving') || this.seen.has(_id))
        continue;
      this.seen.add(_id);
      const resolve: Edit<Flag> = (it) => (this.seen.delete(_id), it && { ...it, resolvedAt: world.now });
      this.change('flags', _id, resolve);
    }
    world.scheduler.after(2_500, () => this.resolveFlags());
  }

  /** It is tried until it is certain, as a person would. */
  private change<Document extends Stored>(collection: string, id: string, edit: Edit<Document>): void {
    const { world, upstream } = this.run;
    const wait = (milliseconds: number) =>
      new Promise<false>((resolve) => world.scheduler.after(milliseconds, () => resolve(false)));
    upstream.unsent++;
    this.last = this.last.then(async () => {
      while (this.run.cluster.isBarred || !(await this.tryStep(collection, id, edit, wait))) await wait(300);
      upstream.unsent--;
    });
  }

  private async tryStep(collection: string, id: string, edit: Edit<never>, wait: (ms: number) => Promise<false>) {
    const { world, database, broker, history, witness } = this.run;
    const { epoch } = broker;
    const host = new Host(world, 'operator', () => {});
    const store = new MemoryStore(world, host, database, (history ?? witness).onCommit, epoch);
    const topic = new MemoryLog(world, host, broker, () => false).changelog;
    const changelog = new Changelog({ topic, store, clock: host, token: TOKEN, confirm: store.confirm });
    const step = operatorStep({ store, changelog, epoch }, collection, id, edit).then(
      () => broker.epoch === epoch && !database.isLost,
      () => false,
    );
    return Promise.race([step, wait(PATIENCE_MS)]).finally(() => host.kill());
  }
}
