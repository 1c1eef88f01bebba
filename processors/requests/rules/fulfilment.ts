// A confirmed attempt travels in parts, one to a package. Each step here sits beside what undoes it.
import { chunked, groupBy, required, sumOf } from '../../../src/collections.js';
import type {
  CancelRefused,
  Copies,
  OrderCancelled,
  Ordered,
  OrderShipped,
  Packed,
  Withdrawn,
} from '../../../src/contract/types.js';
import { EMPTY_PART, isTravelling, type Compensation, type Part, type Request } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, hasUnpacked, unpackedCopies } from './copies.js';
import { destinationKey } from './destination.js';
import { beginEnding } from './ending.js';
import { matchAgain } from './reservation.js';

export type PartMessage = Withdrawn | Packed | Ordered | CancelRefused | OrderCancelled | OrderShipped;

/** Sends the copies that are in no part to packing, if the attempt may go on. */
export function packIfDue(context: RequestContext): boolean {
  const { request } = context;
  const { state, confirmed, paused, change, ending, terms } = request;
  const holdsAll = ['reserved', 'pending-merge', 'packed', 'ordered'].includes(state) && request.toMatch.length === 0;
  if (!confirmed || !holdsAll || paused || change || ending || !hasUnpacked(request)) return false;
  request.deadline = null;
  for (const [warehouse, copies] of groupBy(unpackedCopies(request), (copy) => copy.warehouse)) {
    for (const some of chunked(copies, terms.packageSize)) pack(context, warehouse, copiesByIsbn(some));
  }
  return true;
}

function pack(context: RequestContext, warehouse: string, copies: Copies[]): void {
  const { address, shipping, express, terms } = context.request;
  const { businessType, packageSize } = terms;
  const key = destinationKey(warehouse, businessType, address, shipping);
  const index = addPart(context, { copies, warehouse, destinationKey: key, status: 'pending-merge' });
  const content = { ...partRef(context, index), copies };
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

export function hastenParts(context: RequestContext): void {
  context.request.parts.forEach(({ status, destinationKey: key }, index) => {
    if (status === 'pending-merge')
      context.out.push({
        to: 'packing',
        key,
        value: { kind: 'Hasten', destinationKey: key, ...partRef(context, index) },
      });
  });
}

/** Puts a part in the first empty place. Its round tells its news from that of the part which was there before. */
export function addPart(context: RequestContext, fields: Partial<Part>): number {
  const { request } = context;
  const empty = request.parts.findIndex(({ status }) => status === 'unpacked');
  const index = empty < 0 ? request.parts.length : empty;
  const round = (request.parts[index]?.round ?? 0) + 1;
  const count = sumOf(fields.copies ?? [], ({ sns }) => sns.length);
  request.parts = request.parts.toSpliced(index, 1, { ...EMPTY_PART, round, count, ...fields });
  return index;
}

/** The attempt keeps the part's copies, and is matched again for those that the part has lost. */
export function emptyPart(context: RequestContext, index: number): void {
  matchAgain(
    context,
    partAt(context, index).lost.map(({ isbn }) => isbn),
  );
  updatePart(context, index, EMPTY_PART);
}

/** Asks for every part back. Its copies stay held until packing or the platform has agreed. */
export function recallParts(context: RequestContext, cause: string): void {
  context.request.parts.forEach((part, index) => {
    if (isTravelling(part)) recall(context, index, cause);
  });
}

export function recall(context: RequestContext, index: number, cause: string): void {
  const isAsked = isAwaited(partAt(context, index));
  updatePart(context, index, { recall: cause, cancelRefusal: null });
  if (!isAsked) askBack(context, index, cause);
}

function askBack(context: RequestContext, index: number, cause: string): void {
  const { packageId, count, destinationKey: key } = partAt(context, index);
  const ref = partRef(context, index);
  if (packageId)
    context.out.push({ to: 'dispatch', key: packageId, value: { kind: 'CancelOrder', packageId, ...ref } });
  else context.out.push({ to: 'packing', key, value: { kind: 'Withdraw', destinationKey: key, ...ref } });
  const action = packageId ? 'cancel-order' : 'withdraw-from-package';
  context.compensate({ action, cause, part: index, packageId, copies: count });
}

const isAwaited = (part: Part) => isTravelling(part) && part.recall !== null && part.cancelRefusal === null;

/** Some part has been asked back, and neither packing nor the platform has answered. */
export function isRecalling({ parts }: Request): boolean {
  return parts.some(isAwaited);
}

export function whyNotRecalled({ parts }: Request): { reason: string; detail: string } {
  const refusal = parts.find(isTravelling)?.cancelRefusal ?? null;
  if (refusal !== null) return { reason: 'cancel-refused', detail: refusal };
  return { reason: 'already-shipped', detail: 'The platform shipped before it could cancel.' };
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

function release(context: RequestContext, index: number, reason: string): void {
  const { copies, packageId, count } = updatePart(context, index, { status: 'released' });
  context.giveBack(copies, reason);
  if (copies.length > 0)
    context.compensate({ action: 'release-copies', cause: reason, part: index, packageId, copies: count });
}

export function partAt(context: RequestContext, index: number): Part {
  return required(context.request.parts[index], 'such part');
}

export function updatePart(context: RequestContext, index: number, changes: Partial<Part>): Part {
  const part = { ...partAt(context, index), ...changes };
  context.request.parts = context.request.parts.with(index, part);
  return part;
}

function partRef(context: RequestContext, index: number) {
  return { ...context.attemptRef, part: index, round: partAt(context, index).round };
}
