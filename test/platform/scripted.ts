import { randomUUID } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';
import { SECRET, startStub } from './fixtures.js';

/** A system whose platform ships only when a test says so, and whatever SNs the test names. */
export async function openWithScriptedPlatform(settings = {}) {
  const orders = new Map();
  /** By request id, the SNs that have left by the time its create is answered. */
  const atOnce = new Map();
  /** The SNs that it does not know, and by warehouse the reason for which it refuses every order. */
  const [unknownSns, refusing] = [new Set(), new Map()];
  const refusals = new Map();
  const orderOf = (requestId) =>
    [...orders.values()].findLast(({ items }) => items.some((item) => item.requestId === requestId));

  function ship(requestId, sns, { final = true } = {}) {
    const order = orderOf(requestId);
    const shipment = { trackingNumber: `TRK-${requestId}-${order.shipments.length}`, carrier: 'Example Post', sns };
    Object.assign(order, { status: final ? 'shipped' : 'open', shipments: [...order.shipments, shipment] });
    return { packageId: order.packageId, orderId: order.orderId, type: 'shipped', ...shipment, final };
  }

  function create({ packageId, warehouse, items, address, shipping }) {
    const sns = items.map(({ sn }) => sn).filter((sn) => unknownSns.has(sn));
    const refusal = refusing.has(warehouse)
      ? { reason: refusing.get(warehouse) }
      : sns.length > 0 && { reason: 'unknown-copy', sns };
    if (refusal && !orders.has(packageId) && !refusals.has(packageId)) refusals.set(packageId, refusal);
    if (refusals.has(packageId)) return [422, refusals.get(packageId)];
    if (!orders.has(packageId)) {
      orders.set(packageId, {
        packageId,
        orderId: `PO-${orders.size}`,
        status: 'open',
        warehouse,
        items,
        shipments: [],
        address,
        shipping,
      });
      const [{ requestId }] = items;
      if (atOnce.has(requestId)) ship(requestId, atOnce.get(requestId));
    }
    return [200, orders.get(packageId)];
  }

  function answer({ method, url, body }) {
    const [, , packageId, action] = url.split('?')[0].split('/');
    if (!packageId && method === 'POST') return create(JSON.parse(body));
    if (!packageId) return [200, { orders: [...orders.values()], nextCursor: null }];
    const order = orders.get(packageId);
    if (!order) return [404, {}];
    if (action !== 'cancel') return [200, order];
    if (order.isPicked || order.shipments.length > 0) return [409, { reason: 'already-picking' }];
    return [200, Object.assign(order, { status: 'cancelled' })];
  }

  const stub = await startStub((response, call) => {
    const [status, body] = answer(call);
    response.writeHead(status).end(JSON.stringify(body));
  });
  const system = await openSystem({
    OUTBOUND_PLATFORM_URL: stub.url,
    OUTBOUND_PLATFORM_POLL: '100ms',
    OUTBOUND_WEBHOOK_SECRET: SECRET,
    ...settings,
  });
  let worker;
  return {
    ...system,
    platform: {
      atOnce,
      unknownSns,
      refusing,
      refusals,
      orders,
      orderOf,
      /** The request's latest order, once it is open and `fits`. */
      untilOpen: (requestId, fits = Boolean) =>
        until(`${requestId} has an open order`, () => {
          const order = orderOf(requestId);
          return order?.status === 'open' && fits(order) && { ...order, sns: order.items.map(({ sn }) => sn) };
        }),
      /** Returns the callback that would tell of it. */
      ship,
      /** From now on it refuses to cancel the order. */
      pick: (requestId) => (orderOf(requestId).isPicked = true),
      async callBack(callback) {
        const [id, now] = [randomUUID(), new Date()];
        const body = JSON.stringify({ callbackId: id, ...callback });
        const headers = {
          'webhook-id': id,
          'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
          'webhook-signature': new Webhook(SECRET).sign(id, now, body),
        };
        const response = await fetch(worker.callbackUrl, { method: 'POST', headers, body });
        if (!response.ok) throw new Error(await response.text());
      },
    },
    run: async () => (worker = await system.run({ simulator: undefined })),
    close: () => system.close().finally(() => stub.close()),
  };
}
