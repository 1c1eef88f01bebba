import type { StateReader, Stored, Write } from './ports.js';

/**
 * Lets a task decide one step while the one before it commits. Steps take turns, and a read that the commit
 * under way could change waits for it, so the stores never see the past.
 */
export class Pipeline implements StateReader {
  /** The last commit. Once one has failed, so does every later one. */
  committed: Promise<void> = Promise.resolve();
  private turn: Promise<void> = Promise.resolve();
  private writes: Write[] | null = null;
  private readonly written = new Map<string, Set<string>>();

  constructor(private readonly store: StateReader) {}

  get isCommitting(): boolean {
    return this.writes !== null;
  }

  /** First come, first served. Resolves with the function that ends the turn. */
  takeTurn(): Promise<() => void> {
    const last = this.turn;
    let end: () => void;
    this.turn = new Promise((resolve) => (end = resolve));
    return last.then(() => end);
  }

  /** Resolves when the steps so far have been committed, or have failed. */
  async drain(): Promise<void> {
    (await this.takeTurn())();
    await this.committed.catch(() => {});
  }

  /** The commit of these writes has begun. */
  begin(writes: Write[], commit: Promise<void>): Promise<void> {
    this.writes = writes;
    this.written.clear();
    // A step that failed while it was decided has not waited for the one before.
    const last = this.committed;
    return (this.committed = last
      .then(() => commit)
      .finally(() => {
        if (this.writes === writes) this.writes = null;
      }));
  }

  async find<Document extends Stored>(collection: string, ids: string[]): Promise<Document[]> {
    const written = this.writtenTo(collection);
    if (written && ids.some((id) => written.has(id))) await this.committed;
    return this.store.find<Document>(collection, ids);
  }

  private writtenTo(collection: string): Set<string> | null {
    if (!this.writes) return null;
    let ids = this.written.get(collection);
    if (ids) return ids;
    this.written.set(collection, (ids = new Set()));
    for (const write of this.writes) {
      if (write.collection === collection && write.kind !== 'update')
        ids.add(write.kind === 'delete' ? write.id : write.document._id);
    }
    return ids;
  }
}
