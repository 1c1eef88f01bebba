import { InvariantBroken, required } from '../../../src/collections.js';
import { Duplicate, type Write } from '../../../src/engine/ports.js';
import type { Routes } from '../../../src/platform/routes.js';
import { newWarehouse, WAREHOUSES, type Warehouses } from '../../../src/warehouses.js';
import { listingOf, type Copy, type CopyStatus, type HeldCopy, type Hold } from '../records.js';
import type { Departure, Operation, PoolKey, Words } from '../records.js';
import type { Book } from './book.js';

export interface Holding {
  hold: Hold;
  copy: HeldCopy;
}

export interface StockSettings {
  defaultWarehouse: string;
  /** Best first. */
  grades: readonly string[];
  platforms: Routes;
}

/** What one step has at hand. Null stands for what was looked for and does not exist. */
export class Stock {
  readonly books = new Map<string, Book>();
  readonly holds = new Map<string, Hold | null>();
  readonly copies = new Map<string, Copy | null>();
  readonly holdings = new Map<string, Holding | null>();
  readonly operations = new Map<string, Operation | null>();
  readonly departures = new Map<string, Departure | null>();
  readonly words = new Map<string, Words | null>();
  /** The books that the message in hand has put copies into. */
  readonly restocked = new Set<Book>();
  /** The SNs that were reserved. */
  readonly picked: string[] = [];
  /** Those that nothing reads again in the step. */
  readonly others: Write[] = [];

  private readonly storedHolds = new Set<string>();
  private readonly changedHolds = new Map<Hold, { lostCopies: boolean }>();
  private readonly changedWords = new Map<string, 'insert' | 'replace'>();
  private readonly changedCopies = new Map<Copy, 'insert' | 'replace'>();

  constructor(
    readonly settings: StockSettings,
    /** SNs that an earlier owner may be picking. */
    readonly avoid: ReadonlySet<string>,
    readonly warehouses: { known: Warehouses },
  ) {}

  book(isbn: string): Book {
    return required(this.books.get(isbn), 'loaded book');
  }

  /** Puts a copy on sale. */
  list(copy: Copy): void {
    const book = this.book(copy.isbn);
    book.add(copy, listingOf(copy));
    this.restocked.add(book);
  }

  unlist(copy: Copy): void {
    this.book(copy.isbn).remove(copy, listingOf(copy));
  }

  copy(sn: string): Copy | null {
    return loaded(this.copies.get(sn));
  }

  holding(sn: string): Holding | null {
    return loaded(this.holdings.get(sn));
  }

  statusOf(copy: Copy): CopyStatus {
    return copy.writtenOff ? 'written-off' : (this.holding(copy._id)?.copy.status ?? 'available');
  }

  addStoredHold(hold: Hold): void {
    if (this.holds.has(hold._id)) return;
    this.holds.set(hold._id, hold);
    this.storedHolds.add(hold._id);
    for (const copy of hold.copies) this.holdings.set(copy.sn, { hold, copy });
  }

  hold(hold: Hold, copy: HeldCopy, pool: PoolKey): void {
    // The unique index does not see a repeat within one hold, nor a hold that is gone again before the commit.
    if (this.holdings.get(copy.sn)) throw new Duplicate('A listed copy is held already.');
    hold.copies.push(copy);
    this.holdings.set(copy.sn, { hold, copy });
    this.book(copy.isbn).pool(pool).held++;
    this.picked.push(copy.sn);
    this.saveHold(hold);
  }

  unhold(hold: Hold, copies: HeldCopy[]): void {
    const gone = new Set(copies);
    hold.copies = hold.copies.filter((copy) => !gone.has(copy));
    for (const { sn, isbn, status } of copies) {
      this.holdings.set(sn, null);
      if (status === 'held') this.book(isbn).countOut(required(this.copy(sn), 'held copy'));
    }
    this.changedHolds.set(hold, { lostCopies: true });
  }

  saveHold(hold: Hold): void {
    if (this.changedHolds.has(hold)) return;
    this.holds.set(hold._id, hold);
    this.changedHolds.set(hold, { lostCopies: false });
  }

  saveCopy(copy: Copy): void {
    const isNew = !this.copies.get(copy._id);
    if (isNew) this.holdings.set(copy._id, null);
    if (!this.changedCopies.has(copy)) this.changedCopies.set(copy, isNew ? 'insert' : 'replace');
    this.copies.set(copy._id, copy);
  }

  addWarehouse(name: string): void {
    const { known } = this.warehouses;
    if (known.isStored(name)) return;
    const document = newWarehouse(name);
    this.warehouses.known = known.with(document);
    this.others.push({ kind: 'insert', collection: WAREHOUSES, document });
  }

  /** What is decided here, no older news of a feed may undo. */
  overrule(copy: Copy): void {
    if (!copy.byFeed) return;
    delete copy.byFeed;
    this.saveCopy(copy);
  }

  saveWords(document: Words): void {
    const { _id } = document;
    if (!this.changedWords.has(_id)) this.changedWords.set(_id, this.words.get(_id) ? 'replace' : 'insert');
    this.words.set(_id, document);
  }

  saveOperation(document: Operation): void {
    this.operations.set(document._id, document);
    this.others.push({ kind: 'insert', collection: 'operations', document });
  }

  /** All but the books. */
  writes(): Write[] {
    // The unique index is checked write by write, so every hold that lost a copy goes before any that gained one.
    const deletes: Write[] = [];
    const puts: Write[] = [];
    for (const [hold, { lostCopies }] of this.changedHolds) {
      const isStored = this.storedHolds.has(hold._id);
      const isEmpty = hold.copies.length === 0 && hold.waitingFor.length === 0;
      if (isStored && (lostCopies || isEmpty)) deletes.push({ kind: 'delete', collection: 'holds', id: hold._id });
      if (!isEmpty)
        puts.push({ kind: isStored && !lostCopies ? 'replace' : 'insert', collection: 'holds', document: hold });
    }
    for (const [document, kind] of this.changedCopies) puts.push({ kind, collection: 'copies', document });
    for (const [id, kind] of this.changedWords)
      puts.push({ kind, collection: 'words', document: required(this.words.get(id), 'words') });
    return deletes.concat(puts, this.others);
  }
}

function loaded<Value>(value: Value | null | undefined): Value | null {
  if (value === undefined)
    throw new InvariantBroken('Invariant broken: the rules asked for a copy that was not loaded');
  return value;
}
