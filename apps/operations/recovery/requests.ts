// Tells each request what the evidence says about it. Its own rules decide what follows.
import { findStandings } from '../../../processors/dispatch/index.js';
import { findCopies } from '../../../processors/matching/index.js';
import { copiesByIsbn, inRecovery, loadRequests, type LostOrder } from '../../../processors/requests/index.js';
import { chunked, groupBy, required } from '../../../src/collections.js';
import { NO_ADDRESS } from '../../../src/contract/address.js';
import type { Reserve } from '../../../src/contract/types.js';
import type { OrderItem, PlatformOrder } from '../../../src/platform/platform.js';
import type { Offline } from '../procedures/offline.js';
import type { Site } from '../procedures/procedure.js';
import { leftElsewhere, type Evidence } from './evidence.js';

const REQUESTS_PER_STEP = 200;

/** By request id. */
export type LostOrders = Map<string, LostOrder[]>;

export async function lostOrdersOf({ db }: Site, evidence: Evidence, lost: PlatformOrder[]): Promise<LostOrders> {
  const ordered: LostOrders = new Map();
  const moves = groupBy(evidence.operations, ({ sn }) => sn);
  for (const { packageId, orderId, items } of lost.filter((order) => order.status !== 'cancelled')) {
    const known = await findCopies(
      db,
      items.map(({ sn }) => sn),
    );
    const placed = ({ isbn, sn }: OrderItem) => {
      const places = [...(moves.get(sn) ?? []).toReversed(), known.get(sn)];
      return {
        isbn,
        sn,
        warehouse: places.find((it) => it?.warehouse)?.warehouse ?? null,
        grade: places.find((it) => it?.grade)?.grade ?? null,
      };
    };
    const isLost = ({ sn }: OrderItem) => leftElsewhere(evidence, packageId, sn);
    for (const [requestId, own] of groupBy(items, (item) => item.requestId)) {
      const copies = own.filter((item) => !isLost(item)).map(placed);
      const lost = own.filter(isLost).map(({ isbn, sn }) => ({ isbn, sn, offered: null }));
      const order = { attempt: required(own[0], 'item').attempt, packageId, orderId, copies, lost };
      ordered.set(requestId, [...(ordered.get(requestId) ?? []), order]);
    }
  }
  return ordered;
}

/** Returns the ids of the requests that changed. */
export async function catchUpRequests(offline: Offline, evidence: Evidence, ordered: LostOrders): Promise<string[]> {
  const ids = new Set([...ordered.keys(), ...evidence.told.keys(), ...(await inRecovery(offline.site.db))]);
  return restore(offline, evidence, ids, ordered, null);
}

export async function letRequestsGoOn(offline: Offline): Promise<void> {
  for (const ids of chunked(await inRecovery(offline.site.db), REQUESTS_PER_STEP))
    await offline.deliver(
      'requests',
      ids.map((requestId) => ({ key: requestId, message: { kind: 'Recovered', requestId } })),
    );
}

/** Takes these SNs from the requests that hold them. Each keeps its other orders, or is matched again if it can be. */
export async function displace(offline: Offline, evidence: Evidence, holders: Set<string>, sns: Set<string>) {
  // One at a time, or what one releases could be allocated to the backorder that the next is giving up.
  for (const holder of holders) await restore(offline, evidence, [holder], new Map(), sns);
}

async function restore(
  offline: Offline,
  evidence: Evidence,
  requestIds: Iterable<string>,
  ordered: LostOrders,
  surrender: Set<string> | null,
): Promise<string[]> {
  const { db } = offline.site;
  const changed: string[] = [];
  for (const ids of chunked(requestIds, REQUESTS_PER_STEP)) {
    const before = await loadRequests(db, ids);
    const packagesOf = (id: string) => before.get(id)?.parts.flatMap((part) => part.packageId ?? []) ?? [];
    const packages = await findStandings(db, ids.flatMap(packagesOf));
    const wasSent = (id: string) => !['sealed', 'cancelled'].includes(packages.get(id)?.state ?? 'sealed');
    const messages = ids.map(async (requestId) => {
      const orders = ordered.get(requestId) ?? [];
      const standIn = orders.length > 0 ? [await standInReserve(offline.site, requestId, orders)] : [];
      const commands = [...(evidence.commands.get(requestId) ?? []), ...standIn];
      const mayShip = (id: string) => [id, evidence.orders.get(id)?.status !== 'cancelled'] as const;
      const sent = new Map(packagesOf(requestId).filter(wasSent).map(mayShip));
      const told = evidence.told.get(requestId) ?? null;
      return {
        key: requestId,
        message: { kind: 'Restore', requestId, told, commands, orders, sent, surrender } as const,
      };
    });
    await offline.deliver('requests', await Promise.all(messages));
    for (const [id, { version }] of await loadRequests(db, ids))
      if (version !== before.get(id)?.version) changed.push(id);
  }
  return changed;
}

/** For an order whose reserve Kafka no longer has. It keeps the id taken, so the request cannot ship again. */
async function standInReserve(site: Site, requestId: string, orders: LostOrder[]): Promise<Reserve> {
  const copies = copiesByIsbn(orders.flatMap((order) => [...order.copies, ...order.lost]));
  const [sample] = (await findCopies(site.db, copies[0]?.sns.slice(0, 1) ?? [])).values();
  const types = [...site.config.businessTypes];
  const [businessType] = required(types.find(([, type]) => type.condition === sample?.condition) ?? types[0], 'type');
  const lines = copies.map(({ isbn, sns }) => ({ isbn, quantity: sns.length, sns: [], grades: [] }));
  return {
    kind: 'Reserve',
    requestId,
    commandId: null,
    source: null,
    actor: null,
    businessType,
    address: NO_ADDRESS,
    shipping: null,
    lines,
    fill: 'all',
    autoConfirm: false,
    warehouse: sample?.warehouse ?? null,
    warehouses: null,
    split: true,
    holdUntil: null,
    express: false,
    supplier: null,
    metadata: [],
  };
}
