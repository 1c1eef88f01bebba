// What the lines of a request could have. Nothing is taken here.
import { allot } from '../../../src/allot.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import type { Line, Match, MatchedLine, RefusedSn, Shortage } from '../../../src/contract/types.js';
import type { Copy, Hold, PoolKey } from '../records.js';
import type { CachedPool } from './cached-pool.js';
import type { StockContext } from './context.js';
import type { LoadedPool } from './loaded-pool.js';
import type { Stock } from './stock.js';

export type Source = LoadedPool | CachedPool;

export interface Offer {
  line: Line;
  /** The pools that may serve it, in order of preference. */
  sources: Source[];
  named: Copy[];
  picked: { source: Source; sns: string[] }[];
  shortage: Shortage | null;
}

export function offersFor(stock: Stock, match: Match, warehouses: string[]): Offer[] {
  const offers = match.lines.map((line) => namedOffer(stock, match, warehouses, line));
  // Only lines with grades can share their book.
  if (match.lines.some((line) => line.grades.length > 0)) {
    for (const ofBook of groupBy(offers, ({ line }) => line.isbn).values()) pick(match, ofBook);
  } else for (const offer of offers) pick(match, [offer]);
  return offers;
}

function namedOffer(stock: Stock, match: Match, warehouses: string[], line: Line): Offer {
  const { condition } = match;
  // This runs for every line, and flatMap would cost more than all the rest.
  const sources: Source[] = [];
  for (const warehouse of warehouses)
    sources.push(...stock.poolsFor(stock.poolIdFor({ warehouse, condition }, line.isbn), line.grades));
  const named: Copy[] = [];
  const refusedSns: RefusedSn[] = [];
  for (const sn of line.sns) {
    const copy = stock.copy(sn);
    const reason = copy ? objectionTo(stock, copy, match, warehouses, line) : 'unknown-sn';
    const holder = reason === 'unknown-sn' || reason === 'other-isbn' ? null : stock.holding(sn)?.hold.requestId;
    if (reason) refusedSns.push({ sn, reason, holder: holder ?? null });
    else if (copy) named.push(copy);
  }
  const shortage = refusedSns.length > 0 ? { reason: 'sn-unavailable', missing: refusedSns.length, refusedSns } : null;
  return { line, sources, named, picked: [], shortage };
}

function objectionTo(stock: Stock, copy: Copy, match: Match, warehouses: string[], line: Line): string | null {
  if (copy.isbn !== line.isbn) return 'other-isbn';
  const status = stock.statusOf(copy);
  if (status !== 'available') return status;
  if (copy.condition !== match.condition || !warehouses.includes(copy.warehouse)) return 'other-pool';
  if (line.grades.length > 0 && !line.grades.includes(copy.grade ?? '')) return 'other-grade';
  return match.supplier !== null && copy.supplier !== match.supplier ? 'other-supplier' : null;
}

const unnamed = ({ line }: Offer) => line.quantity - line.sns.length;

/** Finds the oldest copies for the rest of the lines of one book. */
function pick({ supplier }: Match, offers: Offer[]): void {
  const namesAny = offers.some(({ named }) => named.length > 0);
  const except = namesAny ? new Set(offers.flatMap(({ named }) => named.map((copy) => copy._id))) : undefined;
  const [first] = offers;
  if (first && offers.length === 1) {
    let lack = unnamed(first);
    for (const source of first.sources) {
      const sns = source.peek(lack, supplier, except);
      if (sns.length > 0) first.picked.push({ source, sns });
      lack -= sns.length;
    }
  } else {
    const sources = new Set(offers.flatMap((offer) => offer.sources));
    const free = new Map(
      Array.from(sources, (source) => [source, source.peek(sumOf(offers, unnamed), supplier, except)]),
    );
    const inTurn = choosiestFirst(offers);
    const wants = inTurn.map((offer) => ({ count: unnamed(offer), sources: offer.sources }));
    const shares = allot(wants, new Map(Array.from(free, ([source, sns]) => [source, sns.length])));
    inTurn.forEach((offer, index) => {
      for (const [source, count] of shares[index] ?? [])
        if (count > 0) offer.picked.push({ source, sns: free.get(source)?.splice(0, count) ?? [] });
    });
  }
  for (const offer of offers) {
    const missing = offer.line.quantity - sizeOfOffer(offer);
    if (missing > 0) offer.shortage = { reason: 'out-of-stock', refusedSns: [], ...offer.shortage, missing };
  }
}

export function sizeOfOffer({ named, picked }: Offer): number {
  return named.length + sumOf(picked, ({ sns }) => sns.length);
}

/** Gives a hold what was picked for it. */
export function takePicked(context: StockContext, hold: Hold, picked: Offer['picked'], taken: Taken): void {
  for (const { source, sns } of picked) {
    const { isbn, warehouse, condition, grade } = source.pool;
    source.take(sns);
    for (const _id of sns)
      context.reserve(hold, { _id, isbn, warehouse, condition, grade, supplier: source.supplierOf(_id) });
    context.stock.changedLevels.add(context.stock.poolIdFor(source.pool, isbn));
    note(taken, hold, source.pool, sns);
  }
}

/** As a request is told of it. */
export type Taken = Pick<MatchedLine, 'sns' | 'origins'>;

export function note(taken: Taken, hold: Hold, { warehouse, grade = null }: PoolKey, sns: string[]): void {
  taken.sns = taken.sns.length > 0 ? taken.sns.concat(sns) : sns;
  if (grade !== null || warehouse !== hold.warehouse) taken.origins.push({ warehouse, grade, sns });
}

/** The others then cannot take the few grades that would do for them. */
export function choosiestFirst(offers: Offer[]): Offer[] {
  const breadth = ({ line }: Offer) => line.grades.length || Number.MAX_SAFE_INTEGER;
  return offers.toSorted((one, other) => breadth(one) - breadth(other));
}
