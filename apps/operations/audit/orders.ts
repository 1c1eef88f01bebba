// The platform's orders against the packages.
import type { Db } from 'mongodb';
import type { Package } from '../../../processors/dispatch/index.js';
import { chunked, inBatches } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { loadPlatforms } from '../../../src/platform/load.js';
import type { OrderItem, Platform, PlatformOrder } from '../../../src/platform/platform.js';
import { DEFAULT_PLATFORM, routeOf } from '../../../src/platform/routes.js';
import type { Audit } from './context.js';
import { checkDepartures } from './departures.js';
import { difference, someOf, without, type Suspicion } from './findings.js';
import { Tally } from './tally.js';

export type OrderSource = Pick<Platform, 'ordersSince' | 'query' | 'movementsSince' | 'onHand'>;
type Parcel = Pick<Package, '_id' | 'state' | 'orderId' | 'parts' | 'shipments' | 'platform' | 'platformAddress'>;

const SIMULATED_ORDERS = 'simulatedPlatformOrders';
/** It starts with the token of the deployment that sealed the package. */
const PACKAGE_ID = /^PKG-([^-]+)-\d+-\d+$/;
const ITEMS_PER_BATCH = 10_000;
const QUERIES_AT_ONCE = 8;

/** By name, the platforms that are set. The default may also be a simulator that keeps its orders in this database. */
export async function findOrderSources({ config, db }: Pick<Deployment, 'config' | 'db'>) {
  const sources = new Map<string, OrderSource>(await loadPlatforms(config.platforms));
  const simulated = sources.has(DEFAULT_PLATFORM) ? null : await findSimulated(db);
  return simulated ? sources.set(DEFAULT_PLATFORM, simulated) : sources;
}

async function findSimulated(db: Db): Promise<OrderSource | null> {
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

export async function checkOrders(audit: Audit, name: string, platform: OrderSource): Promise<void> {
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
      audit,
      name,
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
    await reexamine(audit, name, platform, suspects);
    await checkDepartures(
      audit,
      orders.filter(({ packageId }) => !isForeign(packageId)),
    );
    audit.count('orders', orders.length);
  }

  // What is left are the packages whose orders the list did not have.
  if (changes) return reexamine(audit, name, platform, [...unlisted]);
  const ordered = () =>
    db.collection<Parcel>('packages').find({ orderId: { $ne: null } }, { projection: ROUTE, batchSize: 5_000 });
  for await (const parcel of ordered()) if (isAt(audit, name, parcel)) listed.enter(-1, parcel._id, '');
  const uneven = new Set(listed.unevenBuckets());
  if (uneven.size === 0) return;
  for await (const batch of inBatches(ordered(), 1_000)) {
    await reexamine(
      audit,
      name,
      platform,
      batch.map(({ _id }) => _id).filter((id) => uneven.has(Tally.bucketOf(id))),
    );
  }
}

const ROUTE = { platform: 1, platformAddress: 1 };

function isAt({ deployment }: Audit, name: string, parcel: Parcel): boolean {
  return (routeOf(deployment.config.platforms, parcel)?.name ?? parcel.platform) === name;
}

/** Only those of this platform. */
async function packagesOf(audit: Audit, name: string, ids: string[]): Promise<Map<string, Parcel>> {
  const projection = { state: 1, orderId: 1, parts: 1, shipments: 1, ...ROUTE };
  const packages = await audit.deployment.db
    .collection<Parcel>('packages')
    .find({ _id: { $in: ids } }, { projection })
    .toArray();
  return new Map(packages.filter((it) => isAt(audit, name, it)).map((parcel) => [parcel._id, parcel]));
}

/** A package only ever learns from the platform. So when it is read first, it cannot be ahead of a sound order. */
async function reexamine(audit: Audit, name: string, platform: OrderSource, suspects: string[]): Promise<void> {
  for (const ids of chunked(suspects, QUERIES_AT_ONCE)) {
    const packages = await packagesOf(audit, name, ids);
    const judged = ids.map(async (id) => {
      const answer = await platform.query(id);
      if (answer.outcome === 'unknown') throw new Error(`The platform did not answer about ${id}: ${answer.cause}`);
      return judgeOrder(id, packages.get(id), answer.outcome === 'order' ? answer.order : null);
    });
    for (const suspicion of (await Promise.all(judged)).flat()) audit.findings.add(suspicion);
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
