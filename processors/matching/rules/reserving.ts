// Matches the lines of a request to copies.
import { sumOf } from '../../../src/collections.js';
import type { Decided, HoldTerms, Line, Match, MatchedLine, Shortage } from '../../../src/contract/types.js';
import { holdIdOf, warehousesOf, type Hold, type PoolKey } from '../records.js';
import { hasRoomInQueue, joinQueue, leaveQueues, passOn } from './backorders.js';
import { CLAIMS_PER_BOOK } from './book.js';
import type { StockContext } from './context.js';
import { choosiestFirst, elsewhere, linesByBook, note, offersFor, sizeOf, takeOldest, type Offer } from './offers.js';
import type { Stock } from './stock.js';

const QUEUED_FOR = ['out-of-stock', 'blocked'];

export function onMatch(context: StockContext, match: Match): void {
  const { stock } = context;
  const { requestId, attempt, fill } = match;
  if (match.survey) return context.reply({ kind: 'Matched', requestId, attempt, lines: survey(stock, match) });
  const holdId = holdIdOf(match, context.partition);
  const hold = stock.holds.get(holdId) ?? newHold(holdId, match);
  if (match.warehouses.length > 0) hold.warehouses = [...new Set([...warehousesOf(hold), ...match.warehouses])];
  if (fill === 'backorder')
    leaveQueues(
      stock,
      hold,
      match.lines.map(({ isbn }) => isbn),
    );
  const books = linesByBook(match).map((lines) => judged(stock, match, lines));
  const waitsFor = fill === 'backorder' ? QUEUED_FOR : match.tentative ? ['contended'] : [];
  const isHopeless =
    fill !== 'partial' &&
    books.some((offers) => offers.some(({ shortage }) => shortage && !waitsFor.includes(shortage.reason)));

  const lines: MatchedLine[] = [];
  for (const offers of books) {
    // Whoever waits for a book has none of it, so two requests cannot wait for each other's share.
    const { isbn } = (offers[0] as Offer).line;
    const takes = !isHopeless && isbn <= (match.upTo ?? isbn) && (fill !== 'all' || !offers.some(isShort));
    (takes ? accept(context, match, hold, offers) : offers.map(answerFor)).forEach((answer, index) => {
      if (answer.shortage?.reason === 'out-of-stock')
        answer.elsewhere = elsewhere(stock.book(isbn), match, (offers[index] as Offer).line);
      lines.push(answer);
    });
    if (!takes || fill !== 'backorder') continue;
    for (const { line, shortage } of choosiestFirst(offers))
      if (shortage ?? match.watches) joinQueue(stock, match, hold, line, shortage?.missing ?? 0);
  }
  context.reply({ kind: 'Matched', requestId, attempt, lines });
}

export function onDecided(context: StockContext, { requestId, isbns }: Decided): void {
  for (const isbn of isbns) {
    const book = context.stock.book(isbn);
    passOn(context, book, requestId);
    const others = book.claims.filter((claim) => claim.requestId !== requestId);
    if (others.length < book.claims.length) book.setClaims(others);
  }
}

const isShort = ({ shortage }: Offer) => shortage !== null;

function answerFor({ line: { isbn, grades }, shortage }: Pick<Offer, 'line' | 'shortage'>): MatchedLine {
  return { isbn, grades, sns: [], origins: [], shortage, offers: [], elsewhere: [] };
}

function contended(missing: number): Shortage {
  return { reason: 'contended', missing, refusedSns: [] };
}

/** The offers for the lines of one book, each shortage with its real reason. */
function judged(stock: Stock, match: Match, lines: Line[]): Offer[] {
  const warehouses = warehousesOf(match);
  const offers = offersFor(stock, match, warehouses, lines);
  const book = stock.book((lines[0] as Line).isbn);
  const couldHaveMore = () => sumOf(offersFor(stock, match, warehouses, lines, true), sizeOf) > sumOf(offers, sizeOf);
  const isContended =
    offers.some(isShort) &&
    (match.fill === 'all' ? couldBeLetGo(stock, match, warehouses, lines) : match.isPatient && couldHaveMore());
  const isCrowded = match.fill === 'all' && match.tentative && book.claims.length >= CLAIMS_PER_BOOK;
  for (const offer of offers) {
    const { shortage, line } = offer;
    if (!shortage) offer.shortage = isCrowded ? contended(line.quantity) : null;
    else if (isContended) shortage.reason = 'contended';
    else if (match.fill === 'backorder' && QUEUED_FOR.includes(shortage.reason) && !hasRoomInQueue(book, match))
      shortage.reason = 'backorder-queue-full';
  }
  return offers;
}

/** Whether these lines would be filled if other requests gave back what they claim. */
function couldBeLetGo(stock: Stock, match: Match, warehouses: string[], lines: Line[]): boolean {
  const { claims } = stock.book((lines[0] as Line).isbn);
  return claims.length > 0 && !offersFor(stock, match, warehouses, lines, true).some(isShort);
}

/** A line is contended if claims keep some warehouse from filling it. */
function survey(stock: Stock, match: Match): MatchedLine[] {
  const answers: MatchedLine[] = [];
  for (const lines of linesByBook(match)) {
    const own = lines.map((line) => answerFor({ line, shortage: null }));
    for (const warehouse of warehousesOf(match)) {
      const offers = offersFor(stock, match, [warehouse], lines);
      const isContended = offers.some(isShort) && couldBeLetGo(stock, match, [warehouse], lines);
      offers.forEach((offer, index) => {
        const answer = own[index] as MatchedLine;
        answer.offers.push(sizeOf(offer));
        if (isContended && offer.shortage) answer.shortage = contended(offer.shortage.missing);
      });
    }
    for (const answer of own) answers.push(answer);
  }
  return answers;
}

export function newHold(_id: string, match: HoldTerms & { requestId: string; attempt: number }): Hold {
  const { requestId, attempt, startedAt, businessType, source, warehouse, condition } = match;
  return { _id, requestId, attempt, startedAt, businessType, source, warehouse, condition, copies: [], waitingFor: [] };
}

/** The named copies of all the lines go first, so that no line takes another's as its oldest. */
function accept(context: StockContext, match: Match, hold: Hold, offers: Offer[]): MatchedLine[] {
  const { requestId, tentative, supplier } = match;
  const book = context.stock.book((offers[0] as Offer).line.isbn);
  const answers = offers.map(answerFor);
  const give = (index: number, pool: PoolKey, sns: string[]) => {
    note(answers[index] as MatchedLine, hold, pool, sns);
    if (tentative) book.claim(requestId, pool, sns.length);
  };
  offers.forEach(({ named }, index) => {
    for (const copy of named) {
      context.stock.unlist(copy);
      give(index, copy, [context.reserve(hold, copy).sn]);
    }
  });
  for (const offer of offers.length > 1 ? choosiestFirst(offers) : offers) {
    for (const [pool, count] of offer.shares)
      give(offers.indexOf(offer), pool, takeOldest(context, hold, book, pool, count, supplier));
  }
  return answers;
}
