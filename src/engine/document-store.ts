import { LRUCache } from 'lru-cache';
import { idOf } from './decide.js';
import type { StateReader, Stored, Write } from './ports.js';
import type { Delivery, Due, StateStore } from './processor.js';

interface Options<Document, Message> {
  collection: string;
  subjectOf: (message: Message) => string;
  /** For a document that is stored in another form than the rules see. */
  form?: { toStored(document: Document): Stored; fromStored(stored: Stored): Document };
  /** Keeps documents between steps. The weight is 0 for one that is unlikely to be needed again soon. */
  cache?: { maxWeight: number; weigh: (document: Document) => number };
}

/** The state of a processor that has one document for each subject. It is written once however often a step changed it. */
export class DocumentStore<Document extends Stored, Message> implements StateStore<Document | null, Message> {
  private readonly stored = new Map<string, Document | null>();
  private readonly changed = new Map<string, Document | null>();
  private readonly cache: LRUCache<string, Document> | undefined;

  constructor(
    private readonly state: StateReader,
    private readonly options: Options<Document, Message>,
  ) {
    this.cache = options.cache && new LRUCache({ maxSize: options.cache.maxWeight });
  }

  async load(deliveries: Delivery<Message | Due>[]): Promise<void> {
    const { collection, form } = this.options;
    const unread: string[] = [];
    for (const id of new Set(deliveries.map(({ message }) => idOf(message, this.options)))) {
      if (this.stored.has(id)) continue;
      const cached = this.cache?.get(id) ?? null;
      this.stored.set(id, cached);
      if (!cached) unread.push(id);
    }
    if (unread.length === 0) return;
    for (const document of await this.state.find<Document>(collection, unread)) {
      this.stored.set(document._id, form?.fromStored(document) ?? document);
    }
  }

  get({ message }: Delivery<Message | Due>): Document | null {
    const id = idOf(message, this.options);
    return (this.changed.has(id) ? this.changed : this.stored).get(id) ?? null;
  }

  /** Null deletes. */
  set({ message }: Delivery<Message | Due>, document: Document | null): void {
    this.changed.set(idOf(message, this.options), document);
  }

  flush(): Write[] {
    const { collection, form } = this.options;
    const writes: Write[] = [];
    for (const [id, document] of this.changed) {
      const exists = Boolean(this.stored.get(id));
      if (document)
        writes.push({
          kind: exists ? 'replace' : 'insert',
          collection,
          document: form?.toStored(document) ?? document,
        });
      else if (exists) writes.push({ kind: 'delete', collection, id });
      const size = document && this.options.cache?.weigh(document);
      if (size) this.cache?.set(id, document, { size });
      else this.cache?.delete(id);
    }
    this.stored.clear();
    this.changed.clear();
    return writes;
  }
}
