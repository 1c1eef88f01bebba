// Compares what was scanned on the shelves of one warehouse with the records.
import type { Db } from 'mongodb';
import {
  changedSince,
  copiesOnHand,
  findPlacedCopies,
  type CopyStatus,
  type PlacedCopy,
} from '../../processors/matching/index.js';
import { chunked } from '../../src/collections.js';
import type { Copy as ScannedCopy } from '../../src/files/stock-file.js';

export interface Difference {
  kind: 'missing' | 'unexpected' | 'elsewhere';
  sn: string;
  /** Null for an unknown copy whose row has none. */
  isbn: string | null;
  /** These two are what the records say. */
  status: CopyStatus | 'unknown';
  warehouse: string | null;
  /** What would settle it. Null when a person must decide. */
  operation: 'write-off' | 'restore' | 'move' | 'receive' | null;
}

export interface Count {
  /** Scanned, and on hand in this warehouse. */
  matching: number;
  /** Not scanned, but held, so a picker may have them. */
  reserved: number;
  /** They differ, but came, left or were changed since the scan. */
  meanwhile: number;
  differences: Difference[];
}

const SNS_PER_LOOK_UP = 5_000;

export async function compareScan(
  db: Db,
  warehouse: string,
  scan: ReadonlyMap<string, ScannedCopy>,
  since: number,
): Promise<Count> {
  const count: Count = { matching: 0, reserved: 0, meanwhile: 0, differences: [] };
  const unmatched = new Set(scan.keys());
  const note = async (copies: PlacedCopy[]) => {
    const changed = await changedSince(db, copies, since);
    count.meanwhile += changed.size;
    for (const copy of copies) {
      const { _id: sn, isbn, status } = copy;
      if (changed.has(sn)) continue;
      count.differences.push({ sn, isbn, status, warehouse: copy.warehouse, ...verdictOn(status, scan.has(sn)) });
    }
  };

  for await (const batch of copiesOnHand(db, warehouse)) {
    const unscanned = batch.filter(({ _id }) => !unmatched.delete(_id));
    const free = unscanned.filter(({ status }) => status === 'available');
    count.matching += batch.length - unscanned.length;
    count.reserved += unscanned.length - free.length;
    await note(free);
  }
  for (const sns of chunked(unmatched, SNS_PER_LOOK_UP)) {
    const known = await findPlacedCopies(db, sns);
    await note([...known.values()]);
    for (const sn of sns.filter((sn) => !known.has(sn))) {
      const isbn = scan.get(sn)?.isbn || null;
      const operation = isbn === null ? null : 'receive';
      count.differences.push({ sn, isbn, status: 'unknown', warehouse: null, kind: 'unexpected', operation });
    }
  }
  return count;
}

function verdictOn(status: CopyStatus, wasScanned: boolean): Pick<Difference, 'kind' | 'operation'> {
  if (!wasScanned) return { kind: 'missing', operation: 'write-off' };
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
