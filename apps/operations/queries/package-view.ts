import type { Db } from 'mongodb';
import type { Package } from '../../../processors/dispatch/package.js';
import { iso } from './request-view.js';

export type PackageView = NonNullable<Awaited<ReturnType<typeof findPackage>>>;

/** It leaves out the address: a package may carry the requests of several senders. */
export async function findPackage(db: Db, packageId: string) {
  const found = await db.collection<Package>('packages').findOne({ _id: packageId });
  if (!found) return null;
  const { state, since, sealedAt, warehouse, businessType, orderId, parts, shipments, cancelCause, lastFailure } =
    found;
  return {
    packageId,
    state,
    since: iso(since),
    sealedAt: iso(sealedAt),
    warehouse,
    businessType,
    orderId,
    parts: parts.map(({ requestId, attempt, copies }) => ({ requestId, attempt, copies })),
    shipments: shipments.map(({ trackingNumber, sns }) => ({ trackingNumber, sns })),
    cancelCause,
    lastFailure,
  };
}
