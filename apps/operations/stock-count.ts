// Compares the records with what a scan found on the shelves, or with what a platform lists.
import type { Db } from 'mongodb';
import { findStandings } from '../../processors/dispatch/index.js';
import {
  changedSince,
  copiesOnHand,
  findPlacedCopies,
  type CopyStatus,
  type PlacedCopy,
} from '../../processors/matching/index.js';
import { loadRequests } from '../../processors/requests/index.js';
import type { StockOperation } from '../../src/contract/types.js';

/** Its ISBN is empty when a scan has none. */
export type Sighting = Pick<StockOperation, 'sn' | 'isbn'> & { warehouse: string } & Partial<
    Pick<StockOperation, 'condition' | 'grade' | 'supplier' | 'receivedAt'>
  >;

export interface Survey {
  /** A platform still lists copies that are missing from its shelves, so only a scan can bring one back. */
  source: 'scan' | 'platform';
  sightings: AsyncIterable<Sighting[]> | Iterable<Sighting[]>;
  /** Whether all of a warehouse is among the sightings. */
  covers(warehouse: string): boolean;
  /** When it began. */
  since: number;
  /** Those that were seen. A source adds those that it saw and cannot describe. */
  sns: Set<string>;
}

export interface Difference {
  kind: 'missing' | 'unexpected' | 'elsewhere' | 'other-condition';
  sn: string;
  /** Null for an unknown copy whose row has none. */
  isbn: string | null;
  /** These three are what the records say. */
  status: CopyStatus | 'unknown';
  warehouse: string | null;
  holder: string | null;
  /** What would settle it. Null when a person must decide. */
  operation: 'write-off' | 'restore' | 'move' | 'receive' | 'mark-defective' | null;
  seen: Sighting | null;
}

export class Count {
  /** Seen, and on hand where they were seen. */
  matching = 0;
  /** Not seen, but in an order, so a picker may have them. */
  reserved = 0;
  /** They differ, but came, left or were changed since the survey began. */
  meanwhile = 0;
  /** By warehouse, how many copies are on record. */
  readonly onRecord = new Map<string, number>();

  note(copies: PlacedCopy[]): void {
    for (const { warehouse } of copies) this.onRecord.set(warehouse, (this.onRecord.get(warehouse) ?? 0) + 1);
  }
}

const isOnHand = ({ status }: PlacedCopy) => status === 'available' || status === 'held';

/** Of the copies it keeps only the SNs. */
export async function* compareStock(db: Db, survey: Survey, count: Count): AsyncGenerator<Difference[]> {
  async function judged(copies: PlacedCopy[], seenAs: ReadonlyMap<string, Sighting>): Promise<Difference[]> {
    const { changed, released } = await changedSince(db, copies, survey.since);
    count.meanwhile += changed.size;
    return copies.flatMap((copy) => {
      const { _id: sn, isbn, status, warehouse, holder } = copy;
      const seen = seenAs.get(sn) ?? null;
      // One that was held meanwhile may have been picked for an order that has ended since.
      const operation = status === 'held' || released.has(sn) ? null : 'write-off';
      const verdict = (seen && verdictOn(copy, seen, survey)) ?? ({ kind: 'missing', operation } as const);
      return changed.has(sn) ? [] : { sn, isbn, status, warehouse, holder, ...verdict, seen };
    });
  }

  for await (const batch of survey.sightings) {
    const seenAs = new Map(batch.flatMap((it) => (survey.sns.has(it.sn) ? [] : [[it.sn, it]])));
    for (const sn of seenAs.keys()) survey.sns.add(sn);
    const known = await findPlacedCopies(db, [...seenAs.keys()]);
    const copies = [...known.values()];
    const differing = copies.filter((copy) => verdictOn(copy, seenAs.get(copy._id)!, survey));
    count.note(copies.filter((copy) => isOnHand(copy) && survey.covers(copy.warehouse)));
    count.matching += copies.length - differing.length;
    yield (await judged(differing, seenAs)).concat(
      [...seenAs.values()].filter(({ sn }) => !known.has(sn)).map(unknown),
    );
  }
  for await (const unseen of copiesOnHand(
    db,
    undefined,
    (it) => !survey.sns.has(it._id) && survey.covers(it.warehouse),
  )) {
    const ordered = await inOrders(db, unseen);
    const missing = unseen.filter(({ _id }) => !ordered.has(_id));
    count.note(unseen);
    count.reserved += unseen.length - missing.length;
    yield await judged(missing, new Map());
  }
}

function unknown(seen: Sighting): Difference {
  const [sn, isbn] = [seen.sn, seen.isbn || null];
  const operation = isbn === null ? null : 'receive';
  return { sn, isbn, status: 'unknown', warehouse: null, holder: null, kind: 'unexpected', operation, seen };
}

/** Null when the copy is as it was seen. */
function verdictOn(copy: PlacedCopy, seen: Sighting, survey: Survey): Pick<Difference, 'kind' | 'operation'> | null {
  const isScan = survey.source === 'scan';
  // A shipped one may be a return, a parcel that waits for its carrier, or a copy that left meanwhile.
  if (!isOnHand(copy)) return { kind: 'unexpected', operation: isScan && copy.status !== 'shipped' ? 'restore' : null };
  if (!isScan) {
    if (seen.isbn !== copy.isbn) return { kind: 'unexpected', operation: null };
    if (!survey.covers(copy.warehouse)) return { kind: 'elsewhere', operation: null };
    if (seen.condition === 'defective' && copy.condition === 'good')
      return { kind: 'other-condition', operation: 'mark-defective' };
  }
  if (seen.warehouse !== copy.warehouse)
    return { kind: 'elsewhere', operation: copy.status === 'held' ? null : 'move' };
  return isScan || (seen.condition ?? copy.condition) === copy.condition
    ? null
    : { kind: 'other-condition', operation: null };
}

/** The SNs that the platform may have been told to pick for the requests that hold these copies. */
async function inOrders(db: Db, copies: PlacedCopy[]): Promise<Set<string>> {
  const requests = await loadRequests(db, [...new Set(copies.flatMap(({ holder }) => holder ?? []))]);
  const parts = [...requests.values()]
    .flatMap((request) => request.parts)
    .filter(({ status }) => status !== 'released');
  const packages = await findStandings(
    db,
    parts.flatMap(({ packageId }) => packageId ?? []),
  );
  const sent = parts.filter(({ packageId }) => (packages.get(packageId ?? '')?.state ?? 'sealed') !== 'sealed');
  return new Set(sent.flatMap((part) => part.copies.flatMap(({ sns }) => sns)));
}
