// What upstream does in one run: few copies, many rivals, and commands that pay no heed to the answers.
import type { Policy } from '../../processors/requests/rules/context.js';
import { range } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { isbn } from '../support/books.js';
import type { Ledger } from './oracle/ledger.js';
import type { Stories } from './oracle/stories.js';
import { STRAYS } from './ports/platform.js';
import type { SentLine, SentOperation, SentOrder, SentReserve, Upstream } from './upstream.js';
import type { World } from './world.js';

/** Everything is first sent within this time. */
export const WORKLOAD_MS = 16_000;

const SCARCE = [1, 2, 3].map(isbn);
const DEEP = isbn(4);
const DUEL_BOOKS = range(40).map((index) => isbn(100 + index));
const SUPPLIERS = ['north', 'south'];
const SOURCE = 'shop';
const WAREHOUSES = ['main', 'annex', 'depot'];
const GRADES = ['new', 'good', 'worn'];

const isWanted = (book: string) => book === DEEP || SCARCE.includes(book);

export function policyFor({ dice }: World): Policy {
  const times = { holdMs: dice.pick([1_000, 3_000]), backorderMs: dice.pick([2_000, 6_000]), longestHoldMs: 30_000 };
  const packing = { packingWindowMs: dice.pick([0, 300, 800, 2_000]), packageSize: dice.pick([2, 4, 8, 20]) };
  const businessTypes: Policy['businessTypes'] = new Map([
    ['purchase', { condition: 'good', ...times, ...packing }],
    ['wholesale', { condition: 'good', ...times, ...packing, packageSize: 400 }],
    ['defective-return', { condition: 'defective', ...times, ...packing }],
  ]);
  return {
    platforms: [{ name: 'default', address: 'here', warehouses: [] }],
    businessTypes,
    defaultWarehouse: 'main',
    grades: GRADES,
  };
}

export class Workload {
  private ids = 0;
  /** The copies of the deep pool: a few, enough for a page behind the head, or enough to split pages. */
  private readonly depth: number;

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly ledger: Ledger,
    private readonly stories: Stories,
  ) {
    // Two seeds always have a vast pool, one of them calm, so that a short series is sure to split pages.
    const isVast = world.dice.chance(0.01) || world.seed === 100 || world.seed === 101;
    this.depth = isVast ? 1_150 : world.dice.pick([10, 10, 10, 75]);
  }

  plan(): void {
    const { dice } = this.world;
    for (const book of SCARCE) {
      range(dice.between(2, this.world.varied ? 12 : 9)).forEach(() => this.receive(book));
      range(dice.between(0, 3)).forEach(() => this.receive(book, { condition: 'defective' }));
      if (dice.chance(0.5)) this.receive(book, { warehouse: 'annex' });
    }
    range(this.depth).forEach(() => this.receive(DEEP, {}, 0.02));
    // Requests come in bursts, so that they meet in one step and in one package.
    const bursts = range(dice.between(2, 4)).map(() => dice.between(300, 7_000));
    range(dice.between(8, 12)).forEach(() => this.planRequest(dice.pick(bursts) + dice.pick([0, 0, 30, 400])));
    range(5).forEach(() => this.at(dice.between(500, 10_000), () => this.receive(dice.pick([...SCARCE, DEEP]))));
    range(8).forEach(() => this.at(dice.between(500, WORKLOAD_MS), () => this.changeStock()));
    this.at(dice.between(0, 10_000), () => this.sendBadRecord());
    range(2).forEach((index) => this.planDuel(index));
    for (const { sn, isbn } of STRAYS) this.at(dice.between(4_000, WORKLOAD_MS), () => this.receive(isbn, { sn }));
    if (dice.chance(0.3)) this.planBlock();
    this.resumeForgotten();
  }

  private planBlock(): void {
    const { dice } = this.world;
    const [book, at] = [dice.pick([...SCARCE, DEEP]), dice.between(500, 8_000)];
    const send = (operation: 'block' | 'unblock') =>
      this.upstream.operate({ operation, operationId: this.id('op'), sn: '', isbn: book });
    this.at(at, () => send('block'));
    // A block that went to the wrong partition could otherwise come last.
    const unblock = () => (this.ledger.blocked.has(book) ? send('unblock') : this.world.scheduler.after(500, unblock));
    this.at(at + dice.between(500, 6_000), unblock);
  }

  private someWarehouses(least: number): string[] {
    const { dice } = this.world;
    const names = dice.shuffled(WAREHOUSES).slice(0, dice.between(least, 3));
    return names.map((name) => (dice.chance(0.15) ? name.toUpperCase() : name));
  }

  private at(milliseconds: number, call: () => void): void {
    this.world.scheduler.after(Math.min(milliseconds, WORKLOAD_MS), call);
  }

  private id(prefix: string): string {
    return `${prefix}${++this.ids}`;
  }

  private receive(book: string, fields: Partial<SentOperation> = {}, repeatChance?: number): void {
    const { dice } = this.world;
    const operationId = dice.chance(0.5) ? this.id('op') : null;
    const origin = { supplier: dice.pick(SUPPLIERS), receivedAt: Date.UTC(2029, 0, dice.between(1, 300)) };
    const copy = { sn: this.id('sn'), isbn: book, ...origin, ...(isWanted(book) && this.placeFor(fields)), ...fields };
    this.upstream.operate({ operation: 'receive', operationId, ...copy }, repeatChance);
  }

  private placeFor({ condition }: Partial<SentOperation>): Partial<SentOperation> {
    const { dice, varied } = this.world;
    if (!varied) return {};
    const grade = condition === 'defective' ? undefined : dice.pick([undefined, ...GRADES]);
    return { warehouse: dice.pick(['main', 'MAIN', ...WAREHOUSES]), grade };
  }

  private changeStock(): void {
    const { dice } = this.world;
    const all = [...this.ledger.copies.values()].filter((row) => isWanted(row.isbn) && !row.sn.startsWith('kept'));
    if (all.length === 0) return;
    const status = dice.pick(['available', 'available', 'held', 'shipped', 'quarantined', 'written-off']);
    const fitting = all.filter((row) => row.status === status);
    const row = dice.pick(fitting.length > 0 ? fitting : all);
    const copy = { operationId: this.id('op'), sn: row.sn, isbn: row.isbn };
    const place = dice.pick([{}, {}, { condition: 'defective' }, { warehouse: 'annex' }, { grade: 'worn' }]);
    const requestId = (dice.chance(0.8) && row.requestId) || 'another';
    if (dice.chance(0.1)) {
      const other = dice.pick(SCARCE.filter((book) => book !== row.isbn));
      return this.upstream.operate({ ...this.upstream.receipts.get(row.sn)!, ...copy, isbn: other });
    }
    if (row.status === 'shipped') {
      return this.upstream.operate({ operation: 'restock', ...copy, ...place, ...(dice.chance(0.6) && { requestId }) });
    }
    if (this.world.varied && dice.chance(row.status === 'available' ? 0.6 : 0.2)) {
      const moved = { operation: 'move', warehouse: dice.pick(WAREHOUSES) } as const;
      const regraded = { operation: 'regrade', grade: dice.pick(GRADES) } as const;
      return this.upstream.operate({ ...copy, ...dice.pick([moved, regraded]) });
    }
    if (row.status !== 'available' && dice.chance(0.7)) {
      return this.upstream.operate({ operation: 'restore', ...copy, ...place });
    }
    const operations = dice.shuffled(['mark-defective', 'write-off'] as const);
    for (const operation of operations.slice(0, dice.chance(0.1) ? 2 : 1))
      this.upstream.operate({ operation, ...copy });
  }

  private reserve(requestId: string, fields: Partial<SentReserve>): SentReserve {
    const { dice } = this.world;
    return {
      command: 'reserve',
      requestId,
      commandId: dice.chance(0.7) ? this.id('c') : null,
      source: SOURCE,
      businessType: 'purchase',
      address: { recipient: dice.pick(['Ann', 'Ann', 'ANN', 'Bo']), line1: '1 Example Street' },
      lines: [],
      fill: 'all',
      autoConfirm: dice.chance(0.6),
      ...(!fields.warehouses && { warehouse: 'main' }),
      supplier: null,
      metadata: {},
      ...fields,
    };
  }

  private chooseTerms(start: number): Partial<SentReserve> {
    const { dice } = this.world;
    const fill = dice.pick(['all', 'all', 'partial', 'backorder'] as const);
    if (dice.chance(0.15)) {
      const quantity = dice.between(1, Math.ceil(this.depth * 0.7));
      return { fill, businessType: 'wholesale', lines: [{ isbn: DEEP, quantity }] };
    }
    // A cart that is never paid, whose hold ends before its backorder would.
    const cart = { holdUntil: this.world.now + start + dice.between(300, 1_500), autoConfirm: false };
    const hold = fill === 'backorder' && dice.chance(0.3) ? cart : dice.chance(0.1) && { holdUntil: this.later() };
    const extras = { ...(dice.chance(0.1) && { express: true }), ...hold };
    const split = dice.chance(fill === 'backorder' ? 0.5 : 0.7);
    const places =
      this.world.varied && dice.chance(0.6)
        ? { warehouses: this.someWarehouses(2), split }
        : { warehouse: dice.chance(0.07) ? dice.pick(['annex', 'Annex', 'nowhere']) : 'main' };
    if (fill === 'backorder' && split && dice.chance(0.6)) Object.assign(extras, { shipAvailable: true });
    if (!dice.chance(0.15)) return { fill, lines: this.chooseLines(false), ...places, ...extras };
    const supplier = dice.pick([null, ...SUPPLIERS]);
    return { fill, lines: this.chooseLines(true), ...places, businessType: 'defective-return', supplier };
  }

  private chooseLines(isReturn: boolean): SentLine[] {
    const { dice, varied } = this.world;
    const books = dice
      .shuffled(isReturn ? SCARCE : [...SCARCE, DEEP, DEEP])
      .slice(0, dice.between(1, isReturn ? 2 : 3));
    return [...new Set(books)].flatMap((book) => {
      const line = { isbn: book, quantity: dice.pick([1, 1, 2, 3]) };
      const known = dice.chance(0.12) ? [...this.upstream.receipts.values()].filter((copy) => copy.isbn === book) : [];
      if (known.length > 0) return { ...line, sns: [dice.pick(known).sn] };
      if (!varied || isReturn || dice.chance(0.5)) return line;
      const grades = dice.shuffled(GRADES).slice(0, dice.between(1, 2));
      const other = dice.pick([{}, { grades: [dice.pick(GRADES.filter((grade) => grade !== grades[0]))] }]);
      return [{ ...line, grades }, ...(dice.chance(0.3) ? [{ isbn: book, quantity: 1, ...other }] : [])];
    });
  }

  /** A time within the workload or soon after it, and now and then one that is too far. */
  private later(): number {
    const { dice, now } = this.world;
    return now + (dice.chance(0.1) ? 90_000 : dice.between(0, dice.pick([8_000, WORKLOAD_MS])));
  }

  private chooseChange({ lines, businessType }: SentReserve): Partial<SentOrder> {
    const { dice } = this.world;
    if (dice.chance(0.4)) return { command: dice.pick(['pause', 'pause', 'resume']) };
    const newLines = () => {
      const kept = lines
        .filter(() => dice.chance(0.7))
        .map((line) => ({ ...line, quantity: Math.max(1, line.quantity + dice.pick([0, 0, 1, -1])) }));
      const added = kept.length === 0 || dice.chance(0.5) ? this.chooseLines(businessType === 'defective-return') : [];
      return [...kept, ...added.filter(({ isbn }) => !kept.some((line) => line.isbn === isbn))];
    };
    const fields = [
      () => ({ address: { recipient: dice.pick(['Ann', 'Di', 'Ed']), line1: '1 Example Street' } }),
      () => ({ lines: newLines() }),
      () => ({ lines: newLines() }),
      () => dice.pick([{ shipping: { carrier: 'post' } }, { holdUntil: this.later() }, { express: true }]),
      ...(this.world.varied ? [() => ({ warehouses: this.someWarehouses(1) })] : []),
    ];
    return Object.assign({ command: 'amend' }, ...range(dice.between(1, 2)).map(() => dice.pick(fields)()));
  }

  private change(requestId: string, fields: Partial<SentOrder>): void {
    const { dice } = this.world;
    const version = this.stories.events.get(requestId)?.length ?? 0;
    const guard = version > 1 && dice.chance(0.15) ? { ifVersion: version - dice.pick([0, 0, 1]) } : {};
    const ref = { requestId, commandId: this.id('c'), source: SOURCE, attempt: null };
    const command: SentOrder = { command: 'resume', ...ref, ...guard, ...fields };
    if (dice.chance(0.2)) this.upstream.call(command, [dice.pick([50, 1_000, 4_000])]);
    else this.upstream.command(command);
  }

  /** A paused request would never end. */
  private resumeForgotten(): void {
    const { scheduler, now } = this.world;
    for (const [requestId, events] of this.stories.events) {
      const { paused, at } = events.findLast(({ source }) => source === SOURCE) ?? {};
      if (paused && now - at! > 3_000) this.change(requestId, { command: 'resume' });
    }
    scheduler.after(2_000, () => this.resumeForgotten());
  }

  private planRequest(start: number): void {
    const { dice } = this.world;
    const requestId = this.id('r');
    const reserve = this.reserve(requestId, this.chooseTerms(start));
    if (dice.chance(0.03)) this.at(start + 150, () => this.change(requestId, { command: 'amend', express: true }));
    const order = (
      at: number,
      command: SentOrder['command'],
      attempt: number | null,
      fields: Partial<SentOrder> = {},
    ) => {
      const commandId = dice.chance(0.8) ? this.id('c') : null;
      this.at(at, () => this.upstream.command({ command, requestId, commandId, source: SOURCE, attempt, ...fields }));
    };
    // A negative gap lets a command overtake the one it follows.
    const gap = () => dice.pick([-200, 0, 15, 80, 400, 1_000, 2_500]) + dice.between(0, 60);

    this.at(start, () => this.upstream.command(reserve));
    if (dice.chance(0.08)) {
      const other = { ...reserve, commandId: this.id('c'), metadata: { other: 'content' } };
      this.at(start + gap(), () => this.upstream.command(other));
    }
    if (dice.chance(0.08)) order(start + gap(), 'cancel', 1, { source: 'stranger', commandId: this.id('c') });
    if (dice.chance(0.03)) order(start + gap(), 'confirm', 9);
    const isFickle = dice.chance(0.4);
    if (dice.chance(0.08)) {
      const reach = dice.pick([{ everyAttempt: true, attempt: null }, { everyAttempt: true }, { dropWaiting: true }]);
      order(start + gap() + gap(), 'cancel', 1, { ...reach, commandId: this.id('c') });
    }
    if (dice.chance(0.1)) {
      const cancel = { command: 'cancel', requestId, commandId: this.id('c'), source: SOURCE, attempt: null } as const;
      this.at(start + gap(), () => this.upstream.call({ ...cancel, everyAttempt: true }, [500, 5_000]));
    }
    if (dice.chance(0.03)) order(start + gap(), 'cancel', 9);
    for (let attempt = 1, at = start; attempt <= 3; attempt++) {
      for (let when = at, changes = isFickle ? dice.between(1, 4) : 0; changes > 0; changes--) {
        const fields = { ...this.chooseChange(reserve), attempt: dice.pick([null, attempt]) };
        this.at((when += gap()), () => this.change(requestId, fields));
      }
      if (!reserve.autoConfirm && dice.chance(0.7)) order((at += gap()), 'confirm', attempt);
      const cancels = dice.chance(isFickle ? 0.25 : 0.5);
      if (cancels) order((at += gap()), 'cancel', attempt);
      if (dice.chance(0.2)) order(at + dice.pick([50, 400, 3_000, 9_000]), 'erase', dice.pick([null, attempt]));
      if (!dice.chance(cancels ? 0.75 : 0.35)) break;
      const moved = dice.chance(0.3) ? { address: { recipient: 'Cy', line1: '2 Example Street' } } : {};
      const elsewhere = this.world.varied && dice.chance(0.2) ? { warehouses: this.someWarehouses(1) } : {};
      order((at += cancels ? gap() : dice.pick([gap(), 7_000])), 'reoutbound', attempt, { ...moved, ...elsewhere });
      // A late retry under a new id, which only its attempt number gives away.
      if (dice.chance(0.5)) order(at + dice.between(100, 3_000), dice.pick(['cancel', 'cancel', 'confirm']), attempt);
    }
  }

  private planDuel(index: number): void {
    const { dice } = this.world;
    // Each rival can only take one of two books if they are in different partitions.
    const inPartition = (partition: number) =>
      DUEL_BOOKS.filter((book) => partitionOf(book, this.world.partitions) === partition)[index]!;
    const books = [0, 1].map(inPartition);
    for (const book of books) this.receive(book);
    const lines = books.map((book) => ({ isbn: book, quantity: 1 }));
    const duel = (): void => {
      if (this.ledger.free().filter((copy) => books.includes(copy.isbn)).length < books.length) return;
      const rivals: [string, string] = [this.id('duel'), this.id('duel')];
      this.upstream.duels.push(rivals);
      for (const id of rivals) this.upstream.command(this.reserve(id, { lines, autoConfirm: false }));
    };
    this.at(dice.between(2_000, 9_000), duel);
  }

  private sendBadRecord(): void {
    const { dice } = this.world;
    const requestId = this.id('bad');
    if (dice.chance(0.5)) this.upstream.sendBad('commands', requestId, JSON.stringify({ requestId, lines: [] }));
    else this.upstream.sendBad(dice.pick(['commands', 'stock', 'callbacks'] as const), requestId, '{"cut short');
  }
}
