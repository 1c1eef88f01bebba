// The parts that a confirmed attempt travels in, one to a package, and how they are asked back.
import { required, sumOf } from '../../../src/collections.js';
import type { Shipment } from '../../../src/contract/types.js';
import { EMPTY_PART, isTravelling, type Part, type Request } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import { withTracking } from './events.js';

export function partAt(context: RequestContext, index: number): Part {
  return required(context.request.parts[index], 'such part');
}

export function updatePart(context: RequestContext, index: number, changes: Partial<Part>): Part {
  const part = { ...partAt(context, index), ...changes };
  context.request.parts = context.request.parts.with(index, part);
  return part;
}

export function partRef(context: RequestContext, index: number) {
  return { ...context.attemptRef, part: index, round: partAt(context, index).round };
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
  request.parts = request.parts.toSpliced(index, 1, { ...EMPTY_PART, round, count, tries: request.tries, ...fields });
  return index;
}

/** The attempt keeps the part's copies, and is matched again for those that the part has lost. */
export function emptyPart(context: RequestContext, index: number): void {
  matchAgain(context, partAt(context, index).lost);
  updatePart(context, index, EMPTY_PART);
}

export function releasePart(context: RequestContext, index: number, reason: string): void {
  const { copies, packageId, count } = updatePart(context, index, { status: 'released' });
  context.giveBack(copies, reason);
  if (copies.length > 0)
    context.compensate({ action: 'release-copies', cause: reason, part: index, packageId, copies: count });
}

export function announceParcel(context: RequestContext, part: Part, { trackingNumber, carrier, sns }: Shipment): void {
  const sent = { ...part, packageId: required(part.packageId, 'package of a shipped part') };
  context.tell('parcel-shipped', {
    sns,
    parcel: withTracking(sent, trackingNumber ? [{ trackingNumber, carrier }] : []),
  });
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

export function askBack(context: RequestContext, index: number, cause: string): void {
  const { packageId, count, destinationKey: key } = partAt(context, index);
  const ref = partRef(context, index);
  const traceparent = context.request.traceparent ?? null;
  if (packageId)
    context.out.push({
      to: 'dispatch',
      key: packageId,
      value: { kind: 'CancelOrder', packageId, ...ref, traceparent },
    });
  else context.out.push({ to: 'packing', key, value: { kind: 'Withdraw', destinationKey: key, ...ref } });
  const action = packageId ? 'cancel-order' : 'withdraw-from-package';
  context.compensate({ action, cause, part: index, packageId, copies: count });
}

export const isAwaited = (part: Part) => isTravelling(part) && part.recall !== null && part.cancelRefusal === null;

/** Some part has been asked back, and neither packing nor the platform has answered. */
export function isRecalling({ parts }: Request): boolean {
  return parts.some(isAwaited);
}

export function whyNotRecalled({ parts }: Request): { reason: string; detail: string } {
  const refusal = parts.find(isTravelling)?.cancelRefusal ?? null;
  if (refusal !== null) return { reason: 'cancel-refused', detail: refusal };
  return { reason: 'already-shipped', detail: 'The platform shipped before it could cancel.' };
}
