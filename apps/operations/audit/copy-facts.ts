// Gathers all that MongoDB says about each SN. MongoDB does the join, as a sort that may spill to its disk.
import type { Db, Document } from 'mongodb';
import type { Copy, Movement, PoolKey } from '../../../processors/matching/index.js';
import { chunked } from '../../../src/collections.js';
import { lifeOf, type Holding, type LifeEvent } from '../queries/copy-life.js';
import { HAS_SN, Snapshot } from './context.js';
import { LISTING_TIME_LENGTH, poolIdOf } from './books.js';

const SNS_PER_READ = 5_000;

export interface CopyFacts {
  sn: string;
  copy: Copy | null;
  holdings: (Holding & PoolKey & { isbn: string; warehouses?: string[] })[];
  movements: Movement[];
  listings: { poolId: string; text: string }[];
}

interface Fact {
  sn: string;
  copy?: Copy;
  holding?: CopyFacts['holdings'][number];
  movement?: Movement;
  /** With `listing`. */
  pool?: PoolKey & { isbn: string };
  listing?: string;
}

/** Some SNs, and the books among whose pools to look for them. */
interface Scope {
  sns: string[];
  isbns: string[];
}

/** Reads the holds before the movements, so that a stay that ends meanwhile is seen twice rather than never. */
function pipelineFor(scope: Scope | null): Document[] {
  const only = (filter: (scope: Scope) => Document) => (scope ? [{ $match: filter(scope) }] : []);
  const ofSns = only(({ sns }) => ({ sn: { $in: sns } }));
  const listings = (field: string, ...toPages: Document[]) => {
    const sn = { $first: { $split: [{ $substrBytes: [field, LISTING_TIME_LENGTH, -1] }, '\n'] } };
    const pool = { isbn: '$_id', warehouse: '$pools.warehouse', condition: '$pools.condition', grade: '$pools.grade' };
    const pipeline = [
      ...only(({ isbns }) => ({ _id: { $in: isbns } })),
      { $project: { pools: 1 } },
      { $unwind: '$pools' },
      ...toPages,
      { $unwind: field },
      { $project: { _id: 0, sn, listing: field, pool } },
      ...ofSns,
    ];
    return { $unionWith: { coll: 'books', pipeline } };
  };
  const holder = {
    requestId: '$requestId',
    attempt: '$attempt',
    warehouse: '$warehouse',
    warehouses: '$warehouses',
    condition: '$condition',
  };
  const holdings = [
    ...only(({ sns }) => ({ 'copies.sn': { $in: sns, ...HAS_SN } })),
    { $unwind: '$copies' },
    { $project: { _id: 0, sn: '$copies.sn', holding: { $mergeObjects: ['$copies', holder] } } },
    ...ofSns,
  ];
  return [
    ...only(({ sns }) => ({ _id: { $in: sns } })),
    { $project: { _id: 0, sn: '$_id', copy: '$$ROOT' } },
    { $unionWith: { coll: 'holds', pipeline: holdings } },
    { $unionWith: { coll: 'movements', pipeline: [...ofSns, { $project: { _id: 0, sn: 1, movement: '$$ROOT' } }] } },
    listings('$pools.free'),
    listings(
      '$page.listings',
      { $unwind: '$pools.pages' },
      { $lookup: { from: 'pages', localField: 'pools.pages.id', foreignField: '_id', as: 'page' } },
      { $unwind: '$page' },
    ),
    { $sort: { sn: 1 } },
  ];
}

/** Adds a fact to those of the last copy, or starts the next. */
function file(batch: CopyFacts[], { sn, copy, holding, movement, pool, listing }: Fact): void {
  let known = batch.at(-1);
  if (known?.sn !== sn) batch.push((known = { sn, copy: null, holdings: [], movements: [], listings: [] }));
  if (copy) known.copy = copy;
  if (holding) known.holdings.push(holding);
  if (movement) known.movements.push(movement);
  if (listing && pool) known.listings.push({ poolId: poolIdOf(pool), text: listing });
}

/** Every SN. This is no snapshot: a copy that moves meanwhile may look wrong. */
export async function* scanCopyFacts(db: Db): AsyncGenerator<CopyFacts[]> {
  // The first answer comes only after the sort, which can outlast the connection's usual timeout.
  const options = { allowDiskUse: true, batchSize: 5_000, socketTimeoutMS: 0 };
  const facts = db.collection('copies').aggregate<Fact>(pipelineFor(null), options);
  let batch: CopyFacts[] = [];
  try {
    while (await facts.hasNext()) {
      for (const fact of facts.readBufferedDocuments()) file(batch, fact);
      const unfinished = batch.splice(-1);
      yield batch;
      batch = unfinished;
    }
    yield batch;
  } finally {
    await facts.close();
  }
}

/** These SNs, each looked for in the pools of its own book. */
export async function* copyFactsOf(db: Db, all: Iterable<string>): AsyncGenerator<CopyFacts[]> {
  for (const sns of chunked(all, SNS_PER_READ)) {
    const isbns = await db.collection<Copy>('copies').distinct('isbn', { _id: { $in: sns } });
    yield await Snapshot.take(db, (snapshot) => readCopyFacts(snapshot, { sns, isbns }));
  }
}

export async function readCopyFacts(snapshot: Snapshot, scope: Scope): Promise<CopyFacts[]> {
  const batch: CopyFacts[] = [];
  for (const fact of await snapshot.aggregate<Fact>('copies', pipelineFor(scope))) file(batch, fact);
  return batch;
}

export function lifeIn({ copy, movements, holdings }: CopyFacts): LifeEvent[] {
  return copy ? lifeOf(copy, movements, holdings[0] ?? null) : [];
}

/**
 * A scan sees a stay twice if it ends meanwhile. Not for a snapshot: one step can release a copy and reserve it again
 * for the same attempt, and those two stays look alike.
 */
export function withoutEndedStays(known: CopyFacts): CopyFacts {
  const hasEnded = ({ requestId, attempt, reservedAt }: Holding) =>
    known.movements.some(
      ({ endedHold: ended }) =>
        ended?.reservedAt === reservedAt && ended.requestId === requestId && ended.attempt === attempt,
    );
  return { ...known, holdings: known.holdings.filter((holding) => !hasEnded(holding)) };
}
