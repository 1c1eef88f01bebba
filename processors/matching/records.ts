// What matching stores.
import type { Condition, StockEvent } from '../../src/contract/types.js';
import type { Stored } from '../../src/engine/ports.js';

export interface PoolKey {
  warehouse: string;
  condition: Condition;
  grade?: string | null;
}

export const isSameLevel = (one: PoolKey, other: PoolKey) =>
  one.warehouse === other.warehouse && one.condition === other.condition;

export const isSamePool = (one: PoolKey, other: PoolKey) =>
  isSameLevel(one, other) && (one.grade ?? null) === (other.grade ?? null);

/** A copy, under its SN. Reserving and shipping leave it untouched: a hold says who has it. */
export interface Copy extends Stored, PoolKey {
  isbn: string;
  supplier: string | null;
  receivedAt: number;
  writtenOff: boolean;
  /** The operation that brought it in. Its SN had left by then if it has `leftIn`. */
  receipt: { operationId: string | null; digest: string; at: number; leftIn?: string | null } & PoolKey;
  /** What a platform's feed or a sync has done to it. The feed may undo only that. */
  byFeed?: ('write-off' | 'mark-defective')[];
  /** It came back from this package before the news that it had left in it. */
  returnedFrom?: string;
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

export const receivedAtOf = (listing: Listing) => parseInt(listing.slice(0, TIME_DIGITS), 36);

export function supplierOf(listing: Listing): string | null {
  const end = listing.indexOf('\n');
  return end < 0 ? null : listing.slice(end + 1);
}

export function isFrom(listing: Listing, supplier: string): boolean {
  return listing.endsWith(`\n${supplier}`);
}

/** The copies of one book in one warehouse, condition and grade. */
export interface Pool extends PoolKey {
  grade: string | null;
  /** The free copies that are on no page, oldest first. */
  free: Listing[];
  pages: { id: string; count: number; first: Listing; last: Listing }[];
  /** With those on pages. */
  available: number;
  held: number;
}

/** Free copies that would make their book too large. A page is never changed: its copies go back into the pool. */
export interface Page extends Stored {
  listings: Listing[];
}

/** Which copies will do for a line. */
export interface Wish {
  warehouses: string[];
  /** Those of them to pass over. */
  avoid?: string[];
  condition: Condition;
  /** Empty when any will do. */
  grades: string[];
  supplier: string | null;
}

export interface Backorder extends Wish {
  requestId: string;
  attempt: number;
  missing: number;
  /** When its attempt started. */
  since: number;
  /** It stays when it lacks nothing, and its request then hears of new copies. */
  watches?: boolean;
  /** How often it has heard of some and not answered. Later entries wait meanwhile. */
  looks?: number;
}

/** Held copies whose request has yet to say whether it keeps them. */
export interface Claim extends PoolKey {
  isbn: string;
  requestId: string;
  count: number;
}

/** All the stock of one ISBN. It may still list copies that were reserved, for as long as its partition calls it unsaved. */
export interface BookRecord extends Stored {
  partition: number;
  pools: Pool[];
  lastPage: number;
  /** In the order of serving. */
  backorders: Backorder[];
  claims: Claim[];
  /** None of its copies is given to a request. */
  isBlocked?: boolean;
}

/** What the owner of a partition still has to do, under the partition's number. */
export interface PartitionRecord extends Stored {
  /** The books that have changed since they were stored, and their present claims. */
  unsaved: string[];
  claims: Claim[];
  /** When to go on publishing every level again, and after which ISBN. */
  sweepAt: number;
  after: string;
  /** After a recovery, a level of this round may differ from the last that was published. */
  hasNews?: boolean;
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
  /** The request whose erasure removes the reason. */
  tags?: string[];
  /** The hold that this movement took the copy out of. */
  endedHold: (Omit<HeldCopy, 'sn' | 'isbn'> & { requestId: string; attempt: number }) | null;
}

/** The answer to a stock operation other than a receive, under its event id. */
export interface Operation extends Stored {
  digest: string;
  event: StockEvent;
}

/** An SN that left while no copy had it. */
export interface Departure extends Stored {
  /** Null when a feed said so. */
  packageId: string | null;
}

/** What one platform has last said of a copy. */
export interface Word {
  platform: string;
  /** Sequences of another feed do not count. */
  feed: string;
  /** Of the last movement that told where the copy is. `warehouse` is null once that was applied. */
  sequence: number;
  isGone: boolean;
  warehouse: string | null;
  /** It says that the copy is on hand, while another platform still has it. */
  isEarly?: boolean;
  /** The last verdict on its state, which may be older. `condition` is null once that was applied. */
  quality?: { sequence: number; condition: Condition | null; grade: string | null };
}

/** Under the copy's ISBN and SN, whether or not such a copy is known. */
export interface Words extends Stored {
  words: Word[];
}

export const wordsIdOf = ({ isbn, sn }: { isbn: string; sn: string }) => `${isbn}/${sn}`;
