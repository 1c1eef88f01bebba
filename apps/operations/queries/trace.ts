import type { Db } from 'mongodb';
import { findShipments } from '../../../processors/dispatch/index.js';
import { findCopyHistory } from '../../../processors/matching/index.js';
import { untilLogged } from '../../../src/mongo/logged.js';
import { iso } from '../../../src/time.js';
import { lifeOf } from './copy-life.js';

export type CopyTrace = NonNullable<Awaited<ReturnType<typeof traceCopy>>>;

/** A copy's present status, its holder and its whole life, oldest movement first. Null for an unknown SN. */
export function traceCopy(db: Db, sn: string) {
  return db.client.withSession({ snapshot: true }, async (session) => {
    const history = await findCopyHistory(db, sn, session);
    if (!history) return null;
    const { copy, holding, movements } = history;
    const life = lifeOf(copy, movements, holding);

    const packageIds = life.flatMap(({ packageId }) => packageId ?? []);
    const shipments = await findShipments(db, packageIds, sn, session);
    await untilLogged(db, null);

    const { isbn, warehouse, condition, grade = null, supplier } = copy;
    return {
      sn,
      isbn,
      status: copy.writtenOff ? ('written-off' as const) : (holding?.status ?? ('available' as const)),
      holder: holding && { requestId: holding.requestId, attempt: holding.attempt },
      warehouse,
      condition,
      grade,
      supplier,
      receivedAt: iso(copy.receivedAt),
      life: life.map((event) => ({
        ...event,
        at: iso(event.at),
        trackingNumber: shipments.get(event.packageId ?? undefined)?.trackingNumber ?? null,
        carrier: shipments.get(event.packageId ?? undefined)?.carrier ?? null,
      })),
    };
  });
}
