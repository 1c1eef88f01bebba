import type { ClientSession, Db } from 'mongodb';
import { chunked } from '../../src/collections.js';
import { untilLogged } from '../../src/mongo/logged.js';
import { IDS_PER_QUERY } from '../../src/mongo/store.js';
import { iso } from '../../src/time.js';
import type { Package } from './package.js';
import { sharesOf } from './rules/shipments.js';

export type PackageView = NonNullable<Awaited<ReturnType<typeof findPackage>>>;

const packages = (db: Db) => db.collection<Package>('packages');

/** It leaves out the address: a package may carry the requests of several senders. */
export async function findPackage(db: Db, packageId: string) {
  const found = await packages(db).findOne({ _id: packageId });
  if (!found) return null;
  await untilLogged(db, [packageId]);
  const {
    platform,
    state,
    since,
    sealedAt,
    warehouse,
    businessType,
    orderId,
    parts,
    shipments,
    cancelCause,
    lastFailure,
  } = found;
  return {
    packageId,
    state,
    since: iso(since),
    sealedAt: iso(sealedAt),
    warehouse,
    platform,
    businessType,
    orderId,
    parts: parts.map(({ requestId, attempt, copies }) => ({ requestId, attempt, copies })),
    shipments: shipments.map(({ trackingNumber, carrier = null, sns }) => ({ trackingNumber, carrier, sns })),
    cancelCause,
    lastFailure,
  };
}

/** The requests that were in the packages with this order id, or with this tracking number, or with both. */
export async function findRequestsIn(
  db: Db,
  { orderId, trackingNumber }: { orderId?: string; trackingNumber?: string },
) {
  const filter = {
    ...(orderId !== undefined && { orderId }),
    ...(trackingNumber !== undefined && { 'shipments.trackingNumber': trackingNumber }),
  };
  const hint = orderId === undefined ? 'byTracking' : 'byOrder';
  const found = await packages(db).find(filter, { hint }).toArray();
  const requestsIn = (parcel: Package): { requestId: string }[] =>
    trackingNumber === undefined
      ? parcel.parts
      : departuresOf(parcel).filter((departure) => departure.trackingNumber === trackingNumber);
  return [...new Set(found.flatMap(requestsIn).map(({ requestId }) => requestId))];
}

/** The packages that have had this order. */
export const findOrders = (db: Db, orderId: string) =>
  packages(db)
    .find<Pick<Package, 'state'>>({ orderId }, { hint: 'byOrder', projection: { state: 1 } })
    .toArray();

/** Each copy that has left, with the request that it counts for. The request itself may hear only when all have. */
function departuresOf(parcel: Package) {
  const shares = sharesOf(parcel);
  return parcel.shipments.flatMap(({ trackingNumber, carrier = null, sns }) =>
    sns.flatMap((sn) => {
      const part = parcel.parts[shares.get(sn)?.part ?? -1];
      return part ? { packageId: parcel._id, requestId: part.requestId, sn, trackingNumber, carrier } : [];
    }),
  );
}

/** What has left for one request in these packages. */
export async function findDepartures(db: Db, packageIds: string[], requestId: string) {
  const found = await packages(db)
    .find({ _id: { $in: packageIds } })
    .toArray();
  return found.flatMap(departuresOf).filter((departure) => departure.requestId === requestId);
}

/** Where these packages stand, by id. Without ids, all that are not closed. */
export async function findStandings(db: Db, ids?: string[]) {
  const open: Package['state'][] = ['sealed', 'creating', 'ordered'];
  const filters = ids
    ? chunked(ids, IDS_PER_QUERY).map((some) => ({ _id: { $in: some } }))
    : [{ state: { $in: open } }];
  const standings = new Map<string, Pick<Package, 'state' | 'lastFailure' | 'platform'>>();
  for (const filter of filters) {
    for await (const found of packages(db).find(filter, { projection: { state: 1, lastFailure: 1, platform: 1 } }))
      standings.set(found._id, found);
  }
  return standings;
}

/** The shipment in which a copy left, by package id. */
export async function findShipments(db: Db, packageIds: string[], sn: string, session: ClientSession) {
  const projection = { shipments: { $elemMatch: { sns: sn } } };
  const found = await packages(db)
    .find<Partial<Package>>({ _id: { $in: packageIds } }, { session, projection })
    .toArray();
  return new Map(found.map(({ _id, shipments }) => [_id, shipments?.[0]]));
}
