import { LRUCache } from 'lru-cache';
import type { Collection, StateReader, Stored, Write } from './ports.js';

interface CacheBounds<Document> {
  maxWeight: number;
  /** 0 for a document that is unlikely to be needed again soon. */
  weigh: (document: Document) => number;
}

/** One collection as a step sees it: read in bulk, changed in memory, and written once however often it changed. */
export class Documents<Document extends Stored> {
  private readonly stored = new Map<string, Document | null>();
  private readonly changed = new Map<string, Document | null>();
  private readonly cache: LRUCache<string, Document> | null;

  /** With cache bounds, documents are kept between steps and must not be changed in place. */
  constructor(
    private readonly collection: Collection,
    private readonly state: StateReader,
    private readonly bounds: CacheBounds<Document> | null = null,
  ) {
    this.cache = bounds && new LRUCache({ maxSize: bounds.maxWeight });
  }

  async load(ids: Iterable<string>): Promise<void> {
    const unread: string[] = [];
    for (const id of ids) {
      if (this.stored.has(id)) continue;
      const cached = this.cache?.get(id) ?? null;
      this.stored.set(id, cached);
      if (!cached) unread.push(id);
    }
    if (unread.length === 0) return;
    for (const document of await this.state.find<Document>(this.collection, unread)) {
      this.stored.set(document._id, document);
    }
  }

  get(id: string): Document | null {
    const document = this.changed.has(id) ? this.changed.get(id) : this.stored.get(id);
    if (document === undefined) throw new Error(`Invariant broken: a document of ${this.collection} was not loaded`);
    return document;
  }

  /** Null deletes. An id that was not loaded is taken to be new. */
  set(id: string, document: Document | null): void {
    this.changed.set(id, document);
  }

  writes(): Write[] {
    const { collection } = this;
    const writes: Write[] = [];
    for (const [id, document] of this.changed) {
      const exists = Boolean(this.stored.get(id));
      if (document) writes.push({ kind: exists ? 'replace' : 'insert', collection, document });
      else if (exists) writes.push({ kind: 'delete', collection, id });
    }
    return writes;
  }

  committed(): void {
    for (const [id, document] of this.changed) {
      const size = document && this.bounds?.weigh(document);
      if (size) this.cache?.set(id, document, { size });
      else this.cache?.delete(id);
    }
    this.abandoned();
  }

  abandoned(): void {
    this.stored.clear();
    this.changed.clear();
  }
}
