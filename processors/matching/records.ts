// What matching stores.
import { sumOf } from '../../src/collections.js';
import type { Condition, Fill, StockEvent } from '../../src/contract/types.js';
import type { Stored, Timed } from '../../src/engine/ports.js';

export interface PoolKey {
  isbn: string;
  warehouse: string;
  condition: Condition;
  grade?: string | null;
}

export function poolIdOf({ isbn, condition, warehouse, grade }: PoolKey): string {
  return `${isbn}/${condition}${grade ? `:${grade}` : ''}/${warehouse}`;
}

/** The id of the pool without a grade. It also names the graded ones, and has the queue and the level for them all. */
export function levelIdOf({ isbn, condition, warehouse }: PoolKey): string {
  return poolIdOf({ isbn, condition, warehouse });
}

/** A copy, under its SN. Reserving and shipping leave it untouched: a hold says who has it. */
export interface Copy extends Stored, PoolKey {
  supplier: string | null;
  receivedAt: number;
  writtenOff: boolean;
  /** The operation that brought it in. */
  receipt: { operationId: string | null; digest: string; at: number } & Omit<PoolKey, 'isbn'>;
}

export interface HeldCopy {
  sn: string;
  isbn: string;
  status: 'held' | 'shipped' | 'quarantined';
  reservedAt: number;
  /** These two once it was shipped or found missing. */
  packageId?: string;
  leftAt?: number;
  /** The SNs whose place it took in exchanges. Messages that were under way still name those. */
  replaces?: string[];
}

/** What one attempt has in one partition. A unique index on `copies.sn` is what keeps a copy to one holder. */
export interface Hold extends Stored {
  requestId: string;
  attempt: number;
  startedAt: number;
  fill: Fill;
  businessType: string;
  source: string | null;
  warehouse: string;
  /** All that it has drawn on, unless that is just `warehouse`. */
  warehouses?: string[];
  condition: Condition;
  copies: HeldCopy[];
  /** The ISBNs in whose backorder queues it stands. */
  waitingFor: string[];
}

export function warehousesOf({ warehouse, warehouses }: { warehouse: string; warehouses?: string[] }): string[] {
  return warehouses?.length ? warehouses : [warehouse];
}

export function holdIdOf({ requestId, attempt }: { requestId: string; attempt: number }, partition: number): string {
  return `${requestId}/${attempt}/${partition}`;
}

export function attemptOfHold(holdId: string): { requestId: string; attempt: number } {
  const pieces = holdId.split('/');
  return { requestId: pieces.slice(0, -2).join('/'), attempt: Number(pieces.at(-2)) };
}

/** A free copy in a pool, as text that sorts oldest first. Ids have no control characters, so "\n" can part them. */
export type Listing = string;

const TIME_DIGITS = 9;

export function listingOf({ _id, receivedAt, supplier }: Copy): Listing {
  return receivedAt.toString(36).padStart(TIME_DIGITS, '0') + _id + (supplier === null ? '' : `\n${supplier}`);
}

export function snOf(listing: Listing): string {
  const end = listing.indexOf('\n');
  return listing.slice(TIME_DIGITS, end < 0 ? undefined : end);
}

export function supplierOf(listing: Listing): string | null {
  const end = listing.indexOf('\n');
  return end < 0 ? null : listing.slice(end + 1);
}

export function isFrom(listing: Listing, supplier: string): boolean {
  return listing.endsWith(`\n${supplier}`);
}

export interface Backorder {
  holdId: string;
  missing: number;
  supplier: string | null;
  grades?: string[];
  /** With several, it stands in the queue of each, and counts in the level of the first. */
  warehouses?: string[];
  /** When its attempt started. */
  since?: number;
}

export function backorderedIn({ warehouse, backorders }: { warehouse: string; backorders: Backorder[] }): number {
  return sumOf(backorders, ({ warehouses, missing }) => ((warehouses?.[0] ?? warehouse) === warehouse ? missing : 0));
}

/**
 * The free copies of one ISBN, warehouse, condition and grade, oldest first: a head, and then pages.
 * Taking a copy from the head writes only a hold, so the head may list held copies. Pages never do.
 */
export interface Pool extends Stored, PoolKey {
  partition: number;
  /** Rises with each write. Redis offers candidates of the present generation only. */
  generation: number;
  head: Listing[];
  /** How long the head is made. It grows with demand. */
  headSize: number;
  pages: { number: number; first: Listing; count: number }[];
  lastPageNumber: number;
  backorders: Backorder[];
  /** Recent `fill: all` holds that the head no longer shows, and that may yet give their copies back. */
  takers: string[];
  /** The grades that have a pool beside this one. */
  grades?: string[];
}

export const REMEMBERED_TAKERS = 64;

export function latestTakers(holdIds: readonly string[]): string[] {
  return holdIds.slice(-REMEMBERED_TAKERS);
}

export interface Page extends Stored {
  listings: Listing[];
}

export function pageIdOf(poolId: string, number: number): string {
  return `${poolId}/${number}`;
}

export type CopyStatus = 'available' | HeldCopy['status'] | 'written-off';

/** A movement that neither the copy nor its present hold shows. With those two, these make up its whole life. */
export interface Movement extends Stored {
  sn: string;
  sequence: number;
  at: number;
  movement:
    'released' | 'restocked' | 'restored' | 'marked-defective' | 'written-off' | 'moved' | 'regraded' | 'corrected';
  warehouse: string;
  condition: Condition;
  grade?: string | null;
  exchangedWith?: string | null;
  /** The package that the copy left in by mistake. */
  packageId?: string;
  operationId: string | null;
  reason: string | null;
  /** The hold that this movement took the copy out of. */
  endedHold: (Omit<HeldCopy, 'sn' | 'isbn'> & { requestId: string; attempt: number }) | null;
}

/** The answer to a stock operation other than a receive, under its event id. */
export interface Operation extends Stored {
  digest: string;
  event: StockEvent;
}

/** How far a partition has got in publishing its stock levels again. */
export interface Sweep extends Timed {
  after: string;
}
