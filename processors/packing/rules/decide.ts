import { sumOf } from '../../../src/collections.js';
import type { MessageFor } from '../../../src/contract/topics.js';
import type { Address, Pack, PackagePart, Shipping, Withdraw } from '../../../src/contract/types.js';
import type { Timed } from '../../../src/engine/ports.js';
import type { Context, Decision, Due, Outgoing } from '../../../src/engine/processor.js';

export type PackingMessage = MessageFor<'packing'>;

/** The package that is being filled for one destination key. It gets its id when it is sealed. */
export interface OpenPackage extends Timed {
  dueAt: number;
  warehouse: string;
  businessType: string;
  address: Address;
  shipping?: Shipping | null;
  parts: PackagePart[];
}

export function copiesIn(parts: PackagePart[]): number {
  return sumOf(parts, (part) => sumOf(part.copies, (copies) => copies.sns.length));
}

/** The rules of packing, as a pure function. A request splits itself, so no part is larger than a package. */
export function decide(
  open: OpenPackage | null,
  message: PackingMessage | Due,
  context: Context,
): Decision<OpenPackage | null> {
  switch (message.kind) {
    case 'Pack':
      return add(open, message, context);
    case 'Withdraw':
      return withdraw(open, message);
    case 'Hasten':
      return open?.parts.some((part) => isSame(part, message))
        ? { state: null, out: [seal(open, context)] }
        : { state: open, out: [] };
    case 'Due':
      return open && open.dueAt <= context.now ? { state: null, out: [seal(open, context)] } : { state: open, out: [] };
  }
}

function add(open: OpenPackage | null, pack: Pack, context: Context): Decision<OpenPackage | null> {
  const { destinationKey, warehouse, businessType, address, shipping, windowMs, packageSize, content } = pack;
  const { now, partition } = context;
  const fits = open && copiesIn(open.parts) + copiesIn([content]) <= packageSize;
  const out = open && !fits ? [seal(open, context)] : [];
  const filled: OpenPackage = fits
    ? { ...open, parts: [...open.parts, content] }
    : {
        _id: destinationKey,
        partition,
        dueAt: now + windowMs,
        warehouse,
        businessType,
        address,
        shipping,
        parts: [content],
      };
  if (copiesIn(filled.parts) < packageSize && windowMs > 0) return { state: filled, out };
  return { state: null, out: [...out, seal(filled, context)] };
}

function isSame(one: PackagePart, other: Omit<PackagePart, 'copies' | 'graded' | 'traceparent'>): boolean {
  return (['requestId', 'attempt', 'part', 'round'] as const).every((field) => one[field] === other[field]);
}

function withdraw(
  open: OpenPackage | null,
  { requestId, attempt, part, round }: Withdraw,
): Decision<OpenPackage | null> {
  const others = open?.parts.filter((other) => !isSame(other, { requestId, attempt, part, round }));
  // A part that is not here was sealed. Its request is about to learn the package id, and will then ask dispatch.
  if (!open || !others || others.length === open.parts.length) return { state: open, out: [] };
  return {
    state: others.length > 0 ? { ...open, parts: others } : null,
    out: [{ to: 'requests', key: requestId, value: { kind: 'Withdrawn', requestId, attempt, part, round } }],
  };
}

function seal({ warehouse, businessType, address, shipping = null, parts }: OpenPackage, context: Context): Outgoing {
  const packageId = `PKG-${context.layout.token}-${context.partition}-${context.nextNumber()}`;
  return {
    to: 'dispatch',
    key: packageId,
    value: { kind: 'Sealed', packageId, warehouse, businessType, address, shipping, parts },
  };
}
