// The stored state of a sealed package and its platform order.
import type { Address, Callback, CopyNews, PackagePart, Shipment, Shipping } from '../../src/contract/types.js';
import type { Stored, Timed } from '../../src/engine/ports.js';
import { obstacle } from '../../src/obstacles.js';
import type { NewOrder } from '../../src/platform/platform.js';
import type { Routed } from '../../src/platform/routes.js';

export type CallKind = 'create' | 'cancel' | 'query';

export type PartRef = Omit<PackagePart, 'copies' | 'graded' | 'traceparent'>;

export interface Package extends Timed, Routed {
  /** From `creating` on, the platform may have the order. */
  state: 'sealed' | 'creating' | 'ordered' | 'shipped' | 'cancelled';
  /** When it entered that state. */
  since: number;
  sealedAt: number;
  warehouse: string;
  businessType: string;
  address: Address;
  shipping?: Shipping | null;
  /** One of its requests was erased. It keeps the address until it is closed, since a create may be repeated. */
  isErased?: boolean;
  parts: PackagePart[];
  orderId: string | null;
  /** All that has left, each SN once. */
  shipments: Shipment[];
  /** The copies that left and were not named for the part that they count for. One that fits no part has none. */
  substitutes?: { sn: string; isbn: string | null; part: number | null }[];
  /** How many of the shipments the requests have been told of. */
  told?: number;
  /** SNs that only a callback has listed so far. */
  unconfirmed?: string[];
  /** The flags about unknown SNs that have left. */
  flags?: string[];
  /** The parts whose requests want the order cancelled. */
  cancelFor: PartRef[];
  cancelCause: string | null;

  /** How many calls were started. The answer to an earlier one can add facts, and nothing else. */
  calls: number;
  callInFlight: CallKind | null;
  /** Calls in a row that settled nothing. */
  failures: number;
  lastFailure: string | null;
  /** The platform denied knowing the order, so the create is repeated before anything else. */
  denied: boolean;
  /** The create was refused although callbacks had come, so a query must show that there is no order. */
  doubtedRefusal: string | null;
  /** It was refused in a run of refusals. It waits for its turn, and its requests then pack the same copies anew. */
  isSpared?: boolean;
  /** A callback came that only a fresh query can confirm. */
  doubt: boolean;
  callbacks: { id: string; digest: string }[];
  /** They came before the create was answered, and wait until the order id can be checked. */
  earlyCallbacks: Callback[];
  /** Movements of the feed that wait for the answer to a later call than `after`. */
  unchecked?: { after: number; movements: CopyNews[] }[];
}

export type FlagReason =
  'unknown-order' | 'foreign-sn' | 'callback-id-reused' | 'contradicts-order' | 'other-grade' | 'stock-feed';

/** Something the platform said that does not fit. It is kept for an operator. */
export interface Flag extends Stored {
  at: number;
  /** Null when the platform said it in its stock feed. */
  packageId: string | null;
  reason: FlagReason;
  detail: string;
  /** Null when the platform said it in an answer to a call. */
  callback: Callback | null;
  sns: string[];
  resolvedAt: number | null;
}

export function isClosed({ state }: Pick<Package, 'state'>): boolean {
  return state === 'shipped' || state === 'cancelled';
}

export function snsOf(parts: PackagePart[]): string[] {
  return parts.flatMap((part) => part.copies.flatMap((copies) => copies.sns));
}

/** What would keep it from being ordered. */
export function obstaclesTo({ warehouse, parts }: Package): string[] {
  const books = parts.flatMap(({ copies }) => copies.map(({ isbn }) => obstacle('book', isbn)));
  return [obstacle('warehouse', warehouse), ...new Set(books)];
}

export function orderFor({ _id, warehouse, businessType, address, shipping = null, parts }: Package): NewOrder {
  const items = parts.flatMap(({ requestId, attempt, copies }) =>
    copies.flatMap(({ isbn, sns }) => sns.map((sn) => ({ sn, isbn, requestId, attempt }))),
  );
  return {
    packageId: _id,
    warehouse,
    businessType,
    address: { ...address, district: address.district ?? null },
    shipping,
    items,
  };
}
