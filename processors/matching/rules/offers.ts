// What the lines of a request could have, and the taking of it.
import { allot } from '../../../src/allot.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import type { Line, Match, MatchedLine, RefusedSn, Shortage } from '../../../src/contract/types.js';
import { isFrom, isSamePool, receivedAtOf, snOf, supplierOf, warehousesOf } from '../records.js';
import type { Copy, Hold, Pool, PoolKey } from '../records.js';
import type { Book } from './book.js';
import type { StockContext } from './context.js';
import type { Stock } from './stock.js';

export interface Offer {
  line: Line;
  named: Copy[];
  /** How many more each pool gives. */
  shares: [Pool, number][];
  shortage: Shortage | null;
}

/** The lines of each book. Only lines with grades can share one. */
export function linesByBook({ lines }: Match): Line[][] {
  if (!lines.some(({ grades }) => grades.length > 0)) return lines.map((line) => [line]);
  return [...groupBy(lines, ({ isbn }) => isbn).values()];
}

/** For the lines of one book. `ifLetGo` counts the copies that other requests claim as free. */
export function offersFor(stock: Stock, match: Match, warehouses: string[], lines: Line[], ifLetGo = false): Offer[] {
  const { condition, supplier, requestId, avoid } = match;
  const book = stock.book((lines[0] as Line).isbn);
  const claims = ifLetGo ? book.claims.filter((claim) => claim.requestId !== requestId) : [];
  const offers = lines.map((line): Offer => {
    const offer: Offer = { line, named: [], shares: [], shortage: null };
    const refusedSns: RefusedSn[] = [];
    for (const sn of line.sns) {
      const copy = stock.copy(sn);
      const holder = copy?.isbn === line.isbn ? (stock.holding(sn)?.hold.requestId ?? null) : null;
      const isLetGo = claims.some((claim) => claim.requestId === holder && isSamePool(claim, copy as Copy));
      const reason = copy ? objectionTo(stock, copy, match, warehouses, line, isLetGo) : 'unknown-sn';
      if (reason) refusedSns.push({ sn, reason, holder });
      else if (copy) offer.named.push(copy);
    }
    if (refusedSns.length > 0) offer.shortage = { reason: 'sn-unavailable', missing: 0, refusedSns };
    return offer;
  });
  const supplyOf = (pool: Pool) => {
    let supply = supplier === null ? pool.available : pool.free.filter((listing) => isFrom(listing, supplier)).length;
    for (const claim of claims) if (isSamePool(claim, pool)) supply += claim.count;
    for (const { named } of offers) for (const copy of named) if (isSamePool(copy, pool)) supply--;
    return Math.max(0, supply);
  };
  const wantOf = ({ line: { quantity, sns, grades } }: Offer) => ({
    count: quantity - sns.length,
    sources: book.poolsFor({ warehouses, avoid, condition, grades }),
  });

  const [only] = offers;
  // Nearly every book has one line, for which `allot` would cost more than all the rest.
  if (only && offers.length === 1) {
    const want = wantOf(only);
    for (const pool of want.sources) {
      const count = Math.min(want.count, supplyOf(pool));
      if (count > 0) only.shares.push([pool, count]);
      if ((want.count -= count) === 0) break;
    }
  } else {
    const inTurn = choosiestFirst(offers);
    const wants = inTurn.map(wantOf);
    const shares = allot(wants, new Map(wants.flatMap(({ sources }) => sources.map((it) => [it, supplyOf(it)]))));
    inTurn.forEach((offer, index) => (offer.shares = [...(shares[index] ?? [])].filter(([, count]) => count > 0)));
  }
  for (const offer of offers) {
    const missing = offer.line.quantity - sizeOf(offer);
    if (missing > 0)
      offer.shortage = {
        reason: book.isBlocked ? 'blocked' : 'out-of-stock',
        refusedSns: [],
        ...offer.shortage,
        missing,
      };
  }
  return offers;
}

function objectionTo(stock: Stock, copy: Copy, match: Match, warehouses: string[], line: Line, isLetGo: boolean) {
  if (copy.isbn !== line.isbn) return 'other-isbn';
  const status = stock.statusOf(copy);
  if (status !== 'available' && !(status === 'held' && isLetGo)) return status;
  const isThere = warehouses.includes(copy.warehouse) && !match.avoid.includes(copy.warehouse);
  if (copy.condition !== match.condition || !isThere) return 'other-pool';
  if (line.grades.length > 0 && !line.grades.includes(copy.grade ?? '')) return 'other-grade';
  if (match.supplier !== null && copy.supplier !== match.supplier) return 'other-supplier';
  return stock.book(line.isbn).isBlocked ? 'blocked' : null;
}

/** The warehouses that a line did not draw on, and that have a copy for it. */
export function elsewhere(book: Book, match: Match, { grades }: Line): string[] {
  const asked = warehousesOf(match).filter((warehouse) => !match.avoid.includes(warehouse));
  const warehouses = [...new Set(book.pools.map(({ warehouse }) => warehouse))].filter((it) => !asked.includes(it));
  const pools = match.supplier === null ? book.poolsFor({ warehouses, condition: match.condition, grades }) : [];
  return [...new Set(pools.flatMap(({ warehouse, available }) => (available > 0 ? warehouse : [])))];
}

export function sizeOf({ named, shares }: Offer): number {
  return named.length + sumOf(shares, ([, count]) => count);
}

/** The others then cannot take the few grades that would do for them. */
export function choosiestFirst(offers: Offer[]): Offer[] {
  const breadth = ({ line }: Offer) => line.grades.length || Number.MAX_SAFE_INTEGER;
  return offers.toSorted((one, other) => breadth(one) - breadth(other));
}

/** As a request is told of it. */
export type Taken = Pick<MatchedLine, 'sns' | 'origins'>;

/** Gives a hold up to so many of a pool's oldest copies. */
export function takeOldest(
  context: StockContext,
  hold: Hold,
  book: Book,
  pool: Pool,
  count: number,
  supplier: string | null,
): string[] {
  const { warehouse, condition, grade } = pool;
  return book.take(pool, count, supplier, context.stock.avoid).map((listing) => {
    const [supplier, receivedAt] = [supplierOf(listing), receivedAtOf(listing)];
    const copy = { _id: snOf(listing), isbn: book.isbn, warehouse, condition, grade, supplier, receivedAt };
    return context.reserve(hold, copy).sn;
  });
}

export function note(taken: Taken, hold: Hold, { warehouse, grade = null }: PoolKey, sns: string[]): void {
  if (sns.length === 0) return;
  taken.sns = taken.sns.length > 0 ? taken.sns.concat(sns) : sns;
  if (grade !== null || warehouse !== hold.warehouse) taken.origins.push({ warehouse, grade, sns });
}
