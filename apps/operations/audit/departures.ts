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
  // News of a shipment reaches the stock through its request, which may first await matching's answer to earlier news.
  for (const receiver of ['requests', 'matching', 'requests', 'matching'] as const) {
    if (await traffic.untilDelivered(receiver)) continue;
    return void findings.notes.add('Messages between the processors are waiting, so some shipments were not judged.');
  }
  const details = new Set(doubtful.map(({ subject, detail }) => subject + detail));
  for (const suspicion of await look(orders))
    if (details.has(suspicion.subject + suspicion.detail)) findings.add(suspicion);
}

/** Of those copies that are in a hold. */
function findStays(snapshot: Snapshot, $in: string[]): Promise<Stay[]> {
  return snapshot.aggregate<Stay>('holds', [
    { $match: { 'copies.sn': { $in, ...HAS_SN } } },
    { $unwind: '$copies' },
    { $project: { _id: 0, requestId: 1, sn: '$copies.sn', status: '$copies.status', packageId: '$copies.packageId' } },
    { $match: { sn: { $in } } },
  ]);
}

async function examine(snapshot: Snapshot, orders: PlatformOrder[]): Promise<Suspicion[]> {
  const all = orders.flatMap(({ packageId, shipments }) =>
    shipments.flatMap(({ sns }) => sns.map((sn) => ({ sn, packageId }))),
  );
  if (all.length === 0) return [];
  const found = await findStays(
    snapshot,
    all.map(({ sn }) => sn),
  );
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
    const copy = copies.get(subject);
    if (!copy || stay?.status === 'quarantined') return [];
    // An order may be ahead of its open package, and an open package ahead of its requests' copies.
    if (parcel?.state === 'creating' || parcel?.state === 'ordered') {
      const isOwn = stay?.status === 'held' && parcel.parts.some(({ requestId }) => requestId === stay.requestId);
      if (isOwn || !parcel.shipments.some(({ sns }) => sns.includes(subject))) return [];
    }
    const moved = movements.get(subject)?.sort((one, other) => one.sequence - other.sequence) ?? [];
    // It was booked as leaving in this package, or an operator has seen to it since.
    const isSettled = ({ endedHold, operationId, movement, at, ...rest }: Movement) =>
      [endedHold?.packageId, rest.packageId].includes(packageId) ||
      (at >= (parcel?.since ?? 0) && operationId !== null && ['restocked', 'written-off'].includes(movement));
    if (moved.some(isSettled)) return [];
    const leftIn = copy.writtenOff ? moved.at(-1)?.packageId : stay?.packageId;
    if (leftIn)
      return [
        { kind: 'left-twice', subject, detail: `It left in ${leftIn} and in ${packageId}, with no restock between.` },
      ];
    if (copy.writtenOff) return [];
    const detail = `It left in ${packageId}, and is ${stay ? `held for ${stay.requestId}` : 'on sale'}.`;
    return [{ kind: 'left-on-sale', subject, detail }];
  });
}
