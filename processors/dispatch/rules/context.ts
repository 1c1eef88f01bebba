import type { MessageFor } from '../../../src/contract/topics.js';
import type { Callback, CancelCause, OrderCancelled } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import type { Write } from '../../../src/engine/ports.js';
import type { Outgoing } from '../../../src/engine/processor.js';
import { flagIdOf } from '../../../src/obstacles.js';
import type { Flag, FlagReason, Package, PartRef } from '../package.js';

export function flagOf(
  packageId: string,
  at: number,
  reason: FlagReason,
  detail: string,
  callback: Callback | null,
  sns: string[] = [],
): Write {
  const _id = flagIdOf(
    packageId,
    reason,
    sns,
    callback ? [callback.callbackId, digestOfCallback(callback)] : undefined,
  );
  const document: Flag = { _id, at, packageId, reason, detail, callback, sns, resolvedAt: null };
  return { kind: 'ensure', collection: 'flags', document };
}

export function digestOfCallback({ orderId, type, trackingNumber, sns, final }: Callback): string {
  return digestOf([orderId, type, trackingNumber, sns, final]);
}

/** One message's effect on a package. `parcel` is a shallow copy whose arrays are replaced, never changed. */
export class PackageContext {
  readonly parcel: Package;
  readonly out: Outgoing[] = [];
  readonly writes: Write[] = [];

  constructor(
    before: Package,
    readonly now: number,
    readonly partitions: number,
  ) {
    this.parcel = { ...before };
  }

  enter(state: Package['state']): void {
    this.parcel.state = state;
    this.parcel.since = this.now;
  }

  tell<Part extends PartRef>(parts: Part[], news: (ref: PartRef, part: Part) => MessageFor<'requests'>): void {
    for (const entry of parts) {
      const { requestId, attempt, part, round } = entry;
      this.out.push({ to: 'requests', key: requestId, value: news({ requestId, attempt, part, round }, entry) });
    }
  }

  flag(reason: FlagReason, detail: string, callback: Callback | null, sns: string[] = []): void {
    this.writes.push(flagOf(this.parcel._id, this.now, reason, detail, callback, sns));
  }

  closeAsCancelled(cause: CancelCause, why: Partial<Pick<OrderCancelled, 'detail' | 'sns' | 'obstacles'>> = {}): void {
    this.parcel.cancelCause = cause;
    this.close('cancelled');
    this.tell(this.parcel.parts, (ref) => ({
      kind: 'OrderCancelled',
      ...ref,
      cause,
      detail: null,
      sns: [],
      obstacles: [],
      ...why,
    }));
  }

  close(state: 'shipped' | 'cancelled'): void {
    this.enter(state);
    Object.assign(this.parcel, { dueAt: null, callInFlight: null, cancelFor: [], failures: 0, doubt: false });
    if (this.parcel.isSpared) this.parcel.isSpared = false;
  }
}
