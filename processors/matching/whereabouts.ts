// Where copies are now, for an export, a count or a return.
import type { Db } from 'mongodb';
import { chunked, inBatches } from '../../src/collections.js';
import { IDS_PER_QUERY } from '../../src/mongo/store.js';
import { findCopies, findHoldings } from './queries.js';
import type { Copy, CopyStatus, HeldCopy, Hold, Movement } from './records.js';

/** `leftAt` is when it was shipped or quarantined. */
export type PlacedCopy = Copy & { status: CopyStatus; holder: string | null; leftAt: number | null };

const COPIES_PER_BATCH = 5_000;

async function withStatus(db: Db, copies: Copy[]): Promise<PlacedCopy[]> {
  const sns = copies.map(({ _id }) => _id);
  const holdings = await findHoldings(db, sns);
  return copies.map((copy) => {
    const { hold, copy: held } = holdings.get(copy._id) ?? {};
    const status = copy.writtenOff ? 'written-off' : (held?.status ?? 'available');
    return { ...copy, status, holder: hold?.requestId ?? null, leftAt: held?.leftAt ?? null };
  });
}

/** The copies that are free or held, in the order of their SNs. It reads every copy, and is no snapshot. */
export async function* copiesOnHand(
  db: Db,
  warehouse?: string,
  isWanted: (copy: Copy) => boolean = Boolean,
): AsyncGenerator<PlacedCopy[]> {
  const filter = warehouse === undefined ? {} : { warehouse };
  const copies = db.collection<Copy>('copies').find(filter, { sort: { _id: 1 }, batchSize: COPIES_PER_BATCH });
  for await (const batch of inBatches(copies, COPIES_PER_BATCH))
    yield (await withStatus(db, batch.filter(isWanted))).filter(
      ({ status }) => status === 'available' || status === 'held',
    );
}

/** The known ones of these copies, by SN. */
export async function findPlacedCopies(db: Db, sns: string[]): Promise<Map<string, PlacedCopy>> {
  const copies = await withStatus(db, [...(await findCopies(db, sns)).values()]);
  return new Map(copies.map((copy) => [copy._id, copy]));
}

/** The SNs of those that came in, left or were changed at or after a time, and of those that were released. */
export async function changedSince(db: Db, copies: PlacedCopy[], time: number) {
  const changed = new Set(copies.filter(({ receipt, leftAt }) => (leftAt ?? receipt.at) >= time).map(({ _id }) => _id));
  const released = new Set<string>();
  for (const some of chunked(copies, IDS_PER_QUERY)) {
    const filter = { sn: { $in: some.map(({ _id }) => _id) }, at: { $gte: time } };
    for await (const { sn, movement } of db.collection<Movement>('movements').find(filter))
      (movement === 'released' ? released : changed).add(sn);
  }
  return { changed, released };
}

/** What a request holds, has shipped or has left in quarantine, less what has come back since. */
export async function findCopiesOf(db: Db, requestId: string): Promise<HeldCopy[]> {
  const holds = db.collection<Hold>('holds').find({ _id: { $gt: `${requestId}/`, $lt: `${requestId}0` }, requestId });
  return (await holds.toArray()).flatMap(({ copies }) => copies);
}
