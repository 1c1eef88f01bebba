import type { Db } from 'mongodb';
import type { Package } from '../../../processors/dispatch/package.js';
import type { Copy, Hold, Movement } from '../../../processors/matching/records.js';
import { HAS_SN } from '../../../src/mongo/indexes.js';
import { lifeOf, type Holding } from './copy-life.js';
import { iso } from './request-view.js';

export type CopyTrace = NonNullable<Awaited<ReturnType<typeof traceCopy>>>;

/** A copy's present status, its holder and its whole life, oldest movement first. Null for an unknown SN. */
export function traceCopy(db: Db, sn: string) {
  // One snapshot, since a release moves part of the story from the hold to a movement.
  return db.client.withSession({ snapshot: true }, async (session) => {
    const copy = await db.collection<Copy>('copies').findOne({ _id: sn }, { session });
    if (!copy) return null;
    const hold = await db
      .collection<Hold>('holds')
      .findOne(
        { 'copies.sn': { $eq: sn, ...HAS_SN } },
        { session, projection: { requestId: 1, attempt: 1, copies: { $elemMatch: { sn } } } },
      );
    const held = hold?.copies[0];
    const holding: Holding | null = held ? { ...held, requestId: hold.requestId, attempt: hold.attempt } : null;
    const movements = await db.collection<Movement>('movements').find({ sn }, { session }).toArray();
    const life = lifeOf(copy, movements, holding);

    const packageIds = life.flatMap(({ packageId }) => packageId ?? []);
    const packages = await db
      .collection<Package>('packages')
      .find({ _id: { $in: packageIds } }, { session })
      .project<Partial<Package>>({ shipments: { $elemMatch: { sns: sn } } })
      .toArray();
    const trackingNumbers = new Map(packages.map(({ _id, shipments }) => [_id, shipments?.[0]?.trackingNumber]));

    const { isbn, warehouse, condition, supplier } = copy;
    return {
      sn,
      isbn,
      status: copy.writtenOff ? ('written-off' as const) : (holding?.status ?? ('available' as const)),
      holder: holding && { requestId: holding.requestId, attempt: holding.attempt },
      warehouse,
      condition,
      supplier,
      receivedAt: iso(copy.receivedAt),
      life: life.map((event) => ({
        ...event,
        at: iso(event.at),
        trackingNumber: trackingNumbers.get(event.packageId ?? undefined) ?? null,
      })),
    };
  });
}
