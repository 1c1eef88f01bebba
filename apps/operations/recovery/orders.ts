// Takes the platform's orders into the database: their copies first, and then their packages.
import { findStandings, type Adopt } from '../../../processors/dispatch/index.js';
import { copiesByIsbn, loadRequests, type Request } from '../../../processors/requests/index.js';
import { chunked, groupBy, required } from '../../../src/collections.js';
import { NO_ADDRESS } from '../../../src/contract/address.js';
import type { PlatformOrder } from '../../../src/platform/platform.js';
import type { Offline } from '../procedures/offline.js';
import type { Site } from '../procedures/procedure.js';
import type { Claims } from './claims.js';
import { leftElsewhere, type Evidence } from './evidence.js';

const COPIES_PER_STEP = 5_000;

/**
 * A `lost` order is one of which the database does not know that it was made.
 * An `open` one it knows, and has not seen end.
 */
export async function sortOrders(site: Site, orders: Map<string, PlatformOrder>) {
  const stored = await findStandings(site.db, [...orders.keys()]);
  const lost: PlatformOrder[] = [];
  const open: PlatformOrder[] = [];
  for (const order of orders.values()) {
    const state = stored.get(order.packageId)?.state;
    if (state === 'creating' || state === 'ordered') open.push(order);
    else if (state === undefined || (state !== 'shipped' && order.status !== 'cancelled')) lost.push(order);
  }
  return { lost, open };
}

/** Tells dispatch what the platform says, as the answer to a call that it no longer waits for. */
export function learn(offline: Offline, orders: PlatformOrder[]): Promise<void> {
  return offline.deliver(
    'dispatch',
    orders.map((order) => {
      const { packageId } = order;
      return {
        key: packageId,
        message: { kind: 'Answered', packageId, call: -1, answer: { outcome: 'order', order } },
      };
    }),
  );
}

/** A cancelled order is kept too, so that its callback is recognised when it is replayed. */
export async function adopt(
  offline: Offline,
  claims: Claims,
  evidence: Evidence,
  lost: PlatformOrder[],
): Promise<void> {
  for (const wave of inWaves(lost)) {
    for (const orders of chunked(wave, COPIES_PER_STEP, (order) => 20 + order.items.length)) {
      const ids = new Set(orders.flatMap(({ items }) => items.map((item) => item.requestId)));
      const requests = await loadRequests(offline.site.db, [...ids]);
      await claims.claim(
        orders.flatMap(({ packageId, items, status }) =>
          items.flatMap((item) => {
            const request = requests.get(item.requestId);
            const part = request?.parts.find((part) => part.packageId === packageId);
            const isThere = status !== 'cancelled' && !leftElsewhere(evidence, packageId, item.sn);
            return request && part && isThere ? { ...item, request, warehouse: part.warehouse } : [];
          }),
        ),
      );
      await offline.deliver(
        'dispatch',
        orders.map((order) => ({ key: order.packageId, message: adoptionOf(order, requests) })),
      );
      await claims.bringBack(orders);
      await learn(offline, orders);
    }
  }
}

/** A copy that came back and left again is in two orders. The second must wait until the first has shipped. */
function inWaves(orders: PlatformOrder[]): PlatformOrder[][] {
  const waves: PlatformOrder[][] = [];
  const nextWave = new Map<string, number>();
  for (const order of orders) {
    const sns =
      order.status === 'cancelled'
        ? []
        : [...order.items.map((item) => item.sn), ...order.shipments.flatMap(({ sns }) => sns)];
    const wave = sns.reduce((latest, sn) => Math.max(latest, nextWave.get(sn) ?? 0), 0);
    for (const sn of sns) nextWave.set(sn, wave + 1);
    (waves[wave] ??= []).push(order);
  }
  return waves;
}

function adoptionOf(order: PlatformOrder, requests: Map<string, Request>): Adopt {
  const { packageId, orderId, items } = order;
  const parts = Array.from(
    groupBy(items, (item) => item.requestId),
    ([requestId, own]) => {
      const known = requests.get(requestId)?.parts ?? [];
      const index = known.findIndex((part) => part.packageId === packageId);
      // No request listens to round 0.
      const ref = { part: Math.max(index, 0), round: known[index]?.round ?? 0 };
      return { requestId, attempt: required(own[0], 'item').attempt, ...ref, copies: copiesByIsbn(own) };
    },
  );
  const first = requests.get(parts[0]?.requestId ?? '');
  const { terms, address = NO_ADDRESS, shipping = null } = first ?? {};
  const businessType = terms?.businessType ?? '';
  const warehouse = first?.parts.find((part) => part.packageId === packageId)?.warehouse ?? terms?.warehouse ?? '';
  // A request may have asked for its part back while dispatch did not know the order.
  const cancelFor = parts
    .filter(({ requestId, part, round }) => round > 0 && requests.get(requestId)?.parts[part]?.recall)
    .map(({ requestId, attempt, part, round }) => ({ requestId, attempt, part, round }));
  return { kind: 'Adopt', packageId, orderId, warehouse, businessType, address, shipping, parts, cancelFor };
}
