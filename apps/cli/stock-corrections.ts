// What the rows of a stock file say differently of copies that are known.
import { recordVersionOf, type Copy, type Movement } from '../../processors/matching/index.js';
import type { CopyRow } from '../../src/files/stock-file.js';
import { excerpt } from '../../src/input/bad-input.js';
import { iso } from '../../src/time.js';

const FIELDS = ['condition', 'grade', 'warehouse', 'supplier', 'receivedAt'] as const;

type Field = (typeof FIELDS)[number];
export type Change = { field: Field; recorded: string | null; given: string | null };

/** An empty cell says nothing, so it takes nothing away. */
export function changesIn({ copy, filled }: CopyRow, known: Copy): Change[] {
  const shown = (value?: string | number | null) => (typeof value === 'number' ? iso(value) : (value ?? null));
  return FIELDS.filter((field) => filled.includes(field) && copy[field] !== known[field]).map((field) => ({
    field,
    recorded: shown(known[field]),
    given: shown(copy[field]),
  }));
}

/** Whether the row may be older than a change of its copy. An exported row says which version it is of. */
export function isOutdated(row: CopyRow, known: Copy, movements: Movement[]): boolean {
  if (row.recordVersion) return row.recordVersion !== recordVersionOf(known);
  // Any other is of unknown age, so it must not bring back what the copy once was.
  return changesIn(row, known).some(({ field, given }) =>
    field === 'supplier' || field === 'receivedAt'
      ? // Their earlier values are not kept.
        movements.some(({ movement }) => movement === 'corrected')
      : [known.receipt, ...movements].some((earlier) => earlier[field] === given),
  );
}

/** Such a row asks for nothing, whatever has become of its copy. */
export const isAsExported = ({ copy, recordVersion }: CopyRow) => recordVersion === recordVersionOf(copy);

export function describeChanges(sn: string, changes: Change[]): string {
  const each = changes.map(({ field, recorded, given }) => `${field} ${given} (recorded: ${recorded ?? 'none'})`);
  return `${excerpt(sn, Infinity)} differs: ${each.join(', ')}`;
}
