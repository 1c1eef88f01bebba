// How many copies each pool counts as held, against the holds.
import type { BookRecord, Copy } from '../../../processors/matching/index.js';
import { chunked, groupBy } from '../../../src/collections.js';
import { isbnIn, poolIdOf, unsavedBooks } from './books.js';
import { Snapshot, type Audit } from './context.js';
import type { CopyFacts } from './copy-facts.js';

/** Each snapshot goes through all live holds. */
const BOOKS_PER_SNAPSHOT = 5_000;
const COUNTS = { 'pools.warehouse': 1, 'pools.condition': 1, 'pools.grade': 1, 'pools.held': 1 };

const countsIn = ({ _id: isbn, pools }: BookRecord) =>
  pools.map((pool) => [poolIdOf({ ...pool, isbn }), pool.held] as const);

export class HeldCheck {
  private readonly held = new Map<string, number>();

  constructor(private readonly audit: Audit) {}

  expect({ copy, holdings }: CopyFacts): void {
    if (copy && holdings[0]?.status === 'held') this.held.set(poolIdOf(copy), (this.held.get(poolIdOf(copy)) ?? 0) + 1);
  }

  async conclude(): Promise<void> {
    const { deployment, changes } = this.audit;
    const suspects = changes?.of('books') ?? (await this.suspects());
    for (const isbns of chunked(suspects, BOOKS_PER_SNAPSHOT))
      await Snapshot.take(deployment.db, (it) => this.judge(it, isbns));
  }

  private async suspects(): Promise<Set<string>> {
    const suspects = new Set<string>();
    for await (const book of this.audit.deployment.db
      .collection<BookRecord>('books')
      .find({}, { projection: COUNTS })) {
      for (const [poolId, held] of countsIn(book)) {
        if (held !== (this.held.get(poolId) ?? 0)) suspects.add(book._id);
        this.held.delete(poolId);
      }
    }
    for (const poolId of this.held.keys()) suspects.add(isbnIn(poolId));
    return suspects;
  }

  private async judge(snapshot: Snapshot, all: string[]): Promise<void> {
    const unsaved = await unsavedBooks(snapshot);
    const isbns = all.filter((isbn) => !unsaved.has(isbn));
    const $match = { 'copies.status': 'held', 'copies.isbn': { $in: isbns } };
    const copies = await snapshot.aggregate<Copy>('holds', [
      { $match },
      { $unwind: '$copies' },
      { $match },
      { $lookup: { from: 'copies', localField: 'copies.sn', foreignField: '_id', as: 'copy' } },
      { $unwind: '$copy' },
      {
        $replaceWith: {
          isbn: '$copy.isbn',
          warehouse: '$copy.warehouse',
          condition: '$copy.condition',
          grade: '$copy.grade',
        },
      },
    ]);
    const truths = groupBy(copies, poolIdOf);
    const counts = new Map([...(await snapshot.byId<BookRecord>('books', isbns, COUNTS)).values()].flatMap(countsIn));
    for (const subject of new Set([...truths.keys(), ...counts.keys()])) {
      const [held, counted] = [truths.get(subject)?.length ?? 0, counts.get(subject) ?? 0];
      const detail = `${held} of its copies are held, and it counts ${counted}.`;
      if (held !== counted) this.audit.findings.add({ kind: 'pool-count', subject, detail });
    }
  }
}
