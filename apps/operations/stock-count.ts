// Compares what was scanned on the shelves of one warehouse with the records.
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
import { chunked, groupBy, required } from '../../src/collections.js';
import { ActionNeeded } from '../../src/errors.js';
import type { Copy as ScannedCopy } from '../../src/files/stock-file.js';

export interface Difference {
  kind: 'missing' | 'unexpected' | 'elsewhere';
  sn: string;
  /** Null for an unknown copy whose row has none. */
  isbn: string | null;
  /** These three are what the records say. */
  status: CopyStatus | 'unknown';
  warehouse: string | null;
  holder: string | null;
  /** What would settle it. Null when a person must decide. */
  operation: 'write-off' | 'restore' | 'move' | 'receive' | null;
}

export interface Count {
  /** Scanned, and on hand in this warehouse. */
  matching: number;
  /** Not scanned, but in an order, so a picker may have them. */
  reserved: number;
  /** They differ, but came, left or were changed since the scan. */
  meanwhile: number;
  differences: Difference[];
}

const SNS_PER_LOOK_UP = 5_000;
/** Shelves lose a few copies in a hundred. More than that is likelier a scan that stopped, or one of another site. */
const PLAUSIBLE_SHARE = 0.05;
/** In a small warehouse a handful is more than that. */
const [HANDFUL, HANDFUL_SHARE] = [5, 0.25];

const isPlausible = (changed: number, onHand: number) =>
  changed <= onHand * (changed <= HANDFUL ? HANDFUL_SHARE : PLAUSIBLE_SHARE);

export async function compareScan(
  db: Db,
  warehouse: string,
  scan: ReadonlyMap<string, ScannedCopy>,
  since: number,
): Promise<Count> {
  const count: Count = { matching: 0, reserved: 0, meanwhile: 0, differences: [] };
  const unmatched = new Set(scan.keys());
  const note = async (copies: PlacedCopy[]) => {
    const { changed, released } = await changedSince(db, copies, since);
    count.meanwhile += changed.size;
    for (const copy of copies) {
      const { _id: sn, isbn, status, warehouse, holder } = copy;
      if (changed.has(sn)) continue;
      const verdict = verdictOn(status, scan.has(sn), released.has(sn));
      count.differences.push({ sn, isbn, status, warehouse, holder, ...verdict });
    }
  };

  for await (const batch of copiesOnHand(db, warehouse)) {
    const unscanned = batch.filter(({ _id }) => !unmatched.delete(_id));
    const ordered = await inOrders(db, unscanned);
    const missing = unscanned.filter(({ _id }) => !ordered.has(_id));
    count.matching += batch.length - unscanned.length;
    count.reserved += unscanned.length - missing.length;
    await note(missing);
  }
  for (const sns of chunked(unmatched, SNS_PER_LOOK_UP)) {
    const known = await findPlacedCopies(db, sns);
    await note([...known.values()]);
    for (const sn of sns.filter((sn) => !known.has(sn))) {
      const isbn = scan.get(sn)?.isbn || null;
      const operation = isbn === null ? null : 'receive';
      count.differences.push({
        sn,
        isbn,
        status: 'unknown',
        warehouse: null,
        holder: null,
        kind: 'unexpected',
        operation,
      });
    }
  }
  return count;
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

/** Throws unless the count changes a plausible share of each warehouse, or the number of its changes is confirmed. */
export async function refuseImplausible(db: Db, warehouse: string, count: Count, confirmed?: number): Promise<void> {
  const changes = count.differences.filter(({ operation }) => operation !== null);
  if (changes.length === 0 || changes.length === confirmed) return;
  const refuse = (doubt: string) => {
    const kinds = [...groupBy(changes, ({ operation }) => operation)].map(([name, all]) => `${name} ${all.length}`);
    return new ActionNeeded(
      `Nothing was changed: ${doubt} (${kinds.join(', ')}). Check that the file lists all of ${warehouse}, and no ` +
        `other site. Without --apply, the count names each copy. If they are right, add --confirm ${changes.length}.`,
    );
  };
  if (confirmed !== undefined) throw refuse(`the number of changes is ${changes.length}, not ${confirmed}`);

  const onHand = count.matching + count.reserved + count.differences.filter(({ kind }) => kind === 'missing').length;
  if (!isPlausible(changes.length, onHand))
    throw refuse(`the count has ${changes.length} changes for ${warehouse}, which has ${onHand} on record`);

  const moves = changes.filter(({ operation }) => operation === 'move');
  for (const [source, { length: moved }] of groupBy(moves, (move) => required(move.warehouse, 'warehouse'))) {
    let there = 0;
    for await (const batch of copiesOnHand(db, source)) {
      there += batch.length;
      if (isPlausible(moved, there)) break;
    }
    if (!isPlausible(moved, there))
      throw refuse(`the count takes ${moved} from ${source}, which has ${there} on record`);
  }
}

function verdictOn(status: CopyStatus, wasScanned: boolean, wasHeld: boolean): Pick<Difference, 'kind' | 'operation'> {
  // One that was held during the scan may have been picked for an order that has ended since.
  if (!wasScanned) return { kind: 'missing', operation: status === 'held' || wasHeld ? null : 'write-off' };
  switch (status) {
    case 'available':
      return { kind: 'elsewhere', operation: 'move' };
    case 'held':
      return { kind: 'elsewhere', operation: null };
    case 'quarantined':
    case 'written-off':
      return { kind: 'unexpected', operation: 'restore' };
    // It may be a return, a parcel that waits for its carrier, or a copy that left during the scan.
    case 'shipped':
      return { kind: 'unexpected', operation: null };
  }
}
