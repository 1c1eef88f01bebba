import { LRUCache } from 'lru-cache';
import { groupBy, required, sumOf } from '../../src/collections.js';
import type { Write } from '../../src/engine/ports.js';
import type { Step } from '../../src/engine/processor.js';
import { levelsOf } from './levels.js';
import type { BookRecord, Claim, PartitionRecord } from './records.js';
import { Book, emptyBook } from './rules/book.js';

export interface CacheSettings {
  grades: readonly string[];
  bookCacheBytes?: number;
  pageSize?: number;
}

export const PAGE_SIZE = 256;
const CACHE_BYTES = 64_000_000;
/** Beyond so many, claims are stored with their books. */
const CLAIMS_PER_PARTITION = 5_000;

export interface Partition extends Pick<PartitionRecord, 'sweepAt' | 'after' | 'hasNews'> {
  /** By ISBN, the claims of each book whose document is behind. */
  unsaved: Map<string, Claim[]>;
  isStored: boolean;
  hasChanged: boolean;
}

/**
 * The books that an owner keeps between steps. A reservation writes only its hold and names its books as unsaved,
 * so any book can be dropped at any time: the holds tell what its document lacks.
 */
export class BookCache {
  readonly partitions = new Map<number, Partition>();
  private readonly books: LRUCache<string, Book>;

  constructor(
    private readonly settings: CacheSettings,
    /** The unique index has refused a copy, so no document is believed. */
    readonly isInDoubt: boolean,
  ) {
    this.books = new LRUCache({ maxSize: settings.bookCacheBytes ?? CACHE_BYTES });
  }

  addPartition(number: number, record: PartitionRecord | undefined, sweepAt: number): void {
    const claims = groupBy(record?.claims ?? [], ({ isbn }) => isbn);
    const unsaved = new Map(record?.unsaved.map((isbn) => [isbn, claims.get(isbn) ?? []]));
    const sweep = { sweepAt: record?.sweepAt ?? sweepAt, after: record?.after ?? '', hasNews: record?.hasNews };
    this.partitions.set(number, { ...sweep, unsaved, isStored: Boolean(record), hasChanged: !record });
  }

  partition(number: number): Partition {
    return required(this.partitions.get(number), 'owned partition');
  }

  get(isbn: string): Book | undefined {
    return this.books.get(isbn);
  }

  open(isbn: string, partition: number, record: BookRecord | undefined): Book {
    const book = new Book(record ?? emptyBook(isbn, partition), Boolean(record), this.settings.grades);
    const claims = this.partition(partition).unsaved.get(isbn);
    if (claims) book.setClaims(claims);
    return book;
  }

  mayBeBehind({ isbn, partition }: Book): boolean {
    return this.isInDoubt || this.partition(partition).unsaved.has(isbn);
  }

  /** Takes back the books of a step. Those that are saved have their levels published. */
  flush(books: Iterable<Book>, step: Step, partitions: Iterable<number>): Write[] {
    const writes: Write[] = [];
    const claims = new Map<Partition, number>();
    for (const book of books) {
      const partition = this.partition(book.partition);
      if (book.save === 'later' && book.claims.length > 0) {
        const count = claims.get(partition) ?? sumOf(partition.unsaved.values(), ({ length }) => length);
        claims.set(partition, count + book.claims.length);
        if (count + book.claims.length > CLAIMS_PER_PARTITION) book.save = 'now';
      }
      // Only a book that is saved has grown.
      const isWeighed = book.save !== 'now' && this.books.has(book.isbn);
      if (book.save === 'later') {
        partition.hasChanged ||= partition.unsaved.get(book.isbn)?.length !== 0 || book.claims.length > 0;
        partition.unsaved.set(book.isbn, book.claims);
      } else {
        if (book.save === 'now') this.save(book, writes);
        if (partition.unsaved.delete(book.isbn)) partition.hasChanged = true;
        for (const level of levelsOf(book, step)) step.send(book.partition, level);
        book.changed = [];
        book.isSwept = false;
      }
      if (!isWeighed) this.books.set(book.isbn, book, { size: book.bytes });
    }
    for (const number of partitions) {
      const partition = this.partition(number);
      if (!partition.hasChanged) continue;
      const { unsaved, sweepAt, after, hasNews, isStored } = partition;
      const document = {
        _id: String(number),
        unsaved: [...unsaved.keys()],
        claims: [...unsaved.values()].flat(),
        sweepAt,
        after,
        ...(hasNews && { hasNews }),
      };
      writes.push({ kind: isStored ? 'replace' : 'insert', collection: 'partitions', document });
      Object.assign(partition, { isStored: true, hasChanged: false });
    }
    return writes;
  }

  private save(book: Book, writes: Write[]): void {
    const { record, pages } = book.toRecords(this.settings.pageSize ?? PAGE_SIZE);
    writes.push({ kind: book.isStored ? 'replace' : 'insert', collection: 'books', document: record });
    for (const document of pages) writes.push({ kind: 'insert', collection: 'pages', document });
    book.isStored = true;
    book.save = 'no';
  }
}
