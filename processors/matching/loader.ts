// Puts into a step's stock what its messages name, and what those things lead to.
import { required, sumOf } from '../../src/collections.js';
import type { Release, Ship } from '../../src/contract/types.js';
import type { Stored } from '../../src/engine/ports.js';
import type { Delivery, StoreContext } from '../../src/engine/processor.js';
import type { BookCache } from './book-cache.js';
import { holdIdOf, isFrom, listingOf, snOf, warehousesOf, wordsIdOf } from './records.js';
import type { BookRecord, Hold, Page, Pool } from './records.js';
import { pagesToOpen, placeOf, type Book } from './rules/book.js';
import type { MatchingMessage } from './rules/decide.js';
import { isOwner } from './rules/exchanging.js';
import { operationKey } from './rules/operations.js';
import type { Stock } from './rules/stock.js';
import type { StockReader } from './stock-reader.js';

export class Loader {
  /** What the next round reads, all at once. */
  private readonly wanted = {
    books: new Map<string, number>(),
    pages: new Map<string, Book>(),
    searched: new Set<string>(),
    holds: new Set<string>(),
    holdings: new Set<string>(),
    copies: new Set<string>(),
    operations: new Set<string>(),
    departures: new Set<string>(),
    words: new Set<string>(),
  };
  private lacks = false;
  private readonly searched = new Map<string, Page>();
  /** The books for whose backorders the holds were asked for. */
  private readonly queues = new Set<Book>();

  constructor(
    private readonly stock: Stock,
    private readonly cache: BookCache,
    private readonly context: Pick<StoreContext<never>, 'state' | 'committed'>,
    private readonly reader: StockReader,
  ) {}

  /** Returns a promise only when it has to read. Each round can show that more is needed. */
  load(deliveries: Delivery<MatchingMessage>[]): Promise<void> | undefined {
    for (const delivery of deliveries) this.want(delivery);
    return this.lacks ? this.read().then(() => this.load(deliveries)) : undefined;
  }

  async loadBooks(isbns: Iterable<string>, partition: number): Promise<void> {
    for (const isbn of isbns) this.book(isbn, partition);
    if (this.lacks) await this.read();
  }

  private want({ partition, message }: Delivery<MatchingMessage>): void {
    switch (message.kind) {
      case 'Match':
        if (message.round > 1) this.hold(holdIdOf(message, partition));
        for (const { isbn, sns, grades } of message.lines) {
          const book = this.book(isbn, partition);
          if (message.round > 1) this.heldUp(book);
          for (const sn of sns) this.copy(sn, partition, isbn);
          if (!book?.lastPage) continue;
          const count = sumOf(message.lines, (line) => (line.isbn === isbn ? line.quantity : 0));
          for (const pool of book.poolsFor({ ...message, warehouses: warehousesOf(message), grades }))
            this.oldest(book, pool, count, message.supplier);
        }
        return;
      case 'Decided':
        for (const isbn of message.isbns) this.heldUp(this.book(isbn, partition));
        return;
      case 'StockOperation':
        this.queue(this.book(message.isbn, partition));
        if (message.operation === 'receive') {
          this.find('copies', message.sn);
          return void this.find('departures', message.sn);
        }
        this.find('operations', operationKey(message));
        if (message.operation === 'unblock') return this.heldUp(this.book(message.isbn, partition));
        return this.copy(message.sn, partition, message.isbn);
      case 'Reported': {
        const { sn, isbn } = message.news;
        this.queue(this.book(isbn, partition));
        this.find('words', wordsIdOf(message.news));
        this.find('departures', sn);
        return this.copy(sn, partition, isbn);
      }
      case 'Departed': {
        const copy = this.find('copies', message.sn) && this.stock.copy(message.sn);
        return copy && isOwner(partition, message, copy) ? this.copy(message.sn, partition) : undefined;
      }
      case 'Release':
      case 'Ship':
        return this.wantHeld(message, partition);
    }
  }

  /** An opened page is written again, so for a supplier's copies the pages are only read at first. */
  private oldest(book: Book, pool: Pool, count: number, supplier: string | null): void {
    const yieldOf = ({ id, count: all }: Pool['pages'][number]) => {
      if (supplier === null) return all;
      if (!this.searched.has(id)) this.lacks = Boolean(this.wanted.searched.add(id));
      return this.searched.get(id)?.listings.filter((listing) => isFrom(listing, supplier)).length ?? 0;
    };
    for (const { id } of pagesToOpen(pool, count, supplier, yieldOf)) this.page(id, book);
  }

  /** Only a queue that is held up can wait for copies that are free, and perhaps on pages. */
  private heldUp(book: Book | undefined): void {
    if (!book?.backorders.some(({ looks }) => book.isBlocked || looks)) return;
    this.queue(book);
    const count = sumOf(book.backorders, ({ missing }) => missing);
    const suppliers = new Set(book.backorders.map(({ supplier }) => supplier));
    for (const pool of book.pools) for (const supplier of suppliers) this.oldest(book, pool, count, supplier);
  }

  private wantHeld(message: Release | Ship, partition: number): void {
    const hold = this.hold(holdIdOf(message, partition));
    if (hold === undefined) return;
    for (const isbn of hold?.waitingFor ?? []) this.heldUp(this.book(isbn, partition));
    for (const { sn, isbn, status } of hold?.copies ?? []) {
      if (status !== 'held') continue;
      this.queue(this.book(isbn, partition));
      this.find('copies', sn);
    }
    if (message.kind === 'Release') return;
    for (const sn of message.missing) this.find('copies', sn);
    for (const { sns } of message.shipments) for (const sn of sns) this.copy(sn, partition);
  }

  /** With its book, its holder and its page. One of another ISBN than the sender says may have another owner. */
  private copy(sn: string, partition: number, isbn?: string): void {
    const copy = this.find('copies', sn) ? this.stock.copy(sn) : null;
    if (!copy || copy.isbn !== (isbn ?? copy.isbn)) return;
    const book = this.book(copy.isbn, partition);
    if (copy.returnedFrom) {
      this.find('words', wordsIdOf({ isbn: copy.isbn, sn }));
      this.queue(book);
    }
    if (!this.find('holdings', sn) || !book || this.stock.statusOf(copy) !== 'available') return;
    const [{ free, pages }, listing] = [book.pool(copy), listingOf(copy)];
    if (free[placeOf(free, listing)] === listing) return;
    for (const { id, first, last } of pages) if (first <= listing && listing <= last) this.page(id, book);
  }

  private queue(book: Book | undefined): void {
    if (!book || book.backorders.length === 0 || this.queues.has(book)) return;
    this.queues.add(book);
    for (const entry of book.backorders) this.hold(holdIdOf(entry, book.partition));
  }

  private hold(id: string): Hold | null | undefined {
    this.find('holds', id);
    return this.stock.holds.get(id);
  }

  private book(isbn: string, partition: number): Book | undefined {
    let book = this.stock.books.get(isbn);
    if (book) return book;
    if ((book = this.cache.get(isbn))) this.stock.books.set(isbn, book);
    else this.lacks = Boolean(this.wanted.books.set(isbn, partition));
    return book;
  }

  private page(id: string, book: Book): void {
    this.lacks = Boolean(this.wanted.pages.set(id, book));
  }

  /** Says whether the stock has it already. */
  private find(kind: 'holds' | 'holdings' | 'copies' | 'operations' | 'departures' | 'words', id: string): boolean {
    if (this.stock[kind].has(id)) return true;
    this.lacks = Boolean(this.wanted[kind].add(id));
    return false;
  }

  private async read(): Promise<void> {
    const { stock, wanted } = this;
    await Promise.all([
      this.readBooks(),
      this.readHolders([...wanted.holdings]),
      this.readInto('holds', stock.holds, (hold) => stock.addStoredHold(hold)),
      this.readInto('copies', stock.copies),
      this.readInto('operations', stock.operations),
      this.readInto('departures', stock.departures),
      this.readInto('words', stock.words),
    ]);
    for (const ids of Object.values(wanted)) ids.clear();
    this.lacks = false;
  }

  private async readBooks(): Promise<void> {
    const { stock, cache, wanted } = this;
    const [records, pages] = await Promise.all([
      this.byId<BookRecord>('books', wanted.books.keys()),
      this.byId<Page>('pages', [...wanted.pages.keys(), ...wanted.searched]),
    ]);
    for (const id of wanted.searched) this.searched.set(id, required(pages.get(id), 'page'));
    for (const [isbn, partition] of wanted.books) stock.books.set(isbn, cache.open(isbn, partition, records.get(isbn)));
    for (const [id, book] of wanted.pages) {
      book.open(required(pages.get(id), 'page'));
      stock.others.push({ kind: 'delete', collection: 'pages', id });
    }
    const behind = Array.from(wanted.books.keys(), (isbn) => stock.book(isbn)).filter((book) =>
      cache.mayBeBehind(book),
    );
    if (cache.isInDoubt) behind.push(...new Set(wanted.pages.values()));
    await this.readHolders(behind.flatMap(({ pools }) => pools.flatMap(({ free }) => free.map(snOf))));
    for (const book of behind) book.catchUp((sn) => stock.holdings.get(sn)?.copy.status);
  }

  private async readHolders(sns: string[]): Promise<void> {
    if (sns.length === 0) return;
    await this.context.committed();
    for (const hold of await this.reader.findHolds(sns)) this.stock.addStoredHold(hold);
    for (const sn of sns) if (!this.stock.holdings.has(sn)) this.stock.holdings.set(sn, null);
  }

  private async readInto<Document extends Stored>(
    collection: 'holds' | 'copies' | 'operations' | 'departures' | 'words',
    into: Map<string, Document | null>,
    add: (document: Document) => void = (document) => void into.set(document._id, document),
  ): Promise<void> {
    for (const document of (await this.byId<Document>(collection, this.wanted[collection])).values()) add(document);
    for (const id of this.wanted[collection]) if (!into.has(id)) into.set(id, null);
  }

  private async byId<Document extends Stored>(collection: string, some: Iterable<string>) {
    const ids = [...some];
    const found = ids.length > 0 ? await this.context.state.find<Document>(collection, ids) : [];
    return new Map(found.map((document) => [document._id, document]));
  }
}
