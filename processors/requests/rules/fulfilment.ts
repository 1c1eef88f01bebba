// Sends a confirmed attempt's copies to packing, and follows each part to the platform.
import { chunked, groupBy } from '../../../src/collections.js';
import type {
  CancelRefused,
  Copies,
  GradedShare,
  OrderCancelled,
  Ordered,
  OrderShipped,
  Packed,
  Withdrawn,
} from '../../../src/contract/types.js';
import { obstacle } from '../../../src/obstacles.js';
import { TRY_ELSEWHERE } from '../../../src/platform/refusals.js';
import { isTravelling, PACKAGES_PER_REQUEST, type Compensation, type Part } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, hasUnpacked, snsIn, unpackedCopies } from './copies.js';
import { destinationKey } from './destination.js';
import { beginEnding } from './ending.js';
import { addPart, announceParcel, askBack, emptyPart, isAwaited, partRef, releasePart, updatePart } from './parts.js';
import { onRefusedElsewhere } from './setbacks.js';
import { isObstructed, obstruct } from './waiting.js';

export type PartMessage = Withdrawn | Packed | Ordered | CancelRefused | OrderCancelled | OrderShipped;

/** Sends the copies that are in no part to packing, if the attempt may go on. */
export function packIfDue(context: RequestContext): boolean {
  const { request } = context;
  const { state, confirmed, paused, change, ending, terms, parts, toMatch, moves, late } = request;
  const isEarly = state === 'backordered' && terms.shipAvailable === true && parts.length < PACKAGES_PER_REQUEST;
  const mayGo = isEarly || ['reserved', 'pending-merge', 'packed', 'ordered'].includes(state);
  const isBusy = paused ?? change ?? ending ?? toMatch.length + moves.length + late.length > 0;
  if (!confirmed || !mayGo || isBusy || !hasUnpacked(request)) return false;
  // The replacements may only be had in another warehouse.
  if (parts.some(({ status, copies, lost }) => status === 'refused' && copies.length + lost.length > 0)) return false;
  if (!isEarly) request.deadline = null;
  const unpacked = unpackedCopies(request);
  const closed = [...new Set(unpacked.map(({ warehouse }) => warehouse))]
    .flatMap((name) => (context.warehouses.find(name)?.closed ? obstacle('warehouse', name) : []))
    .filter((it) => !request.obstacles.includes(it));
  if (closed.length > 0) {
    obstruct(context, closed);
    return true;
  }
  const free = request.obstacles.length > 0 ? unpacked.filter((copy) => !isObstructed(request, copy)) : unpacked;
  if (!isEarly && free.length < unpacked.length) {
    // A request has the state of its slowest copies.
    if (state !== 'reserved') context.enter('reserved');
    return false;
  }
  const gradesFor = new Map(request.lines.flatMap(({ sns, grades }) => (grades ? sns.map((sn) => [sn, grades]) : [])));
  for (const [warehouse, copies] of groupBy(free, (copy) => copy.warehouse)) {
    for (const some of chunked(copies, terms.packageSize)) {
      const byLine = groupBy(some, ({ sn }) => gradesFor.get(sn));
      const graded = [...byLine].flatMap(([grades, own]) => (grades ? { grades, sns: own.map(({ sn }) => sn) } : []));
      pack(context, warehouse, copiesByIsbn(some), graded);
    }
  }
  return free.length > 0;
}

function pack(context: RequestContext, warehouse: string, copies: Copies[], graded: GradedShare[]): void {
  const { address, shipping, express, terms, traceparent = null } = context.request;
  const { businessType, packageSize } = terms;
  const key = destinationKey(warehouse, businessType, address, shipping);
  // A backorder may send copies before it has them all.
  context.request.reservedAt ??= context.now;
  const index = addPart(context, { copies, warehouse, destinationKey: key, status: 'pending-merge' });
  const content = { ...partRef(context, index), copies, graded, traceparent };
  const windowMs = express ? 0 : terms.packingWindowMs;
  context.out.push({
    to: 'packing',
    key,
    value: {
      kind: 'Pack',
      destinationKey: key,
      warehouse,
      businessType,
      address,
      shipping,
      windowMs,
      packageSize,
      content,
    },
  });
}

export function onPartMessage(context: RequestContext, message: PartMessage): void {
  const { ending, parts, givenUp } = context.request;
  const index = message.part;
  const part = parts[index];
  if (part?.round !== message.round || !isTravelling(part)) return;
  const finish = (outcome: Compensation['outcome'], ...actions: Compensation['action'][]) =>
    context.finishCompensations(outcome, ({ part, action }) => part === index && actions.includes(action));
  switch (message.kind) {
    case 'Packed':
      updatePart(context, index, { status: 'packed', packageId: message.packageId });
      context.request.packageIds = [...context.request.packageIds, message.packageId];
      finish('done', 'repack');
      finish('overtaken', 'withdraw-from-package');
      if (part.recall !== null) askBack(context, index, part.recall);
      return;
    case 'Ordered':
      return void updatePart(context, index, { status: 'ordered', orderId: message.orderId });
    case 'CancelRefused':
      updatePart(context, index, { cancelRefusal: message.detail });
      return finish('refused', 'cancel-order');
    case 'OrderShipped':
      if (message.final) finish('overtaken', 'cancel-order');
      for (const shipment of message.shipments) announceParcel(context, part, shipment);
      return void updatePart(context, index, { news: [...part.news, message] });
    case 'OrderCancelled':
    case 'Withdrawn':
      break;
  }
  finish('done', 'withdraw-from-package', 'cancel-order', 'repack');
  const isCancelled = message.kind === 'OrderCancelled';
  const mayTryElsewhere = isCancelled && message.cause === 'platformRefused' && TRY_ELSEWHERE.has(message.detail);
  if (mayTryElsewhere && isToBlame(part, message.sns, ending !== null))
    return onRefusedElsewhere(context, index, message);
  if (ending) return releasePart(context, index, ending.reason);
  if (isAwaited(part)) return emptyPart(context, index);
  const isDropped = isCancelled && message.cause !== 'requested' && !mayTryElsewhere;
  if (isDropped || (isCancelled && givenUp === 'cancel')) {
    // Packing it again would meet the same end, or go against a cancel, so the attempt is undone.
    const reason = {
      requested: 'requested',
      platformRefused: 'platform-refused',
      platformCancelled: 'platform-cancelled',
    }[message.cause];
    releasePart(context, index, reason);
    return beginEnding(context, { state: 'cancelled', reason, detail: message.detail, cancel: null });
  }
  // The package was cancelled for another request's sake, or could not be ordered yet. This one keeps its copies.
  context.compensate({
    action: 'repack',
    cause: 'package-cancelled',
    part: index,
    packageId: part.packageId,
    copies: part.count,
  });
  emptyPart(context, index);
  const own = new Set([
    obstacle('warehouse', part.warehouse),
    ...part.copies.map(({ isbn }) => obstacle('book', isbn)),
  ]);
  if (isCancelled)
    obstruct(
      context,
      message.obstacles.filter((it) => own.has(it)),
    );
}

/** A refusal that names no copy is about the warehouse, which no longer matters to an attempt that is ending. */
function isToBlame({ copies }: Part, sns: string[], isEnding: boolean): boolean {
  const named = new Set(sns);
  return named.size === 0 ? !isEnding : snsIn(copies).some((sn) => named.has(sn));
}
