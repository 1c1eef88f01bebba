import { required } from '../../../src/collections.js';
import type { MessageFor } from '../../../src/contract/topics.js';
import type { LogRow } from '../../../src/contract/types.js';
import type { Context, Outgoing } from '../../../src/engine/processor.js';
import type { Copy, CopyStatus, HeldCopy, Hold, Movement } from '../records.js';
import type { Holding, Stock } from './stock.js';

type Logged = Pick<Copy, '_id' | 'isbn' | 'warehouse' | 'condition' | 'grade' | 'supplier' | 'receivedAt'>;
type Particulars = Partial<
  Pick<LogRow, 'packageId' | 'trackingNumber' | 'carrier' | 'operationId' | 'reason' | 'exchangedWith'>
>;

export const SUBSTITUTED = 'substituted';

/** One message's view of the step: the stock, the time, and the ways to say what happened. */
export class StockContext {
  readonly now: number;
  readonly partition: number;
  readonly out: Outgoing[] = [];

  constructor(
    readonly stock: Stock,
    private readonly step: Context,
  ) {
    this.now = step.now;
    this.partition = step.partition;
  }

  nextNumber(): number {
    return this.step.nextNumber();
  }

  reply(value: MessageFor<'requests'>): void {
    this.out.push({ to: 'requests', key: value.requestId, value });
  }

  /** Tells an operator. */
  flag(packageId: string, sn: string, detail: string, reason = 'foreign-sn'): void {
    this.out.push({
      to: 'dispatch',
      key: packageId,
      value: { kind: 'Flagged', packageId, reason, detail, sns: [sn] },
    });
  }

  /** Gives a hold a copy that no pool lists as free any more. */
  reserve(hold: Hold, copy: Logged, replaces?: string[]): HeldCopy {
    const held: HeldCopy = { sn: copy._id, isbn: copy.isbn, status: 'held', reservedAt: this.now };
    if (replaces) held.replaces = replaces;
    this.stock.hold(hold, held, copy);
    this.log('reserved', 'held', copy, hold, replaces && { reason: SUBSTITUTED, exchangedWith: replaces.at(-1) });
    return held;
  }

  /** Shipped and missing copies stay in their hold, so the unique index goes on refusing them to others. */
  settle(
    hold: Hold,
    held: HeldCopy,
    status: 'shipped' | 'quarantined',
    particulars: Particulars & { packageId: string },
  ): void {
    const copy = required(this.stock.copy(held.sn), 'held copy');
    Object.assign(held, { status, packageId: particulars.packageId, leftAt: this.now });
    this.stock.saveHold(hold);
    this.stock.book(copy.isbn).countOut(copy);
    this.log(status, status, copy, hold, particulars);
  }

  /**
   * Logs a movement that leaves no trace on the copy or in a hold, and stores it for `outbound trace`.
   * A remark is free text, which may name a buyer, so it stays out of the permanent log.
   */
  logMoved(
    movement: Movement['movement'],
    copy: Copy,
    ended: Holding | null,
    particulars: Particulars,
    remark: string | null = null,
  ): void {
    const { _id: sn, warehouse, condition, grade = null } = copy;
    const status = copy.writtenOff ? 'written-off' : 'available';
    const row = this.log(movement, status, copy, ended?.hold ?? null, particulars);
    const { logId, sequence, at, operationId, reason, exchangedWith, packageId } = row;
    const endedHold = ended && withoutCopy(ended);
    const document: Movement = {
      _id: logId,
      sn,
      sequence,
      at,
      movement,
      warehouse,
      condition,
      operationId,
      reason: remark ?? reason,
      endedHold,
      ...(remark && endedHold && { tags: [endedHold.requestId] }),
      ...(grade && { grade }),
      ...(exchangedWith && { exchangedWith }),
      ...(packageId && { packageId }),
    };
    this.stock.others.push({ kind: 'insert', collection: 'movements', document });
  }

  log(movement: string, status: CopyStatus, copy: Logged, hold: Hold | null, particulars?: Particulars): LogRow {
    const sequence = this.nextNumber();
    const value: LogRow = {
      logId: `${copy._id}/${sequence}`,
      sn: copy._id,
      isbn: copy.isbn,
      sequence,
      at: this.now,
      movement,
      status,
      warehouse: copy.warehouse,
      condition: copy.condition,
      grade: copy.grade ?? null,
      supplier: copy.supplier,
      requestId: hold?.requestId ?? null,
      attempt: hold?.attempt ?? null,
      businessType: hold?.businessType ?? null,
      source: hold?.source ?? null,
      packageId: particulars?.packageId ?? null,
      trackingNumber: particulars?.trackingNumber ?? null,
      carrier: particulars?.carrier ?? null,
      operationId: particulars?.operationId ?? null,
      reason: particulars?.reason ?? null,
      exchangedWith: particulars?.exchangedWith ?? null,
      receivedAt: copy.receivedAt,
    };
    this.out.push({ to: 'log', key: copy.isbn, value });
    return value;
  }
}

function withoutCopy({ hold: { requestId, attempt }, copy: { sn, isbn, ...episode } }: Holding): Movement['endedHold'] {
  return { requestId, attempt, ...episode };
}
