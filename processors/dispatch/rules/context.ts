import type { MessageFor } from '../../../src/contract/topics.js';
import type { Callback, CancelCause, Shipment } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import type { Write } from '../../../src/engine/ports.js';
import type { Outgoing } from '../../../src/engine/processor.js';
import { snsOf, type Flag, type FlagReason, type Package, type PartRef } from '../package.js';

export function flagOf(
  packageId: string,
  at: number,
  reason: FlagReason,
  detail: string,
  callback: Callback | null,
  sns: string[] = [],
): Write {
  // The id comes from the content, so that a repeated callback is flagged once.
  const _id = digestOf([packageId, reason, callback?.callbackId, callback && digestOfCallback(callback), sns]);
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
  readonly flags: Write[] = [];

  constructor(
    before: Package,
    readonly now: number,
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
    this.flags.push(flagOf(this.parcel._id, this.now, reason, detail, callback, sns));
  }

  /** Records the package's own copies that these shipments list for the first time, and flags any others. */
  addShipments(shipments: Shipment[], callback: Callback | null): void {
    const { parcel } = this;
    const own = new Set(snsOf(parcel.parts));
    const unshipped = new Set(this.unshipped());
    const added = shipments
      .map(({ trackingNumber, carrier = null, sns }) => ({
        trackingNumber,
        carrier,
        sns: sns.filter((sn) => unshipped.delete(sn)),
      }))
      .filter((shipment) => shipment.sns.length > 0);
    if (added.length > 0) parcel.shipments = parcel.shipments.concat(added);
    const foreign = shipments.flatMap((shipment) => shipment.sns).filter((sn) => !own.has(sn));
    if (foreign.length > 0)
      this.flag('foreign-sn', 'The platform shipped copies that are not in the order.', callback, foreign);
  }

  unshipped(): string[] {
    const shipped = new Set(this.parcel.shipments.flatMap((shipment) => shipment.sns));
    return snsOf(this.parcel.parts).filter((sn) => !shipped.has(sn));
  }

  closeAsShipped(): void {
    const { parts, shipments } = this.parcel;
    this.close('shipped');
    this.tell(parts, (ref, part) => {
      const own = new Set(snsOf([part]));
      const shares = shipments.map((shipment) => ({ ...shipment, sns: shipment.sns.filter((sn) => own.has(sn)) }));
      return { kind: 'OrderShipped', ...ref, shipments: shares.filter((share) => share.sns.length > 0) };
    });
  }

  closeAsCancelled(cause: CancelCause, detail: string | null): void {
    this.parcel.cancelCause = cause;
    this.close('cancelled');
    this.tell(this.parcel.parts, (ref) => ({ kind: 'OrderCancelled', ...ref, cause, detail }));
  }

  private close(state: 'shipped' | 'cancelled'): void {
    this.enter(state);
    Object.assign(this.parcel, { dueAt: null, callInFlight: null, cancelFor: [], failures: 0, doubt: false });
  }
}
