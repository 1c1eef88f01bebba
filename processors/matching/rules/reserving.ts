// Matches the lines of a request to copies.
import type { HoldTerms, Line, Match, MatchedLine, Shortage } from '../../../src/contract/types.js';
import { holdIdOf, poolIdOf, warehousesOf, type HeldCopy, type Hold } from '../records.js';
import { hasRoomInQueues, joinQueues, leaveQueues } from './backorders.js';
import type { StockContext } from './context.js';
import { choosiestFirst, note, offersFor, sizeOfOffer, takePicked, type Offer, type Taken } from './offers.js';
import type { Stock } from './stock.js';

export function onMatch(context: StockContext, match: Match): void {
  const { stock } = context;
  const { requestId, attempt, fill } = match;
  if (match.survey)
    return context.reply({ kind: 'Matched', requestId, attempt, lines: survey(stock, match), olderRival: false });
  const holdId = holdIdOf(match, context.partition);
  const hold = stock.holds.get(holdId) ?? newHold(holdId, match);
  if (match.warehouses.length > 0) hold.warehouses = [...new Set([...warehousesOf(hold), ...match.warehouses])];
  if (fill === 'backorder')
    leaveQueues(
      context,
      hold,
      match.lines.map(({ isbn }) => isbn),
    );
  const offers = offersFor(stock, match, warehousesOf(match));

  let olderRival = false;
  let hopeless = false;
  for (const offer of offers) {
    if (!offer.shortage || fill === 'partial') continue;
    if (fill === 'all') {
      const rivals = rivalsFor(stock, match, holdId, offer, offer.shortage);
      if (rivals) offer.shortage.reason = 'contended';
      olderRival ||= rivals?.some((rival) => isOlder(rival, hold)) ?? false;
    } else if (offer.shortage.refusedSns.length === 0) {
      if (hasRoomInQueues(stock, match, offer.line)) continue;
      offer.shortage.reason = 'backorder-queue-full';
    }
    hopeless = true;
  }

  const lines = offers.map((offer) => {
    const line = answerFor(offer.line, offer.shortage);
    if (!hopeless) accept(context, match, hold, offer, line);
    return line;
  });
  if (fill === 'backorder' && !hopeless)
    for (const { line, shortage } of choosiestFirst(offers))
      if (shortage) joinQueues(context, match, hold, line, shortage.missing);
  if (fill === 'all' && !hopeless) stock.unsettled.set(holdId, true);
  context.reply({ kind: 'Matched', requestId, attempt, lines, olderRival });
}

function answerFor({ isbn, grades }: Line, shortage: Shortage | null): MatchedLine {
  return { isbn, grades, sns: [], origins: [], shortage, offers: [] };
}

function survey(stock: Stock, match: Match): MatchedLine[] {
  const byWarehouse = warehousesOf(match).map((warehouse) => offersFor(stock, match, [warehouse]).map(sizeOfOffer));
  return match.lines.map((line, index) => ({
    ...answerFor(line, null),
    offers: byWarehouse.map((sizes) => sizes[index] ?? 0),
  }));
}

export function newHold(_id: string, match: HoldTerms & { requestId: string; attempt: number }): Hold {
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
  const takers = new Set(offer.sources.flatMap(({ pool }) => [...stock.loadedPool(poolIdOf(pool)).takers]));
  const rivals = Array.from(takers, (id) => stock.holds.get(id))
    .filter(isRival)
    .filter((hold) => hold.copies.some(couldServe));
  const theirs = rivals.flatMap((hold) => hold.copies.filter(couldServe));
  return theirs.length >= wanted ? [...namedHolders, ...rivals] : null;
}

function isOlder(one: Hold, other: Hold): boolean {
  return one.startedAt === other.startedAt ? one.requestId < other.requestId : one.startedAt < other.startedAt;
}

function accept(context: StockContext, match: Match, hold: Hold, offer: Offer, taken: Taken): void {
  const { sources, named, picked } = offer;
  for (const copy of named) {
    context.stock.unlist(copy);
    context.reserve(hold, copy);
    note(taken, hold, copy, [copy._id]);
  }
  takePicked(context, hold, picked, taken);
  if (match.fill === 'all')
    for (const source of named.length > 0 ? sources : picked.map((it) => it.source)) source.addTaker(hold._id);
}
