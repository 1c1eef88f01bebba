// Staff who enter copies in the platform alone, and its feed, which repeats, delays and reorders what they did.
import type { StockMovement } from '../../src/platform/platform.js';
import { isbn } from '../support/books.js';
import type { Host } from './host.js';
import type { Run } from './simulate.js';
import { injected, type World } from './world.js';
import { WORKLOAD_MS } from './workload.js';

interface Kept {
  sn: string;
  isbn: string;
  warehouse: string;
  condition: 'good' | 'defective';
  grade: string | null;
  isThere: boolean;
  /** The packages that it has come back from. */
  returns: string[];
}

export class StockKeeper {
  readonly feed: StockMovement[] = [];
  private readonly copies: Kept[] = [];
  private sequence = 0;

  constructor(private readonly world: World) {}

  /** Its first cursor is that of the start, so that a worker which comes late misses nothing. */
  async movementsSince(cursor: string | null, host: Host) {
    const { dice } = this.world;
    await host.pass('before a platform call');
    if (this.world.strikes('feed fails', 0.05)) throw injected('the feed fails');
    const movements = cursor === null ? [] : this.feed.slice(Number(cursor), Number(cursor) + dice.between(1, 4));
    const end = Number(cursor) + movements.length;
    await host.pass('after a platform call');
    return { movements, cursor: String(end), hasMore: cursor !== null && end < this.feed.length };
  }

  plan(run: Run): void {
    const { dice, scheduler } = this.world;
    for (let count = dice.between(2, 6); count > 0; count--)
      scheduler.after(dice.between(0, 3_000), () => this.receive(run));
    for (let count = dice.between(5, 25); count > 0; count--)
      scheduler.after(dice.between(500, WORKLOAD_MS), () => this.handle(run));
  }

  private receive(run: Run): void {
    const { dice, varied, now } = this.world;
    const origin = { sn: `kept${this.copies.length + 1}`, isbn: isbn(dice.between(1, 3)), supplier: 'north' };
    const place = { warehouse: 'main', condition: 'good', grade: varied ? 'new' : null } as const;
    const copy = {
      ...origin,
      ...place,
      receivedAt: now - dice.between(0, 700) * 86_400_000,
      isThere: true,
      returns: [],
    };
    this.copies.push(copy);
    run.upstream.receipts.set(copy.sn, { ...copy, operation: 'receive', operationId: null });
    this.tell(run, copy, 'received');
  }

  private shipmentOf({ platform }: Run, { sn, returns }: Kept): string | undefined {
    const hasIt = ({ shipments }) => shipments.some(({ sns }) => sns.includes(sn));
    return platform.model.orders().find((it) => hasIt(it) && !returns.includes(it.packageId))?.packageId;
  }

  returnsOf(sn: string): number {
    return this.copies.find((copy) => copy.sn === sn)?.returns.length ?? 0;
  }

  private handle(run: Run): void {
    const { dice, varied } = this.world;
    if (this.copies.length === 0) return;
    const copy = dice.pick(this.copies);
    const packageId = this.shipmentOf(run, copy);
    if (packageId) {
      this.tell(run, copy, dice.pick(['shipped', 'written-off']), packageId);
      Object.assign(copy, { isThere: true, returns: [...copy.returns, packageId] });
      return this.tell(run, copy, 'returned', packageId);
    }
    const changes = {
      'written-off': { isThere: false },
      shipped: { isThere: false },
      damaged: { condition: 'defective', grade: null },
      regraded: { condition: 'good', grade: varied ? dice.pick(['good', 'worn']) : null },
      moved: { warehouse: dice.pick(['main', 'annex']) },
      received: { isThere: true },
    };
    const type = copy.isThere ? dice.pick(Object.keys(changes)) : 'received';
    this.tell(run, Object.assign(copy, changes[type]), type, type === 'shipped' ? 'not-ours' : undefined);
  }

  private tell({ upstream }: Run, { isThere, returns, ...copy }: Kept, type: string, packageId?: string): void {
    const { world } = this;
    const movement = { ...copy, type, packageId, sequence: ++this.sequence } as StockMovement;
    world.say(() => `staff: ${JSON.stringify(movement)}`);
    const delays = [world.strikes('movement delayed', 0.4) ? world.dice.between(100, 6_000) : 0];
    if (world.strikes('movement repeated', 0.3)) delays.push(world.dice.between(0, 12_000));
    for (const delay of delays) {
      upstream.unsent++;
      world.scheduler.after(delay, () => {
        upstream.unsent--;
        if (this.feed.some((it) => it.sn === copy.sn && it.sequence > movement.sequence))
          world.count('movement out of order');
        this.feed.push(movement);
        if (world.dice.chance(0.7)) upstream.hint();
      });
    }
  }

  /** Both systems agree, but for copies that pickers could not find, or sent where they should not have. */
  judge(run: Run): void {
    const { world } = this;
    const flagged = run.database.all<{ _id: string; sns: string[]; packageId: string }>('flags');
    for (const copy of this.copies) {
      const { sn, warehouse, condition, grade } = copy;
      const row = run.witness.ledger.copies.get(sn);
      const isThere = copy.isThere && !this.shipmentOf(run, copy);
      const it = () => `${sn} is ${JSON.stringify({ ...copy, isThere })} there, and ${JSON.stringify(row)} here`;
      world.check('feed', isThere || row?.status !== 'available', it);
      const isOdd = run.witness.ledger.quarantined.has(sn) || flagged.some((it) => it.packageId && it.sns.includes(sn));
      if (!isThere || isOdd) continue;
      const agrees = row?.warehouse === warehouse && row.condition === condition && row.grade === grade;
      world.check('feed', row?.status === 'available' && agrees, it);
      if (copy.returns.length > 0) world.count('returned by the feed');
    }
  }
}
