// Decides which requests the restored database has wrong, and rewrites them.
import type { Package } from '../../../processors/dispatch/package.js';
import type { Copy } from '../../../processors/matching/records.js';
import { hasShipped, unknownRequest, wasUndone } from '../../../processors/requests/request.js';
import type { Ending, Request, RequestState } from '../../../processors/requests/request.js';
import { RequestContext } from '../../../processors/requests/rules/context.js';
import { chunked, groupBy, required } from '../../../src/collections.js';
import type { Copies, Reserve } from '../../../src/contract/types.js';
import type { OrderItem, PlatformOrder } from '../../../src/platform/platform.js';
import { Documents } from '../../../src/engine/documents.js';
import type { Offline } from '../procedures/offline.js';
import type { Evidence } from './evidence.js';
import { RESTORED, rewrite, shareOf, withTerms, type Share, type Target } from './rewrite.js';

const REQUESTS_PER_STEP = 200;

type OrderedShare = Share & { attempt: number };

/** `standing` are the request's shares in packages that the database knows and the platform may ship. */
type Aim = (request: Request, standing: Share[], wasSent: boolean) => Target | null;

export function copiesByIsbn(items: OrderItem[]): Copies[] {
  const groups = groupBy(items, (item) => item.isbn);
  return Array.from(groups, ([isbn, group]) => ({ isbn, sns: group.map((item) => item.sn) }));
}

/** Gives each request the orders that were made for it, or else the attempt and the end that upstream was told. */
export function catchUpRequests(offline: Offline, evidence: Evidence, lost: PlatformOrder[]): Promise<string[]> {
  const ordered = new Map<string, OrderedShare[]>();
  for (const { packageId, orderId, items } of lost.filter((order) => order.status !== 'cancelled')) {
    for (const [requestId, own] of groupBy(items, (item) => item.requestId)) {
      const { attempt } = required(own[0], 'item');
      const copies = copiesByIsbn(own);
      const share = { attempt, packageId, orderId, copies, trackingNumbers: [], missing: [] };
      ordered.set(requestId, [...(ordered.get(requestId) ?? []), { ...share, status: 'ordered' }]);
    }
  }

  const aim: Aim = (request, standing) => {
    const all = ordered.get(request._id) ?? [];
    const attempt = Math.max(0, ...all.map((share) => share.attempt));
    if (attempt >= Math.max(1, request.attempt)) {
      const shares = all.flatMap(({ attempt: its, ...share }) => (its === attempt ? share : []));
      const isSame = attempt === request.attempt;
      const has = ({ packageId }: Share) =>
        request.parts.some((part) => part.packageId === packageId && ['ordered', 'shipped'].includes(part.status));
      if (isSame && shares.every(has)) return null;
      const others = standing.filter(({ packageId }) => isSame && !shares.some((it) => it.packageId === packageId));
      return { attempt, shares: [...others, ...shares], ended: null };
    }

    const told = evidence.told.get(request._id);
    if (!told || told.attempt < request.attempt || hasShipped(request.state)) return null;
    const isLater = told.attempt > request.attempt;
    if (!wasUndone(told.state as RequestState)) {
      // The replay of its reserve starts a first attempt, but only chance would end that attempt as it ended before.
      return isLater && told.attempt > 1 ? { attempt: told.attempt, shares: [], ended: null } : null;
    }
    // An order that came up empty ends by itself, and leaves its copies in quarantine.
    if (!isLater && (wasUndone(request.state) || told.reason === 'short-shipment')) return null;
    const ended = { state: told.state as Ending['state'], reason: told.reason ?? RESTORED, detail: told.detail };
    return { attempt: told.attempt, shares: [], ended };
  };
  return rewriteAll(offline, evidence, new Set([...ordered.keys(), ...evidence.told.keys()]), aim, ordered);
}

/** Takes these SNs from the requests that hold them. Each keeps its other orders, or is matched again if it can be. */
export async function displace(offline: Offline, evidence: Evidence, holders: Set<string>, sns: Set<string>) {
  const aim: Aim = ({ attempt, ending }, standing, wasSent) => {
    const shares = standing.filter(({ copies }) => copies.every((line) => line.sns.every((sn) => !sns.has(sn))));
    const ended = ending ?? (wasSent ? { state: 'cancelled' as const, reason: RESTORED, detail: null } : null);
    return { attempt, shares, ended };
  };
  // One at a time, or what one releases could be allocated to the backorder that the next is giving up.
  for (const holder of holders) await rewriteAll(offline, evidence, new Set([holder]), aim);
}

/** Returns the ids of those that it changed. */
async function rewriteAll(
  offline: Offline,
  { orders, commands }: Evidence,
  requestIds: Set<string>,
  aim: Aim,
  ordered = new Map<string, Share[]>(),
): Promise<string[]> {
  const { config: policy, layout } = offline.site;
  const changed: string[] = [];
  for (const ids of chunked(requestIds, REQUESTS_PER_STEP)) {
    await offline.change('requests', async (step) => {
      const requests = new Documents<Request>('requests', offline.store);
      const packages = new Documents<Package>('packages', offline.store);
      await requests.load(ids);
      await packages.load(ids.flatMap((id) => requests.get(id)?.parts.flatMap((part) => part.packageId ?? []) ?? []));

      for (const id of ids) {
        const partition = offline.partitionOf(id);
        const stored = requests.get(id) ?? unknownRequest(id, partition, step.now);
        const sent = stored.parts.flatMap((part) => {
          const parcel = part.packageId === null ? null : packages.get(part.packageId);
          return parcel && parcel.state !== 'sealed' && parcel.state !== 'cancelled' ? { part, parcel } : [];
        });
        const standing = sent
          .filter(({ parcel }) => orders.get(parcel._id)?.status !== 'cancelled')
          .map(({ part, parcel }) => shareOf(stored, part, parcel._id));
        const target = aim(stored, standing, sent.length > 0);
        if (!target) continue;

        const own = commands.get(id) ?? [];
        let before: Request | null = stored;
        if (stored.state === 'unknown') {
          const circumstances = { now: step.now, partition, policy, layout };
          const reserves = own.filter((command) => command.kind === 'Reserve');
          before = withTerms(stored, reserves, circumstances);
          if (!before && ordered.has(id)) {
            before = withTerms(stored, [await standInReserve(offline, stored, target.shares)], circumstances);
          }
        }
        if (!before) continue;

        const context = new RequestContext(before, step.now, policy, layout);
        rewrite(context, target, own);
        requests.set(id, context.request);
        for (const outgoing of context.out) step.send(partition, outgoing);
        renumber(packages, context.request, standing);
        changed.push(id);
      }
      return [...requests.writes(), ...packages.writes()];
    });
  }
  return changed;
}

/** A package that the request stays in must name it by its new part and round. */
function renumber(packages: Documents<Package>, { _id, parts }: Request, standing: Share[]): void {
  parts.forEach(({ packageId, round }, part) => {
    const parcel = packageId !== null && standing.some((it) => it.packageId === packageId) && packages.get(packageId);
    if (!parcel) return;
    const renumbered = parcel.parts.map((entry) => (entry.requestId === _id ? { ...entry, part, round } : entry));
    packages.set(parcel._id, { ...parcel, parts: renumbered });
  });
}

/** For an order whose reserve Kafka no longer has. It keeps the id taken, so the request cannot ship again. */
async function standInReserve({ site, store }: Offline, blank: Request, shares: Share[]): Promise<Reserve> {
  const copies = shares.flatMap((share) => share.copies);
  const [sample] = await store.find<Copy>('copies', copies[0]?.sns.slice(0, 1) ?? []);
  const types = [...site.config.businessTypes];
  const [businessType] = required(types.find(([, type]) => type.condition === sample?.condition) ?? types[0], 'type');
  const lines = Array.from(
    groupBy(copies, (line) => line.isbn),
    ([isbn, group]) => ({ isbn, quantity: group.flatMap((line) => line.sns).length, sns: [] }),
  );
  return {
    kind: 'Reserve',
    requestId: blank._id,
    commandId: null,
    source: null,
    businessType,
    address: blank.address,
    lines,
    fill: 'all',
    autoConfirm: false,
    warehouse: sample?.warehouse ?? null,
    supplier: null,
    metadata: [],
  };
}
