import type { MessageFor } from '../../../src/contract/topics.js';
import type { LogRow } from '../../../src/contract/types.js';
import type { Outgoing, Step } from '../../../src/engine/processor.js';
import type { Copy, CopyStatus, HeldCopy, Hold, Movement } from '../records.js';
import type { Holding, Stock } from './stock.js';

type Particulars = Partial<Pick<LogRow, 'packageId' | 'trackingNumber' | 'operationId' | 'reason'>>;

/** One message's view of the step: the stock, the time, and the ways to say what happened. */
export class StockContext {
  readonly now: number;

  constructor(
    readonly stock: Stock,
    readonly partition: number,
    private readonly step: Step,
  ) {
    this.now = step.now;
  }

  nextNumber(): number {
    return this.step.nextNumber(this.partition);
  }

  send(outgoing: Outgoing): void {
    this.step.send(this.partition, outgoing);
  }

  reply(value: MessageFor<'requests'>): void {
    this.send({ to: 'requests', key: value.requestId, value });
  }

  /** Logs a movement within a hold. */
  logHeld(
    movement: 'reserved' | 'shipped' | 'quarantined',
    hold: Hold,
    copy: HeldCopy,
    particulars?: Particulars,
  ): void {
    this.log(copy.sn, copy.isbn, movement, copy.status, hold, null, hold, particulars);
  }

  logReceived(copy: Copy): void {
    const { operationId } = copy.receipt;
    this.log(copy._id, copy.isbn, 'received', 'available', copy, copy.supplier, null, { operationId });
  }

  /** Logs a movement that leaves no trace on the copy or in a hold, and stores it for `outbound trace`. */
  logMoved(movement: Movement['movement'], copy: Copy, ended: Holding | null, particulars: Particulars): void {
    const { _id: sn, isbn, warehouse, condition, supplier } = copy;
    const status = copy.writtenOff ? 'written-off' : 'available';
    const row = this.log(sn, isbn, movement, status, copy, supplier, ended?.hold ?? null, particulars);
    const { logId, sequence, at, operationId, reason } = row;
    const endedHold = ended && withoutCopy(ended);
    this.stock.saveMovement({
      _id: logId,
      sn,
      sequence,
      at,
      movement,
      warehouse,
      condition,
      operationId,
      reason,
      endedHold,
    });
  }

  private log(
    sn: string,
    isbn: string,
    movement: string,
    status: CopyStatus,
    place: Pick<Copy, 'warehouse' | 'condition'>,
    supplier: string | null,
    hold: Hold | null,
    particulars: Particulars | undefined,
  ): LogRow {
    const sequence = this.nextNumber();
    const value: LogRow = {
      logId: `${sn}/${sequence}`,
      sn,
      isbn,
      sequence,
      at: this.now,
      movement,
      status,
      warehouse: place.warehouse,
      condition: place.condition,
      supplier,
      requestId: hold?.requestId ?? null,
      attempt: hold?.attempt ?? null,
      businessType: hold?.businessType ?? null,
      source: hold?.source ?? null,
      packageId: particulars?.packageId ?? null,
      trackingNumber: particulars?.trackingNumber ?? null,
      operationId: particulars?.operationId ?? null,
      reason: particulars?.reason ?? null,
    };
    this.send({ to: 'log', key: isbn, value });
    return value;
  }
}

function withoutCopy({ hold: { requestId, attempt }, copy: { sn, isbn, ...episode } }: Holding): Movement['endedHold'] {
  return { requestId, attempt, ...episode };
}
