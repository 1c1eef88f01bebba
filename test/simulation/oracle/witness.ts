// Judges each commit as it happens. It imports no rules: it knows what upstream sent and what the log says.
import type { BookRecord, Copy, Hold, PartitionRecord } from '../../../processors/matching/records.js';
import type { Policy } from '../../../processors/requests/rules/context.js';
import { isInbox, type ProcessorName, type TopicValues } from '../../../src/contract/topics.js';
import type {
  LogRow,
  OutboundEvent,
  PackagePart,
  Sealed,
  StockEvent,
  StockLevel,
} from '../../../src/contract/types.js';
import type { NewOrder, PlatformAnswer } from '../../../src/platform/platform.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { OutgoingRecord } from '../../../src/engine/ports.js';
import type { Warehouse } from '../../../src/warehouses.js';
import { codec } from '../cluster.js';
import type { Database } from '../ports/database.js';
import type { PlatformWatcher } from '../ports/platform.js';
import type { OnCommit } from '../ports/store.js';
import type { Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, isExchange, Ledger, poolOf } from './ledger.js';
import { MakingGood } from './making-good.js';
import { Matches } from './matches.js';
import { Stories } from './stories.js';

type Message = TopicValues[ProcessorName]['body'];

const partIdOf = (it: Pick<PackagePart, 'requestId' | 'attempt' | 'part' | 'round'>) =>
  `${attemptOf(it)}/${it.part}.${it.round}`;

export class Witness implements PlatformWatcher {
  refusals = 0;
  readonly ledger: Ledger;
  readonly stories: Stories;
  readonly matches: Matches;
  readonly makingGood: MakingGood;
  readonly committed: OutgoingRecord[] = [];
  readonly turnedAway = new Set<string>();
  readonly leftLate = new Set<string>();
  readonly stockEvents: StockEvent[] = [];

  /** Orders that may have reached the platform, until it says that they will never ship. */
  private readonly liveOrders = new Map<string, NewOrder>();
  /** Of the warehouses that are closed and the books that are blocked. */
  private readonly shutSince = new Map<string, number>();
  private readonly late = new Set<string>();
  private readonly sealed = new Map<string, { warehouse: string; sns: string[] }>();
  private readonly knownOrders = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    public database: Database,
    private readonly policy: Policy,
  ) {
    this.ledger = new Ledger(world);
    this.stories = new Stories(world, upstream, policy, this.ledger, (attempt) => this.liveOrderWith(null, attempt));
    this.matches = new Matches(world, upstream, policy, this.ledger);
    this.makingGood = new MakingGood(world, upstream, this.stories);
  }

  readonly onCommit: OnCommit = ({ checkpoints, writes, outbox }, chained) => {
    const touched = new Set<string>();
    const records = outbox.flatMap(recordsOf);
    this.committed.push(...records);
    let sent = records.map(({ topic, value }) => {
      const decoded = codec.decode(topic, value);
      return { to: topic, value: isInbox(topic) ? (decoded as TopicValues[ProcessorName]).body : decoded };
    });
    if (chained) {
      const isMixed = sent.some(({ value }) => (value as Message).kind === 'Match');
      this.world.count(isMixed ? 'chained step with matches through the log' : 'chained step');
      sent = [...chained, ...sent.filter(({ to }) => to === 'levels')];
    }
    for (const { to, value } of sent) {
      this.world.say(() => `${chained ? 'chain' : checkpoints[0]!.processor} > ${to} ${JSON.stringify(value)}`);
      if (to === 'log') touched.add(this.onRow(value as LogRow));
      else if (to === 'events') this.onEvent(value as OutboundEvent);
      else if (to === 'stockEvents') this.onStockEvent(value as StockEvent);
      else if (to === 'levels') this.onLevel(value as StockLevel);
      else if (to !== 'deadLetters' && to !== 'outcomes') this.onMessage(value as Message);
    }
    for (const write of writes) {
      if (write.collection === 'pages') this.world.count(write.kind === 'delete' ? 'page deleted' : 'page written');
      if (!('document' in write)) continue;
      if (write.collection === 'warehouses') this.onWarehouse(write.document as Warehouse);
      if (write.collection === 'departures') this.world.count('unknown SN left');
      if (write.collection === 'copies') touched.add(write.document._id);
      if (write.collection === 'holds') for (const { sn } of (write.document as Hold).copies) touched.add(sn);
      if (write.collection === 'books' && (write.document as BookRecord).pools.some(({ pages }) => pages.length > 1))
        this.world.count('pool of several pages');
      if (write.collection === 'partitions' && (write.document as PartitionRecord).unsaved.length > 0)
        this.world.count('book left unsaved');
    }
    for (const sn of touched) this.compareWithStore(sn, this.ledger.copies.get(sn));
  };

  private onWarehouse({ name, closed }: Warehouse): void {
    const { closedUntil } = this.makingGood;
    if (closed || closedUntil.has(name)) closedUntil.set(name, closed ? Infinity : this.world.now);
    if (closed) this.shutSince.set(name, this.world.now);
    else this.shutSince.delete(name);
  }

  private onStockEvent(event: StockEvent): void {
    const { operation, isbn, outcome, eventId, reason } = event;
    const isNew = outcome === 'applied' && !this.stockEvents.some((other) => other.eventId === eventId);
    this.stockEvents.push(event);
    if (reason === 'left-already') this.world.count('unknown SN received after it left');
    if (isNew && operation === 'block') this.ledger.blocked.add(isbn);
    if (isNew && operation === 'block') this.shutSince.set(isbn, this.world.now);
    if (isNew && operation === 'unblock') for (const it of [this.ledger.blocked, this.shutSince]) it.delete(isbn);
  }

  compareWithStore(sn: string, row: LogRow | undefined): void {
    const { database } = this;
    const copy = database.collection<Copy>('copies').get(sn);
    const hold = database.collection<Hold>('holds').get(database.holdOf.get(sn)!);
    const entries = hold?.copies.filter((held) => held.sn === sn) ?? [];
    this.world.check(1, entries.length <= 1, () => `${sn} is in ${hold!._id} twice`);
    const status = hold ? `${entries[0]!.status} ${attemptOf(hold)}` : copy?.writtenOff ? 'written-off' : 'available';
    const stored = copy && `${poolOf(copy)} ${status}`;
    const hasHolder = row && row.status !== 'available' && row.status !== 'written-off';
    const logged = row && `${poolOf(row)} ${row.status}${hasHolder ? ` ${attemptOf(row)}` : ''}`;
    this.world.check(3, stored === logged, () => `${sn} is stored as ${stored} and logged as ${logged}`);
  }

  onCreate(order: NewOrder): void {
    if (this.knownOrders.has(order.packageId)) return;
    this.knownOrders.add(order.packageId);
    // Without faults, a call follows the step that decided it within a few hops.
    const isShut = (name: string) => (this.shutSince.get(name) ?? Infinity) < this.world.now - 1_000;
    const shut = [order.warehouse, ...order.items.map(({ isbn }) => isbn)].find(isShut);
    this.world.check(
      'obstacles',
      !shut || !this.world.calm,
      () => `${order.packageId} was ordered in spite of ${shut}`,
    );
    // An order that was on its way may name a copy that has just left in another.
    const items = order.items.filter((item) => !this.ledger.exchangedBy(item).has(item.sn));
    for (const item of items) {
      const { paused } = this.stories.termsOf(item.requestId);
      this.world.check('changes', !paused, () => `${order.packageId} orders for ${attemptOf(item)}, which is paused`);
      const row = this.ledger.copies.get(item.sn);
      const isHeld = row?.status === 'held' && attemptOf(row) === attemptOf(item);
      this.world.check(1, isHeld, () => `${order.packageId} orders ${item.sn}, which ${attemptOf(item)} does not hold`);
      const other = this.liveOrderWith(item.sn, item);
      this.world.check(1, !other, () => `${item.sn} is in both ${order.packageId} and ${other}`);
    }
    this.liveOrders.set(order.packageId, { ...order, items });
  }

  onAnswer(call: string, packageId: string, answer: PlatformAnswer): void {
    const cancelled = answer.outcome === 'order' && answer.order.status === 'cancelled';
    if (cancelled || (call === 'create' && answer.outcome === 'refused')) this.liveOrders.delete(packageId);
  }

  private liveOrderWith(sn: string | null, holder: Parameters<typeof attemptOf>[0]): string | undefined {
    const isIn = ({ items }: NewOrder) =>
      items.some((item) => (sn ?? item.sn) === item.sn && attemptOf(item) === attemptOf(holder));
    return [...this.liveOrders.values()].find(isIn)?.packageId;
  }

  private onEvent(event: OutboundEvent): void {
    if (event.version === 0) return this.onTurnedAway(event);
    this.stories.onEvent(event);
    this.matches.shortages.onEvent(event);
    this.makingGood.onEvent(event);
  }

  private onTurnedAway(event: OutboundEvent): void {
    const { requestId, source, state, attempt, reason, commandId } = event;
    const isBlank = state === 'unknown' && attempt === 0 && source !== this.upstream.reserves.get(requestId)!.source;
    this.world.check(5, isBlank, () => `${event.eventId} tells of the request, or turns its owner away`);
    this.world.count(`command-refused: ${reason}`);
    this.turnedAway.add(commandId!);
  }

  private onRow(row: LogRow): string {
    if (row.movement === 'reserved') this.matches.onReserved(row);
    if (row.movement === 'released') {
      this.matches.shortages.onReleased(row, this.ledger.copies.get(row.sn)!);
      const order = this.liveOrderWith(row.sn, row);
      const isExchanged = isExchange(row);
      this.world.check(7, !order || isExchanged, () => `${row.sn} was released while ${order} may ship it`);
    }
    const live = row.status !== 'held' && this.liveOrders.get(this.liveOrderWith(row.sn, row)!);
    if (live) live.items = live.items.filter(({ sn }) => sn !== row.sn);
    const stayed = row.movement === 'shipped' && this.ledger.copies.get(row.exchangedWith!);
    if (stayed && stayed.warehouse !== row.warehouse) this.world.count('substitute from another warehouse');
    this.world.count(`copy ${row.movement}`);
    if (row.movement === 'shipped' && this.late.delete(row.sn)) this.world.count('late shipment took its place back');
    this.makingGood.onRow(row);
    this.ledger.enter(row);
    return row.sn;
  }

  private onMessage(body: Message): void {
    if (body.kind === 'Match') this.matches.onMatch(body);
    if (body.kind === 'Matched') this.makingGood.onMatched(this.matches.onMatched(body), body);
    if (body.kind === 'OrderShipped' && body.final) this.makingGood.onShipped(body);
    if (body.kind === 'ShippedLate') this.late.add(body.sn);
    if (body.kind === 'ShippedLate') this.leftLate.add(body.packageId);
    if (body.kind === 'OrderCancelled') {
      const { warehouse, sns } = this.sealed.get(partIdOf(body))!;
      for (const sn of this.makingGood.onOrderCancelled(body, warehouse) ? sns : [])
        this.ledger.ruledOut.add(`${attemptOf(body)} ${sn}`);
      if (body.cause === 'platformRefused' && body.detail !== 'undeliverable')
        this.ledger.cameShort.add(attemptOf(body));
    }
    if (body.kind === 'OrderCancelled' && body.cause === 'platformRefused') this.refusals++;
    if (body.kind === 'Sealed') this.onSealed(body);
    if (body.kind === 'Allocated') this.world.count('backorder served');
    if (body.kind === 'Doubted') this.world.count('order queried for a movement');
    if (body.kind === 'Hasten') this.world.count('package hastened');
    if (body.kind === 'Departed' && body.partitions === null) this.world.count('copy of another book left');
  }

  private onSealed({ packageId, warehouse, businessType, address, parts }: Sealed): void {
    const { world } = this;
    const size = parts.flatMap((part) => part.copies.flatMap((copies) => copies.sns)).length;
    const { packageSize } = this.policy.businessTypes.get(businessType)!;
    world.check('packing', size <= packageSize, () => `${packageId} has ${size} copies`);
    for (const part of parts) {
      const reserve = this.upstream.reserves.get(part.requestId)!;
      this.sealed.set(partIdOf(part), { warehouse, sns: part.copies.flatMap(({ sns }) => sns) });
      const isHere = (sn: string) =>
        this.ledger.copies.get(sn)!.warehouse === warehouse || this.ledger.exchangedBy(part).has(sn);
      const fits =
        reserve.businessType === businessType &&
        this.stories.termsOf(part.requestId).warehouses.includes(warehouse) &&
        part.copies.every(({ sns }) => sns.every(isHere)) &&
        this.stories.termsOf(part.requestId).recipients.includes(address.recipient.toLowerCase());
      world.check('packing', fits, () => `${attemptOf(part)} does not belong in ${packageId}`);
      if (part.part > 0) world.count('split request');
      if (part.round > 1) world.count('repacked');
    }
    if (new Set(parts.map((part) => part.requestId)).size > 1) world.count('merged package');
  }

  private onLevel(level: StockLevel): void {
    this.matches.onLevel(level, this.database.collection<BookRecord>('books').get(level.isbn));
  }
}
