// A confirmed attempt travels in parts, one to a package. Each step here sits beside what undoes it.
import { required, sumOf } from '../../src/collections.js';
import type {
  CancelRefused,
  OrderCancelled,
  Ordered,
  OrderShipped,
  Packed,
  Withdrawn,
} from '../../src/contract/types.js';
import { copiesOfPart } from './copies.js';
import { destinationKey } from './destination.js';
import { isTravelling, type Compensation, type Part } from './request.js';
import type { Turn } from './turn.js';

export type PartMessage = Withdrawn | Packed | Ordered | CancelRefused | OrderCancelled | OrderShipped;

const UNPACKED = { status: 'pending-merge', packageId: null, orderId: null, cancelRefusal: null } as const;

export function packCopies(turn: Turn): void {
  const { request } = turn;
  const { packageSize } = request.terms;
  const copies = sumOf(request.lines, (line) => line.sns.length);
  request.deadline = null;
  request.parts = Array.from({ length: Math.ceil(copies / packageSize) }, (_, index) => {
    const from = index * packageSize;
    return {
      from,
      count: Math.min(packageSize, copies - from),
      round: 1,
      ...UNPACKED,
      trackingNumbers: [],
      missing: [],
    };
  });
  turn.enter('pending-merge');
  request.parts.forEach((_, index) => pack(turn, index));
}

function pack(turn: Turn, index: number): void {
  const { lines, address, terms } = turn.request;
  const { warehouse, businessType, packingWindowMs: windowMs, packageSize } = terms;
  const key = destinationOf(turn);
  const content = { ...partRef(turn, index), copies: copiesOfPart(lines, partAt(turn, index)) };
  turn.out.push({
    to: 'packing',
    key,
    value: { kind: 'Pack', destinationKey: key, warehouse, businessType, address, windowMs, packageSize, content },
  });
}

/** Asks for every part back. Its copies stay held until packing or the platform has agreed. */
export function recallParts(turn: Turn, cause: string): void {
  turn.request.parts.forEach((part, index) => {
    if (isTravelling(part)) recall(turn, index, cause);
  });
}

function recall(turn: Turn, index: number, cause: string): void {
  const { packageId, count } = updatePart(turn, index, { cancelRefusal: null });
  const ref = partRef(turn, index);
  if (packageId) {
    turn.out.push({ to: 'dispatch', key: packageId, value: { kind: 'CancelOrder', packageId, ...ref } });
  } else {
    const key = destinationOf(turn);
    turn.out.push({ to: 'packing', key, value: { kind: 'Withdraw', destinationKey: key, ...ref } });
  }
  const action = packageId ? 'cancel-order' : 'withdraw-from-package';
  turn.compensate({ action, cause, part: index, packageId, copies: count });
}

export function isCurrentPart(turn: Turn, message: PartMessage): boolean {
  const part = turn.request.parts[message.part];
  return part !== undefined && part.round === message.round && isTravelling(part);
}

export function onPartMessage(turn: Turn, message: PartMessage): void {
  const { ending } = turn.request;
  const index = message.part;
  const finish = (outcome: Compensation['outcome'], ...actions: Compensation['action'][]) =>
    turn.finishCompensations(outcome, ({ part, action }) => part === index && actions.includes(action));

  switch (message.kind) {
    case 'Packed':
      updatePart(turn, index, { status: 'packed', packageId: message.packageId });
      finish('done', 'repack');
      finish('overtaken', 'withdraw-from-package');
      if (ending) recall(turn, index, ending.reason);
      return;
    case 'Ordered':
      updatePart(turn, index, { status: 'ordered', orderId: message.orderId });
      return;
    case 'CancelRefused':
      updatePart(turn, index, { cancelRefusal: message.detail });
      return finish('refused', 'cancel-order');
    case 'OrderShipped':
      finish('overtaken', 'cancel-order');
      return ship(turn, index, message);
    case 'Withdrawn':
    case 'OrderCancelled':
      finish('done', 'withdraw-from-package', 'cancel-order', 'repack');
      return ending ? release(turn, index, ending.reason) : repack(turn, index);
  }
}

/** The package was cancelled for another request's sake. This one keeps its copies. */
function repack(turn: Turn, index: number): void {
  const { round, packageId, count } = partAt(turn, index);
  turn.compensate({ action: 'repack', cause: 'package-cancelled', part: index, packageId, copies: count });
  updatePart(turn, index, { ...UNPACKED, round: round + 1 });
  pack(turn, index);
}

export function release(turn: Turn, index: number, reason: string): void {
  const part = updatePart(turn, index, { status: 'released' });
  for (const { key, items } of turn.byPartition(copiesOfPart(turn.request.lines, part))) {
    const sns = items.flatMap((copies) => copies.sns);
    turn.settle(key, { kind: 'Release', ...turn.attemptRef, sns, atMost: sns.length, reason });
  }
  turn.compensate({
    action: 'release-copies',
    cause: reason,
    part: index,
    packageId: part.packageId,
    copies: part.count,
  });
}

function ship(turn: Turn, index: number, { shipments }: OrderShipped): void {
  const part = partAt(turn, index);
  const packageId = required(part.packageId, 'package of a shipped part');
  const shipped = new Set(shipments.flatMap((shipment) => shipment.sns));
  let allMissing: string[] = [];
  for (const { key, items } of turn.byPartition(copiesOfPart(turn.request.lines, part))) {
    const here = new Set(items.flatMap((copies) => copies.sns));
    const missing = [...here].filter((sn) => !shipped.has(sn));
    const shares = shipments
      .map(({ trackingNumber, sns }) => ({ trackingNumber, sns: sns.filter((sn) => here.has(sn)) }))
      .filter((share) => share.sns.length > 0);
    turn.settle(key, { kind: 'Ship', ...turn.attemptRef, packageId, shipments: shares, missing });
    allMissing = allMissing.concat(missing);
  }
  const trackingNumbers = [...new Set(shipments.flatMap((shipment) => shipment.trackingNumber ?? []))];
  updatePart(turn, index, { status: 'shipped', trackingNumbers, missing: allMissing });
  if (allMissing.length === 0) return;
  turn.compensate({
    action: 'quarantine-copies',
    cause: 'short-shipment',
    part: index,
    packageId,
    copies: allMissing.length,
  });
}

function partAt(turn: Turn, index: number): Part {
  return required(turn.request.parts[index], 'such part');
}

function updatePart(turn: Turn, index: number, changes: Partial<Part>): Part {
  const part = { ...partAt(turn, index), ...changes };
  turn.request.parts = turn.request.parts.with(index, part);
  return part;
}

function partRef(turn: Turn, index: number) {
  return { ...turn.attemptRef, part: index, round: partAt(turn, index).round };
}

function destinationOf({ request: { terms, address } }: Turn): string {
  return destinationKey(terms.warehouse, terms.businessType, address);
}
