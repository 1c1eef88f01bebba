// What the platform says has left, against the stock.
import type { Package } from '../../../processors/dispatch/index.js';
import type { Copy, Hold, Movement } from '../../../processors/matching/index.js';
import { groupBy } from '../../../src/collections.js';
import type { PlatformOrder } from '../../../src/platform/platform.js';
import { HAS_SN, Snapshot, type Audit } from './context.js';
import type { Suspicion } from './findings.js';

type Stay = Pick<Hold['copies'][number], 'sn' | 'status' | 'packageId'> & { requestId: string };

export async function checkDepartures(
  { deployment, findings, traffic }: Audit,
  orders: PlatformOrder[],
): Promise<void> {
  const look = (some: PlatformOrder[]) => Snapshot.take(deployment.db, (snapshot) => examine(snapshot, some));
  const doubtful = await look(orders.filter(({ shipments }) => shipments.length > 0));
  if (doubtful.length === 0) return;
  if (!(await traffic.untilDelivered())) {
    return void findings.notes.add('Messages between the processors are waiting, so some shipments were not judged.');
  }
  const details = new Set(doubtful.map(({ subject, detail }) => subject + detail));
  for (const suspicion of await look(orders))
    if (details.has(suspicion.subject + suspicion.detail)) findings.add(suspicion);
}

async function examine(snapshot: Snapshot, orders: PlatformOrder[]): Promise<Suspicion[]> {
  const all = orders.flatMap(({ packageId, shipments }) =>
    shipments.flatMap(({ sns }) => sns.map((sn) => ({ sn, packageId }))),
  );
  if (all.length === 0) return [];
  const $in = all.map(({ sn }) => sn);
  const found = await snapshot.aggregate<Stay>('holds', [
    { $match: { 'copies.sn': { $in, ...HAS_SN } } },
    { $unwind: '$copies' },
    { $project: { _id: 0, requestId: 1, sn: '$copies.sn', status: '$copies.status', packageId: '$copies.packageId' } },
    { $match: { sn: { $in } } },
  ]);
  const stays = new Map(found.map((stay) => [stay.sn, stay]));
  const others = all.filter(({ sn, packageId }) => stays.get(sn)?.packageId !== packageId);
  if (others.length === 0) return [];

  const sns = others.map(({ sn }) => sn);
  const copies = await snapshot.byId<Copy>('copies', sns, { writtenOff: 1 });
  const movements = groupBy(
    await snapshot.aggregate<Movement>('movements', [{ $match: { sn: { $in: sns } } }]),
    ({ sn }) => sn,
  );
  const packages = await snapshot.byId<Package>(
    'packages',
    others.map(({ packageId }) => packageId),
    { state: 1, since: 1, shipments: 1, 'parts.requestId': 1 },
  );
  return others.flatMap(({ sn: subject, packageId }): Suspicion[] => {
    const [parcel, stay] = [packages.get(packageId), stays.get(subject)];
    if (copies.get(subject)?.writtenOff !== false || stay?.status === 'quarantined') return [];
    // An order may be ahead of its open package, and an open package ahead of its requests' copies.
    if (parcel?.state === 'creating' || parcel?.state === 'ordered') {
      const isOwn = stay?.status === 'held' && parcel.parts.some(({ requestId }) => requestId === stay.requestId);
      if (isOwn || !parcel.shipments.some(({ sns }) => sns.includes(subject))) return [];
    }
    // It has come back since, or an operator has seen to it.
    const isSettled = ({ endedHold, operationId, movement, reason, at }: Movement) =>
      endedHold?.packageId === packageId ||
      (at >= (parcel?.since ?? 0) &&
        (reason === 'shipped-by-mistake' || (operationId !== null && ['restocked', 'written-off'].includes(movement))));
    if (movements.get(subject)?.some(isSettled)) return [];
    if (stay?.status === 'shipped') {
      return [
        {
          kind: 'left-twice',
          subject,
          detail: `It left in ${stay.packageId} and in ${packageId}, with no restock between.`,
        },
      ];
    }
    return [
      {
        kind: 'left-on-sale',
        subject,
        detail: `It left in ${packageId}, and is ${stay ? `held for ${stay.requestId}` : 'on sale'}.`,
      },
    ];
  });
}
