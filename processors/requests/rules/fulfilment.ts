// Sends a confirmed attempt's copies to packing, and follows each part to the platform.
import { chunked, groupBy, required } from '../../../src/collections.js';
import type {
  CancelRefused,
  Copies,
  GradedShare,
  OrderCancelled,
  Ordered,
  OrderShipped,
  Packed,
  Shipment,
  Withdrawn,
} from '../../../src/contract/types.js';
import { isTravelling, type Compensation, type Part } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, hasUnpacked, unpackedCopies } from './copies.js';
import { destinationKey } from './destination.js';
import { beginEnding } from './ending.js';
import { withTracking } from './events.js';
import { addPart, askBack, emptyPart, isAwaited, partRef, updatePart } from './parts.js';

export type PartMessage = Withdrawn | Packed | Ordered | CancelRefused | OrderCancelled | OrderShipped;

/** Sends the copies that are in no part to packing, if the attempt may go on. */
export function packIfDue(context: RequestContext): boolean {
  const { request } = context;
  const { state, confirmed, paused, change, ending, terms } = request;
  const holdsAll = ['reserved', 'pending-merge', 'packed', 'ordered'].includes(state) && request.toMatch.length === 0;
  if (!confirmed || !holdsAll || paused || change || ending || !hasUnpacked(request)) return false;
  request.deadline = null;
  const gradesFor = new Map(request.lines.flatMap(({ sns, grades }) => (grades ? sns.map((sn) => [sn, grades]) : [])));
  for (const [warehouse, copies] of groupBy(unpackedCopies(request), (copy) => copy.warehouse)) {
    for (const some of chunked(copies, terms.packageSize)) {
      const byLine = groupBy(some, ({ sn }) => gradesFor.get(sn));
      const graded = [...byLine].flatMap(([grades, own]) => (grades ? { grades, sns: own.map(({ sn }) => sn) } : []));
      pack(context, warehouse, copiesByIsbn(some), graded);
    }
  }
  return true;
}

function pack(context: RequestContext, warehouse: string, copies: Copies[], graded: GradedShare[]): void {
  const { address, shipping, express, terms } = context.request;
  const { businessType, packageSize } = terms;
  const key = destinationKey(warehouse, businessType, address, shipping);
  const index = addPart(context, { copies, warehouse, destinationKey: key, status: 'pending-merge' });
  const content = { ...partRef(context, index), copies, graded };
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
  const { ending, parts } = context.request;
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
  if (ending) return release(context, index, ending.reason);
  if (isAwaited(part)) return emptyPart(context, index);
  if (message.kind === 'OrderCancelled' && message.cause !== 'requested') {
    // The platform dropped the order by itself. Packing it again would meet the same end, so the attempt is undone.
    const reason = message.cause === 'platformRefused' ? 'platform-refused' : 'platform-cancelled';
    release(context, index, reason);
    return beginEnding(context, { state: 'cancelled', reason, detail: message.detail, cancel: null });
  }
  // The package was cancelled for another request's sake. This one keeps its copies.
  context.compensate({
    action: 'repack',
    cause: 'package-cancelled',
    part: index,
    packageId: part.packageId,
    copies: part.count,
  });
  emptyPart(context, index);
}

function announceParcel(context: RequestContext, part: Part, { trackingNumber, carrier, sns }: Shipment): void {
  const sent = { ...part, packageId: required(part.packageId, 'package of a shipped part') };
  context.tell('parcel-shipped', {
    sns,
    parcel: withTracking(sent, trackingNumber ? [{ trackingNumber, carrier }] : []),
  });
}

function release(context: RequestContext, index: number, reason: string): void {
  const { copies, packageId, count } = updatePart(context, index, { status: 'released' });
  context.giveBack(copies, reason);
  if (copies.length > 0)
    context.compensate({ action: 'release-copies', cause: reason, part: index, packageId, copies: count });
}
