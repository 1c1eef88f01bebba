// The platform's orders against the packages.
import type { Db } from 'mongodb';
import type { Package } from '../../../processors/dispatch/index.js';
import { chunked, inBatches } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { hasPlatform, loadPlatform } from '../../../src/platform/load.js';
import type { OrderItem, Platform, PlatformOrder } from '../../../src/platform/platform.js';
import type { Audit } from './context.js';
import { checkDepartures } from './departures.js';
import { difference, someOf, without, type Suspicion } from './findings.js';
import { Tally } from './tally.js';

export type OrderSource = Pick<Platform, 'ordersSince' | 'query'>;
type Parcel = Pick<Package, '_id' | 'state' | 'orderId' | 'parts' | 'shipments'>;

const SIMULATED_ORDERS = 'simulatedPlatformOrders';
/** It starts with the token of the deployment that sealed the package. */
const PACKAGE_ID = /^PKG-([^-]+)-\d+-\d+$/;
const ITEMS_PER_BATCH = 10_000;
const QUERIES_AT_ONCE = 8;

/** The configured platform, or else the simulator's orders if it keeps them in this database. */
export async function findOrderSource({ config, db }: Pick<Deployment, 'config' | 'db'>): Promise<OrderSource | null> {
  if (hasPlatform(config.platform)) return loadPlatform(config.platform);
  if (!(await db.listCollections({ name: SIMULATED_ORDERS }).hasNext())) return null;
  const stored = db.collection<{ _id: string; state: { order: PlatformOrder | null } }>(SIMULATED_ORDERS);
  const options = { projection: { 'state.order': 1 } };
  return {
    async *ordersSince() {
      for await (const { state } of stored.find({}, { ...options, batchSize: 200 })) if (state.order) yield state.order;
    },
    async query(_id) {
      const order = (await stored.findOne({ _id }, options))?.state.order;
      return order ? { outcome: 'order', order } : { outcome: 'not-found' };
    },
  };
}

export async function checkOrders(audit: Audit, platform: OrderSource): Promise<void> {
  const { db, layout } = audit.deployment;
  const isForeign = (packageId: string) => (PACKAGE_ID.exec(packageId)?.[1] ?? layout.token) !== layout.token;
  const { changes } = audit;
  const listed = new Tally();
  const unlisted = new Set(changes?.of('packages'));
  for await (const orders of inBatches(
    platform.ordersSince(changes?.since ?? 0),
    ITEMS_PER_BATCH,
    ({ items }) => 20 + items.length,
  )) {
    const packages = await packagesOf(
      db,
      orders.map((order) => order.packageId),
    );
    const suspects: string[] = [];
    for (const order of orders) {
      const parcel = packages.get(order.packageId);
      unlisted.delete(order.packageId);
      if (parcel?.orderId) listed.enter(1, parcel._id, '');
      if (!parcel && isForeign(order.packageId))
        audit.findings.notes.add('Orders of another deployment were left out.');
      else if (judgeOrder(order.packageId, parcel, order).length > 0) suspects.push(order.packageId);
    }
    await reexamine(audit, platform, suspects);
    await checkDepartures(
      audit,
      orders.filter(({ packageId }) => !isForeign(packageId)),
    );
    audit.count('orders', orders.length);
  }

  // What is left are the packages whose orders the list did not have.
  if (changes) return reexamine(audit, platform, [...unlisted]);
  const ordered = () =>
    db.collection<Parcel>('packages').find({ orderId: { $ne: null } }, { projection: { _id: 1 }, batchSize: 5_000 });
  for await (const { _id } of ordered()) listed.enter(-1, _id, '');
  const uneven = new Set(listed.unevenBuckets());
  if (uneven.size === 0) return;
  for await (const batch of inBatches(ordered(), 1_000)) {
    await reexamine(
      audit,
      platform,
      batch.map(({ _id }) => _id).filter((id) => uneven.has(Tally.bucketOf(id))),
    );
  }
}

async function packagesOf(db: Db, ids: string[]): Promise<Map<string, Parcel>> {
  const projection = { state: 1, orderId: 1, parts: 1, shipments: 1 };
  const packages = await db
    .collection<Parcel>('packages')
    .find({ _id: { $in: ids } }, { projection })
    .toArray();
  return new Map(packages.map((parcel) => [parcel._id, parcel]));
}

/** A package only ever learns from the platform. So when it is read first, it cannot be ahead of a sound order. */
async function reexamine({ deployment, findings }: Audit, platform: OrderSource, suspects: string[]): Promise<void> {
  for (const ids of chunked(suspects, QUERIES_AT_ONCE)) {
    const packages = await packagesOf(deployment.db, ids);
    const judged = ids.map(async (id) => {
      const answer = await platform.query(id);
      if (answer.outcome === 'unknown') throw new Error(`The platform did not answer about ${id}: ${answer.cause}`);
      return judgeOrder(id, packages.get(id), answer.outcome === 'order' ? answer.order : null);
    });
    for (const suspicion of (await Promise.all(judged)).flat()) findings.add(suspicion);
  }
}

/** An order that is ahead of its package is no fault: a callback or the next query will tell. */
function judgeOrder(subject: string, parcel: Parcel | undefined, order: PlatformOrder | null): Suspicion[] {
  if (!order) {
    const detail = `It is ${parcel?.state} as order ${parcel?.orderId}, which the platform does not know.`;
    return parcel?.orderId ? [{ kind: 'order-missing', subject, detail }] : [];
  }
  const left = order.shipments.flatMap((shipment) => shipment.sns);
  if (!parcel || parcel.state === 'cancelled') {
    if (order.status === 'cancelled' && left.length === 0) return [];
    const what = `Order ${order.orderId} for ${someOf(order.items.map(({ sn }) => sn))} is ${order.status}`;
    return [
      {
        kind: 'orphan-order',
        subject,
        detail: `${what}, but ${parcel ? 'its package is cancelled' : 'it has no package'}.`,
      },
    ];
  }

  const details: string[] = [];
  if (parcel.orderId !== null && parcel.orderId !== order.orderId) {
    details.push(`It has order ${parcel.orderId}, but the platform calls that ${order.orderId}.`);
  }
  const packed = parcel.parts.flatMap(({ requestId, attempt, copies }) =>
    copies.flatMap(({ isbn, sns }) => sns.map((sn) => ({ sn, isbn, requestId, attempt }))),
  );
  const words = ({ sn, isbn, requestId, attempt }: OrderItem) => `${sn} (${isbn}, attempt ${attempt} of ${requestId})`;
  const content = difference('the package', packed.map(words), 'the order', order.items.map(words));
  if (content) details.push(`Of the copies to ship, ${content}.`);

  // departures.ts judges the other copies in a shipment.
  const own = new Set(packed.map(({ sn }) => sn));
  const shipped = [...new Set(left)].filter((sn) => own.has(sn));
  const known = parcel.shipments.flatMap((shipment) => shipment.sns).filter((sn) => own.has(sn));
  const isClosed = parcel.state === 'shipped';
  const differs = isClosed
    ? difference('the package', known, 'the order', shipped)
    : difference('the package', without(known, shipped), 'the order', []);
  if (differs) details.push(`Of the copies that left, ${differs}.`);
  if (isClosed && order.status === 'open' && known.length < own.size)
    details.push('It is closed, but its order is open.');
  return details.map((detail) => ({ kind: 'order-differs', subject, detail }));
}
