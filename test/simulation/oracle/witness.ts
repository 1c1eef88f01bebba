// Judges each commit as it happens. It imports no rules: it knows what upstream sent and what the log says.
import type { Copy, Hold, Pool } from '../../../processors/matching/records.js';
import type { Policy } from '../../../processors/requests/rules/context.js';
import type { TopicValues } from '../../../src/contract/topics.js';
import type { LogRow, Matched, OutboundEvent, Sealed, StockEvent, StockLevel } from '../../../src/contract/types.js';
import type { NewOrder, PlatformAnswer } from '../../../src/platform/platform.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { OutgoingRecord, Transaction } from '../../../src/engine/ports.js';
import { codec } from '../cluster.js';
import type { Database } from '../ports/database.js';
import type { PlatformWatcher } from '../ports/platform.js';
import type { SentReserve, Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, Ledger, poolOf } from './ledger.js';
import { Stories } from './stories.js';

export class Witness implements PlatformWatcher {
  readonly ledger: Ledger;
  readonly stories: Stories;
  readonly committed: OutgoingRecord[] = [];
  readonly stockEvents: StockEvent[] = [];
  readonly contended = new Set<string>();
  /** Orders that may have reached the platform, until it says that they will never ship. */
  private readonly liveOrders = new Map<string, NewOrder>();
  private readonly knownOrders = new Set<string>();
  private readonly lastReserved = new Map<string, LogRow>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly database: Database,
    private readonly policy: Policy,
  ) {
    this.ledger = new Ledger(world);
    this.stories = new Stories(world, upstream, policy, this.ledger);
  }

  readonly onCommit = ({ checkpoints, writes, outbox }: Transaction): void => {
    const touched = new Set<string>();
    for (const record of outbox.flatMap(recordsOf)) {
      const value = codec.decode(record.topic, record.value);
      this.world.say(
        () => `${checkpoints[0]!.processor} > ${record.topic}/${record.partition} ${JSON.stringify(value)}`,
      );
      this.committed.push(record);
      if (record.topic === 'log') touched.add(this.onRow(value as LogRow));
      else if (record.topic === 'events') this.stories.onEvent(value as OutboundEvent);
      else if (record.topic === 'stockEvents') this.stockEvents.push(value as StockEvent);
      else if (record.topic === 'levels') this.onLevel(value as StockLevel);
      else if (record.topic !== 'deadLetters') this.onLetter(value as TopicValues['requests' | 'dispatch']);
    }
    for (const write of writes) {
      if (write.collection === 'pages') this.world.count(write.kind === 'delete' ? 'page deleted' : 'page written');
      if (write.kind === 'delete') continue;
      if (write.collection === 'copies') touched.add(write.document._id);
      if (write.collection === 'holds') for (const { sn } of (write.document as Hold).copies) touched.add(sn);
      if (write.collection === 'pools' && (write.document as Pool).pages.length > 1)
        this.world.count('pool of several pages');
    }
    for (const sn of touched) this.compareWithStore(sn, this.ledger.copies.get(sn));
  };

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
    for (const item of order.items) {
      const row = this.ledger.copies.get(item.sn);
      const isHeld = row?.status === 'held' && attemptOf(row) === attemptOf(item);
      this.world.check(1, isHeld, () => `${order.packageId} orders ${item.sn}, which ${attemptOf(item)} does not hold`);
      const other = this.liveOrderWith(item.sn, item);
      this.world.check(1, !other, () => `${item.sn} is in both ${order.packageId} and ${other}`);
    }
    this.liveOrders.set(order.packageId, order);
  }

  onAnswer(call: string, packageId: string, answer: PlatformAnswer): void {
    const cancelled = answer.outcome === 'order' && answer.order.status === 'cancelled';
    if (cancelled || (call === 'create' && answer.outcome === 'refused')) this.liveOrders.delete(packageId);
  }

  private liveOrderWith(sn: string, holder: Parameters<typeof attemptOf>[0]): string | undefined {
    const isIn = ({ items }: NewOrder) => items.some((item) => item.sn === sn && attemptOf(item) === attemptOf(holder));
    return [...this.liveOrders.values()].find(isIn)?.packageId;
  }

  private onRow(row: LogRow): string {
    if (row.movement === 'reserved') this.onReserved(row);
    if (row.movement === 'released') {
      const order = this.liveOrderWith(row.sn, row);
      this.world.check(7, !order, () => `${row.sn} was released while the platform may ship it in ${order}`);
    }
    this.world.count(`copy ${row.movement}`);
    this.ledger.enter(row);
    return row.sn;
  }

  /** Whether a request may have this copy for this book. */
  private suits(reserve: SentReserve, isbn: string): (copy: LogRow | undefined) => boolean {
    const { condition } = this.policy.businessTypes.get(reserve.businessType)!;
    return (copy) =>
      copy?.status === 'available' &&
      copy.isbn === isbn &&
      copy.condition === condition &&
      copy.warehouse === reserve.warehouse &&
      (reserve.supplier === null || this.upstream.receipts.get(copy.sn)!.supplier === reserve.supplier);
  }

  private onReserved(row: LogRow): void {
    const { world, ledger, upstream } = this;
    const { sn } = row;
    const reserve = upstream.reserves.get(row.requestId!)!;
    const suits = this.suits(reserve, row.isbn);
    const copy = ledger.copies.get(sn);
    if (copy?.status === 'available')
      world.check('matching', suits(copy), () => `${sn} does not suit ${row.requestId}`);

    const earlier = this.lastReserved.get(sn);
    if (earlier?.requestId === row.requestId && earlier.attempt !== row.attempt)
      world.count('same copy in a later attempt');
    this.lastReserved.set(sn, row);
    if (reserve.supplier !== null) world.count("supplier's copy reserved");
    if (reserve.lines.some((line) => line.sns?.includes(sn))) return world.count('named copy reserved');
    if (!world.calm) return;
    const ageOf = (id: string) => upstream.receipts.get(id)!.receivedAt!;
    const age = ageOf(sn);
    for (const other of ledger.copies.values()) {
      if (!suits(other) || ageOf(other.sn) >= age) continue;
      return world.check('matching', false, () => `${row.requestId} got ${sn}, though ${other.sn} is older`);
    }
  }

  private onLetter({ body }: TopicValues['requests' | 'dispatch']): void {
    if (body.kind === 'Matched') this.onMatched(body);
    if (body.kind === 'Sealed') this.onSealed(body);
    if (body.kind === 'Allocated') this.world.count('backorder served');
  }

  /** A partition's records are in the order of deciding, so the ledger stands just as it did for this answer. */
  private onMatched({ requestId, lines }: Matched): void {
    const { world, ledger } = this;
    const reserve = this.upstream.reserves.get(requestId)!;
    for (const { isbn, sns, shortage } of lines) {
      if (!shortage) continue;
      if (shortage.reason === 'contended') this.contended.add(requestId);
      const suits = this.suits(reserve, isbn);
      for (const { sn } of shortage.refusedSns) {
        world.check(2, !suits(ledger.copies.get(sn)), () => `${requestId} was refused ${sn}, which is free`);
      }
      const { quantity } = reserve.lines.find((line) => line.isbn === isbn)!;
      const free = ledger.free().filter(suits).length;
      const missing = Math.max(quantity - sns.length - free, shortage.refusedSns.length);
      const story = () => `${requestId} misses ${shortage.missing} of ${quantity} ${isbn}, with ${free} free`;
      world.check(2, shortage.missing === missing, story);
    }
  }

  private onSealed({ packageId, businessType, address, parts }: Sealed): void {
    const { world } = this;
    const size = parts.flatMap((part) => part.copies.flatMap((copies) => copies.sns)).length;
    const { packageSize } = this.policy.businessTypes.get(businessType)!;
    world.check('packing', size <= packageSize, () => `${packageId} has ${size} copies`);
    for (const part of parts) {
      const fits =
        this.upstream.reserves.get(part.requestId)!.businessType === businessType &&
        this.stories.recipientsOf(part).includes(address.recipient.toLowerCase());
      world.check('packing', fits, () => `${attemptOf(part)} does not belong in ${packageId}`);
      if (part.part > 0) world.count('split request');
      if (part.round > 1) world.count('repacked');
    }
    if (new Set(parts.map((part) => part.requestId)).size > 1) world.count('merged package');
  }

  private onLevel(level: StockLevel): void {
    const { available, backordered, condition } = level;
    const free = this.ledger.free(poolOf(level)).length;
    this.world.check(3, available === free, () => `the level of ${poolOf(level)} is ${available}, with ${free} free`);
    // Only a return can wait for a supplier's copies while others are free.
    const passedOver = condition === 'good' && available > 0 && backordered > 0;
    this.world.check(2, !passedOver, () => `a backorder waits for ${poolOf(level)}, which has ${available} free`);
  }
}
