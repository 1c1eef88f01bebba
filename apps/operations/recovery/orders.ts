// Takes the platform's orders into the database: their copies first, and then their packages.
import type { Package } from '../../../processors/dispatch/package.js';
import { decide } from '../../../processors/dispatch/rules/decide.js';
import { unknownRequest, type Request } from '../../../processors/requests/request.js';
import { chunked, groupBy, required } from '../../../src/collections.js';
import type { PlatformOrder } from '../../../src/platform/platform.js';
import { Documents } from '../../../src/engine/documents.js';
import type { Offline } from '../procedures/offline.js';
import type { Claims } from './claims.js';
import { copiesByIsbn } from './requests.js';

const COPIES_PER_STEP = 5_000;

/**
 * A `lost` order is one of which the database does not know that it was made.
 * An `open` one it knows, and has not seen end.
 */
export async function sortOrders({ store }: Offline, orders: Map<string, PlatformOrder>) {
  const stored = await store.find<Package>('packages', [...orders.keys()], ['state']);
  const states = new Map(stored.map(({ _id, state }) => [_id, state]));
  const lost: PlatformOrder[] = [];
  const open: PlatformOrder[] = [];
  for (const order of orders.values()) {
    const state = states.get(order.packageId);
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
export async function adopt(offline: Offline, claims: Claims, lost: PlatformOrder[]): Promise<void> {
  for (const wave of inWaves(lost)) {
    for (const orders of chunked(wave, COPIES_PER_STEP, (order) => 20 + order.items.length)) {
      const ids = new Set(orders.flatMap(({ items }) => items.map((item) => item.requestId)));
      const requests = new Map((await offline.store.find<Request>('requests', [...ids])).map((it) => [it._id, it]));
      await claims.claim(
        orders.flatMap(({ packageId, items, status }) =>
          items.flatMap((item) => {
            const request = requests.get(item.requestId);
            const isItsOwn = request?.parts.some((part) => part.packageId === packageId) ?? false;
            return request && isItsOwn && status !== 'cancelled' ? { ...item, request } : [];
          }),
        ),
      );
      await offline.change('dispatch', async ({ now }) => {
        const packages = new Documents<Package>('packages', offline.store);
        await packages.load(orders.map((order) => order.packageId));
        for (const order of orders) packages.set(order.packageId, packageFor(offline, order, requests, now));
        return packages.writes();
      });
      await learn(offline, orders);
    }
  }
}

/** A copy that came back and left again is in two orders. The second must wait until the first has shipped. */
function inWaves(orders: PlatformOrder[]): PlatformOrder[][] {
  const waves: PlatformOrder[][] = [];
  const nextWave = new Map<string, number>();
  for (const order of orders) {
    const sns = order.status === 'cancelled' ? [] : order.items.map((item) => item.sn);
    const wave = sns.reduce((latest, sn) => Math.max(latest, nextWave.get(sn) ?? 0), 0);
    for (const sn of sns) nextWave.set(sn, wave + 1);
    (waves[wave] ??= []).push(order);
  }
  return waves;
}

function packageFor(offline: Offline, order: PlatformOrder, requests: Map<string, Request>, now: number): Package {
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
  const partition = offline.partitionOf(packageId);
  const { terms, address } = requests.get(parts[0]?.requestId ?? '') ?? unknownRequest('', partition, now);
  const { warehouse, businessType } = terms;
  const sealed = { kind: 'Sealed', packageId, warehouse, businessType, address, parts } as const;
  const { parcel } = decide(null, sealed, { now, partition, policy: offline.site.config.platform });
  return { ...required(parcel, 'package'), state: 'ordered', orderId };
}
