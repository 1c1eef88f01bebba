// A confirmed attempt travels in parts, one to a package. Each step here sits beside what undoes it.
import { chunked, required, sumOf } from '../../../src/collections.js';
import type {
  CancelRefused,
  Copies,
  OrderCancelled,
  Ordered,
  OrderShipped,
  Packed,
  Withdrawn,
} from '../../../src/contract/types.js';
import { EMPTY_PART, isTravelling, type Compensation, type Part } from '../request.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn } from './copies.js';
import { destinationKey } from './destination.js';

export type PartMessage = Withdrawn | Packed | Ordered | CancelRefused | OrderCancelled | OrderShipped;

export function packCopies(context: RequestContext): void {
  const { request } = context;
  const copies = request.lines.flatMap(({ isbn, sns }) => sns.map((sn) => ({ isbn, sn })));
  request.deadline = null;
  for (const some of chunked(copies, request.terms.packageSize)) pack(context, copiesByIsbn(some));
  context.enter('pending-merge');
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

export function emptyPart(context: RequestContext, index: number): void {
  updatePart(context, index, EMPTY_PART);
}

function pack(context: RequestContext, copies: Copies[]): void {
  const { address, shipping, terms } = context.request;
  const { warehouse, businessType, packingWindowMs: windowMs, packageSize } = terms;
  const key = destinationKey(warehouse, businessType, address, shipping);
  const content = {
    ...partRef(context, addPart(context, { copies, destinationKey: key, status: 'pending-merge' })),
    copies,
  };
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

/** Asks for every part back. Its copies stay held until packing or the platform has agreed. */
export function recallParts(context: RequestContext, cause: string): void {
  context.request.parts.forEach((part, index) => {
    if (isTravelling(part)) recall(context, index, cause);
  });
}

export function recall(context: RequestContext, index: number, cause: string): void {
  const { packageId, count, destinationKey: key } = updatePart(context, index, { cancelRefusal: null });
  const ref = partRef(context, index);
  if (packageId) {
    context.out.push({ to: 'dispatch', key: packageId, value: { kind: 'CancelOrder', packageId, ...ref } });
  } else {
    context.out.push({ to: 'packing', key, value: { kind: 'Withdraw', destinationKey: key, ...ref } });
  }
  const action = packageId ? 'cancel-order' : 'withdraw-from-package';
  context.compensate({ action, cause, part: index, packageId, copies: count });
}

export function isCurrentPart(context: RequestContext, message: PartMessage): boolean {
  const part = context.request.parts[message.part];
  return part !== undefined && part.round === message.round && isTravelling(part);
}

export function onPartMessage(context: RequestContext, message: PartMessage): void {
  const { ending } = context.request;
  const index = message.part;
  const finish = (outcome: Compensation['outcome'], ...actions: Compensation['action'][]) =>
    context.finishCompensations(outcome, ({ part, action }) => part === index && actions.includes(action));

  switch (message.kind) {
    case 'Packed':
      updatePart(context, index, { status: 'packed', packageId: message.packageId });
      finish('done', 'repack');
      finish('overtaken', 'withdraw-from-package');
      if (ending) recall(context, index, ending.reason);
      return;
    case 'Ordered':
      updatePart(context, index, { status: 'ordered', orderId: message.orderId });
      return;
    case 'CancelRefused':
      updatePart(context, index, { cancelRefusal: message.detail });
      return finish('refused', 'cancel-order');
    case 'OrderShipped':
      finish('overtaken', 'cancel-order');
      return ship(context, index, message);
    case 'Withdrawn':
    case 'OrderCancelled':
      finish('done', 'withdraw-from-package', 'cancel-order', 'repack');
      return ending ? release(context, index, ending.reason) : repack(context, index);
  }
}

/** The package was cancelled for another request's sake. This one keeps its copies. */
function repack(context: RequestContext, index: number): void {
  const { copies, packageId, count } = partAt(context, index);
  context.compensate({ action: 'repack', cause: 'package-cancelled', part: index, packageId, copies: count });
  emptyPart(context, index);
  pack(context, copies);
}

export function release(context: RequestContext, index: number, reason: string): void {
  const part = updatePart(context, index, { status: 'released' });
  context.giveBack(part.copies, reason);
  context.compensate({
    action: 'release-copies',
    cause: reason,
    part: index,
    packageId: part.packageId,
    copies: part.count,
  });
}

function ship(context: RequestContext, index: number, { shipments }: OrderShipped): void {
  const part = partAt(context, index);
  const packageId = required(part.packageId, 'package of a shipped part');
  const shipped = new Set(shipments.flatMap((shipment) => shipment.sns));
  let allMissing: string[] = [];
  for (const { key, items } of context.byPartition(part.copies)) {
    const here = new Set(items.flatMap((copies) => copies.sns));
    const missing = [...here].filter((sn) => !shipped.has(sn));
    const shares = shipments
      .map((shipment) => ({ ...shipment, sns: shipment.sns.filter((sn) => here.has(sn)) }))
      .filter((share) => share.sns.length > 0);
    context.settle(key, { kind: 'Ship', ...context.attemptRef, packageId, shipments: shares, missing });
    allMissing = allMissing.concat(missing);
  }
  const carriers = new Map(shipments.map(({ trackingNumber, carrier }) => [trackingNumber, carrier ?? null]));
  const tracking = [...carriers].flatMap(([trackingNumber, carrier]) =>
    trackingNumber ? { trackingNumber, carrier } : [],
  );
  updatePart(context, index, { status: 'shipped', tracking, missing: allMissing });
  if (allMissing.length === 0) return;
  context.compensate({
    action: 'quarantine-copies',
    cause: 'short-shipment',
    part: index,
    packageId,
    copies: allMissing.length,
  });
}

function partAt(context: RequestContext, index: number): Part {
  return required(context.request.parts[index], 'such part');
}

function updatePart(context: RequestContext, index: number, changes: Partial<Part>): Part {
  const part = { ...partAt(context, index), ...changes };
  context.request.parts = context.request.parts.with(index, part);
  return part;
}

function partRef(context: RequestContext, index: number) {
  return { ...context.attemptRef, part: index, round: partAt(context, index).round };
}
