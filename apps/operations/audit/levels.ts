// The published stock levels against the copies that are free.
import type { BookRecord } from '../../../processors/matching/index.js';
import { chunked, groupBy, sumOf } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { Snapshot, type Audit } from './context.js';
import { isFree } from './copies.js';
import type { CopyFacts } from './copy-facts.js';
import { isbnIn, levelIdOf, unsavedBooks } from './books.js';

const POOLS_PER_SNAPSHOT = 100;

/** The free copies by grade. Those without one are under "". */
type Free = Record<string, number>;

interface Level {
  free: Free;
  backordered: number;
  version: number;
}

/** Two levels agree when their words do. */
function wordsFor({ free = {}, backordered = 0 }: Partial<Level> = {}): string {
  const counts = Object.entries(free).filter(([, count]) => count !== 0);
  const grades = counts.flatMap(([grade, count]) => (grade ? `${count} ${grade}` : [])).sort();
  const graded = grades.length > 0 ? ` (${grades.join(', ')})` : '';
  return `${sumOf(counts, ([, count]) => count)} available${graded} and ${backordered} backordered`;
}

/** A backorder that waits in several warehouses counts in the first. */
function backordersIn({ _id: isbn, backorders }: BookRecord): Map<string, number> {
  const byLevel = groupBy(backorders, ({ warehouses: [warehouse = ''], condition }) =>
    levelIdOf({ isbn, warehouse, condition }),
  );
  return new Map(Array.from(byLevel, ([id, entries]) => [id, sumOf(entries, ({ missing }) => missing)]));
}

/** Keeps a few numbers for each pool: that grows with the catalogue, and not with history. */
export class LevelCheck {
  private readonly free = new Map<string, Free>();

  constructor(private readonly audit: Audit) {}

  expect(known: CopyFacts): void {
    if (!known.copy) return;
    const poolId = levelIdOf(known.copy);
    const [free, grade] = [this.free.get(poolId) ?? {}, known.copy.grade ?? ''];
    free[grade] = (free[grade] ?? 0) + Number(isFree(known));
    this.free.set(poolId, free);
  }

  async conclude(): Promise<void> {
    const { deployment, traffic, findings } = this.audit;
    const suspects = await this.suspects();
    if (suspects.length === 0) return;
    const truths: [string, Level][] = [];
    for (const ids of chunked(suspects, POOLS_PER_SNAPSHOT)) {
      truths.push(...(await Snapshot.take(deployment.db, (snapshot) => this.trueLevels(snapshot, ids))));
    }
    if (!(await traffic.untilPublished())) {
      return void findings.notes.add('Stock levels wait in the outbox, so they were not checked.');
    }
    const levels = await this.published();
    const checkpoints = await traffic.checkpoints();
    for (const [subject, truth] of truths) {
      const level = levels.get(subject) ?? { free: {}, backordered: 0, version: 0 };
      const latest = checkpoints.get(this.writerOf(subject))?.counter ?? 0;
      const hasMovedOn = level.version > truth.version && level.version <= latest;
      if (hasMovedOn || wordsFor(level) === wordsFor(truth)) continue;
      findings.add({
        kind: 'stock-level',
        subject,
        detail: `It has ${wordsFor(truth)}, but its level says ${wordsFor(level)}.`,
      });
    }
  }

  private async suspects(): Promise<string[]> {
    const levels = await this.published();
    this.audit.count('levels', levels.size);
    // Only some copies of each pool have been counted, so its book must say how many are free.
    if (this.audit.changes) return [...levels.keys()];
    const backordered = new Map<string, number>();
    const queues = this.audit.deployment.db
      .collection<BookRecord>('books')
      .find({ 'backorders.0': { $exists: true } }, { projection: { backorders: 1 } });
    for await (const book of queues) for (const [id, missing] of backordersIn(book)) backordered.set(id, missing);
    return [...new Set([...this.free.keys(), ...levels.keys(), ...backordered.keys()])].filter(
      (id) => wordsFor(levels.get(id)) !== wordsFor({ free: this.free.get(id), backordered: backordered.get(id) }),
    );
  }

  /** The highest version of each pool's level, which is the one that readers believe. */
  private async published(): Promise<Map<string, Level>> {
    const levels = new Map<string, Level>();
    for await (const { values } of await this.audit.deployment.gateway.tail('levels', {
      from: this.audit.changes?.since ?? 'start',
      follow: false,
    })) {
      for (const { isbn, condition, warehouse, available, grades, backordered, version } of values) {
        const id = `${isbn}/${condition}/${warehouse}`;
        const free = { ...grades, '': available - sumOf(Object.values(grades), Number) };
        if (version > (levels.get(id)?.version ?? 0)) levels.set(id, { free, backordered, version });
      }
    }
    return levels;
  }

  /** Each with the highest version that its writer had given out. Those of an unsaved book are yet to be published. */
  private async trueLevels(snapshot: Snapshot, all: string[]): Promise<[string, Level][]> {
    const unsaved = await unsavedBooks(snapshot);
    const ids = all.filter((id) => !unsaved.has(isbnIn(id)));
    const books = await snapshot.byId<BookRecord>('books', ids.map(isbnIn), { 'pools.free': 0 });
    const writers = await snapshot.byId<Checkpoint>(
      'checkpoints',
      ids.map((id) => this.writerOf(id)),
    );
    return ids.map((id) => {
      const book = books.get(isbnIn(id));
      const own = book?.pools.filter((pool) => levelIdOf({ ...pool, isbn: book._id }) === id) ?? [];
      const free = Object.fromEntries(
        own.map(({ grade, available }) => [grade ?? '', book?.isBlocked ? 0 : available]),
      );
      const backordered = (book && backordersIn(book).get(id)) ?? 0;
      return [id, { free, backordered, version: writers.get(this.writerOf(id))?.counter ?? 0 }];
    });
  }

  private writerOf(poolId: string): string {
    return `matching:${partitionOf(isbnIn(poolId), this.audit.deployment.layout.partitions)}`;
  }
}
