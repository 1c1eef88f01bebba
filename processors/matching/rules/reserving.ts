// Matches the lines of a request to copies.
import { required } from '../../../src/collections.js';
import type { Line, Match, MatchedLine, RefusedSn, Shortage } from '../../../src/contract/types.js';
import { holdIdOf, listingOf, poolIdOf, type HeldCopy, type Hold } from '../records.js';
import type { Stock } from './stock.js';
import type { StockContext } from './context.js';

export const BACKORDERS_PER_POOL = 5_000;

/** What a line can have. Nothing is taken until every line of the message has been looked at. */
interface Offer {
  line: Line;
  poolId: string;
  named: string[];
  picked: string[];
  shortage: Shortage | null;
}

export function onMatch(context: StockContext, match: Match): void {
  const { stock } = context;
  const { requestId, attempt, fill } = match;
  const holdId = holdIdOf(match, context.partition);
  const hold = stock.holds.get(holdId) ?? newHold(holdId, match);
  const offers = match.lines.map((line) => offerFor(stock, match, line));

  let olderRival = false;
  let hopeless = false;
  for (const offer of offers) {
    if (!offer.shortage || fill === 'partial') continue;
    if (fill === 'all') {
      const rivals = rivalsFor(stock, match, holdId, offer, offer.shortage);
      if (rivals) offer.shortage.reason = 'contended';
      olderRival ||= rivals?.some((rival) => isOlder(rival, hold)) ?? false;
    } else if (offer.shortage.refusedSns.length === 0) {
      if (stock.loadedPool(offer.poolId).backorders.length < BACKORDERS_PER_POOL) continue;
      offer.shortage.reason = 'backorder-queue-full';
    }
    hopeless = true;
  }

  const lines = offers.map((offer): MatchedLine => {
    return {
      isbn: offer.line.isbn,
      sns: hopeless ? [] : accept(context, match, hold, offer),
      shortage: offer.shortage,
    };
  });
  if (fill === 'all' && !hopeless) stock.unsettled.set(holdId, true);
  context.reply({ kind: 'Matched', requestId, attempt, lines, olderRival });
}

function newHold(_id: string, match: Match): Hold {
  const { requestId, attempt, startedAt, fill, businessType, source, warehouse, condition } = match;
  return {
    _id,
    requestId,
    attempt,
    startedAt,
    fill,
    businessType,
    source,
    warehouse,
    condition,
    copies: [],
    waitingFor: [],
  };
}

function offerFor(stock: Stock, match: Match, line: Line): Offer {
  const poolId = stock.poolIdFor(match, line.isbn);
  const named: string[] = [];
  const refusedSns: RefusedSn[] = [];
  for (const sn of line.sns) {
    const refusal = refuseNamed(stock, match, line.isbn, sn);
    if (refusal) refusedSns.push(refusal);
    else named.push(sn);
  }
  const except = named.length > 0 ? new Set(named) : undefined;
  const picked = stock.pool(poolId).peek(line.quantity - line.sns.length, match.supplier, except);
  const missing = line.quantity - named.length - picked.length;
  const reason = refusedSns.length > 0 ? 'sn-unavailable' : 'out-of-stock';
  return { line, poolId, named, picked, shortage: missing > 0 ? { reason, missing, refusedSns } : null };
}

function refuseNamed(stock: Stock, match: Match, isbn: string, sn: string): RefusedSn | null {
  const refused = (reason: string, holder: string | null = null) => ({ sn, reason, holder });
  const copy = stock.copy(sn);
  if (!copy) return refused('unknown-sn');
  if (copy.isbn !== isbn) return refused('other-isbn');
  const status = stock.statusOf(copy);
  if (status !== 'available') return refused(status, stock.holding(sn)?.hold.requestId);
  if (poolIdOf(copy) !== stock.poolIdFor(match, isbn)) return refused('other-pool');
  return match.supplier !== null && copy.supplier !== match.supplier ? refused('other-supplier') : null;
}

/** The holds that stand in a line's way and may still let go. Null when the line would be short even then. */
function rivalsFor(stock: Stock, match: Match, holdId: string, offer: Offer, shortage: Shortage): Hold[] | null {
  const isRival = (hold: Hold | null | undefined): hold is Hold =>
    Boolean(hold && hold._id !== holdId && stock.unsettled.get(hold._id));
  const namedHolders = shortage.refusedSns.map(({ sn, reason }) =>
    reason === 'held' ? stock.holding(sn)?.hold : null,
  );
  if (!namedHolders.every(isRival)) return null;

  const wanted = shortage.missing - namedHolders.length;
  if (wanted === 0) return namedHolders;
  const { isbn } = offer.line;
  const couldServe = (copy: HeldCopy) =>
    copy.isbn === isbn && (match.supplier === null || stock.copy(copy.sn)?.supplier === match.supplier);
  const rivals = Array.from(stock.loadedPool(offer.poolId).takers, (id) => stock.holds.get(id))
    .filter(isRival)
    .filter((hold) => hold.copies.some(couldServe));
  const theirs = rivals.flatMap((hold) => hold.copies.filter(couldServe));
  return theirs.length >= wanted ? [...namedHolders, ...rivals] : null;
}

function isOlder(one: Hold, other: Hold): boolean {
  return one.startedAt === other.startedAt ? one.requestId < other.requestId : one.startedAt < other.startedAt;
}

function accept(
  context: StockContext,
  match: Match,
  hold: Hold,
  { line, poolId, named, picked, shortage }: Offer,
): string[] {
  const { stock } = context;
  const pool = stock.pool(poolId);
  for (const sn of named) stock.loadedPool(poolId).remove(listingOf(required(stock.copy(sn), 'named copy')));
  pool.take(picked);
  const sns = named.length > 0 ? named.concat(picked) : picked;
  reserveCopies(context, hold, line.isbn, sns);
  if (sns.length > 0) stock.changedLevels.add(poolId);
  if (match.fill === 'all') pool.addTaker(hold._id);

  if (match.fill === 'backorder' && shortage) {
    const loaded = stock.loadedPool(poolId);
    loaded.setBackorders([
      ...loaded.backorders,
      { holdId: hold._id, missing: shortage.missing, supplier: match.supplier },
    ]);
    hold.waitingFor.push(line.isbn);
    stock.saveHold(hold);
    stock.changedLevels.add(poolId);
  }
  return sns;
}

function reserveCopies(context: StockContext, hold: Hold, isbn: string, sns: string[]): void {
  for (const sn of sns) {
    const copy: HeldCopy = { sn, isbn, status: 'held', reservedAt: context.now };
    context.stock.claim(hold, copy);
    context.logHeld('reserved', hold, copy);
  }
}

/** Runs whenever copies are added to a pool, before any newer request can see them. */
export function serveBackorders(context: StockContext, poolId: string): void {
  const { stock } = context;
  const loaded = stock.loadedPool(poolId);
  stock.changedLevels.add(poolId);
  if (loaded.backorders.length === 0) return;
  const { isbn } = loaded.pool;
  const waiting = loaded.backorders.flatMap((backorder) => {
    const sns = loaded.available > 0 ? loaded.peek(backorder.missing, backorder.supplier) : [];
    if (sns.length === 0) return backorder;
    const hold = required(stock.holds.get(backorder.holdId), 'hold of a backorder');
    loaded.take(sns);
    reserveCopies(context, hold, isbn, sns);
    context.reply({ kind: 'Allocated', requestId: hold.requestId, attempt: hold.attempt, isbn, sns });
    if (sns.length < backorder.missing) return { ...backorder, missing: backorder.missing - sns.length };
    hold.waitingFor = hold.waitingFor.filter((other) => other !== isbn);
    return [];
  });
  loaded.setBackorders(waiting);
}
