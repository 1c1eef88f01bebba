// Lines that wait for stock. A book has one queue, and an entry that nothing suits is passed over.
import { required } from '../../../src/collections.js';
import type { Line, Match } from '../../../src/contract/types.js';
import { holdIdOf, warehousesOf, type Backorder, type Hold } from '../records.js';
import type { Book } from './book.js';
import type { StockContext } from './context.js';
import { note, takeOldest, type Taken } from './offers.js';
import type { Stock } from './stock.js';

export const BACKORDERS_PER_BOOK = 5_000;

const isOf = (hold: Hold) => (entry: Backorder) => entry.requestId === hold.requestId && entry.attempt === hold.attempt;

/** An entry counts in the level of its first warehouse. */
function noteChange(book: Book, { warehouses: [warehouse = ''], condition }: Backorder): void {
  book.recount(book.pool({ warehouse, condition }), 'now');
}

/** A request that was accepted before has some room of its own, since a full queue would cost it all its copies. */
export function hasRoomInQueue({ backorders }: Book, { round }: Match): boolean {
  return backorders.length < BACKORDERS_PER_BOOK * (round > 1 ? 2 : 1);
}

export function joinQueue(stock: Stock, match: Match, hold: Hold, { isbn, grades }: Line, missing: number): void {
  const { requestId, attempt, condition, supplier, startedAt: since, avoid, watches } = match;
  const wish = { warehouses: warehousesOf(match), ...(avoid.length > 0 && { avoid }), condition, grades, supplier };
  const entry = { requestId, attempt, missing, since, ...wish, ...(watches && { watches }) };
  const book = stock.book(isbn);
  // An attempt that asks again keeps its place before those that started later.
  const place = match.round > 1 ? book.backorders.findIndex((other) => other.since > since) : -1;
  book.backorders = book.backorders.toSpliced(place < 0 ? book.backorders.length : place, 0, entry);
  noteChange(book, entry);
  // An empty claim says that what the queue gives it may come back too.
  if (match.tentative) book.claim(requestId, { warehouse: match.warehouse, condition }, 0);
  if (!hold.waitingFor.includes(isbn)) hold.waitingFor.push(isbn);
  stock.saveHold(hold);
}

export function leaveQueues(stock: Stock, hold: Hold, isbns: string[]): void {
  const left = hold.waitingFor.filter((isbn) => isbns.includes(isbn));
  for (const book of left.map((isbn) => stock.book(isbn))) {
    for (const entry of book.backorders.filter(isOf(hold))) {
      noteChange(book, entry);
      if (entry.looks) stock.restocked.add(book);
    }
    book.backorders = book.backorders.filter((entry) => !isOf(hold)(entry));
    hold.waitingFor = hold.waitingFor.filter((other) => other !== book.isbn);
    stock.saveHold(hold);
  }
}

/** Runs whenever copies were put on sale, before any newer request can see them. */
export function serveBackorders(context: StockContext, book: Book, from = 0): void {
  const { isbn } = book;
  for (const entry of book.backorders.slice(from)) {
    if (!book.pools.some(({ available }) => available > 0)) return;
    const { requestId, attempt, grades, supplier } = entry;
    const hold = required(context.stock.holds.get(holdIdOf(entry, book.partition)), 'hold of a backorder');
    const taken: Taken = { sns: [], origins: [] };
    const pools = book.poolsFor(entry).filter(({ available }) => available > 0);
    for (const pool of pools) {
      const sns = takeOldest(context, hold, book, pool, entry.missing - taken.sns.length, supplier);
      note(taken, hold, pool, sns);
      if (sns.length > 0 && book.claims.some((it) => it.requestId === requestId))
        book.claim(requestId, pool, sns.length);
    }
    if (taken.sns.length === 0 && !(entry.watches && pools.length > 0)) continue;
    context.reply({ kind: 'Allocated', requestId, attempt, isbn, grades, ...taken });
    const missing = entry.missing - taken.sns.length;
    const looks = taken.sns.length === 0 && { looks: (entry.looks ?? 0) + 1 };
    book.backorders = book.backorders.toSpliced(
      book.backorders.indexOf(entry),
      1,
      ...(missing > 0 || entry.watches ? [{ ...entry, missing, ...looks }] : []),
    );
    noteChange(book, entry);
    if (!book.backorders.some(isOf(hold))) hold.waitingFor = hold.waitingFor.filter((other) => other !== isbn);
    if (looks) return;
  }
}

/** A request has looked at the copies that it heard of, so those after it get what it has left. */
export function passOn(context: StockContext, book: Book, requestId: string): void {
  const index = book.backorders.findIndex((it) => it.requestId === requestId && it.looks);
  const entry = book.backorders[index];
  if (!entry?.looks) return;
  book.backorders = book.backorders.with(index, { ...entry, looks: entry.looks - 1 });
  noteChange(book, entry);
  if (entry.looks === 1) serveBackorders(context, book, index + 1);
}
