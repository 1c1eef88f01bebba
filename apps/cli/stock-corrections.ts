// What the rows of a stock file say differently of copies that are known.
import type { Copy } from '../../processors/matching/index.js';
import type { Copy as FileCopy } from '../../src/files/stock-file.js';
import { excerpt } from '../../src/input/bad-input.js';
import { iso } from '../../src/time.js';

const FIELDS = ['condition', 'grade', 'warehouse', 'supplier', 'receivedAt'] as const;

type Field = (typeof FIELDS)[number];
export type Change = { field: Field; recorded: string | null; given: string | null };

/** An empty cell says nothing, so it takes nothing away. */
export function changesIn({ copy, filled }: { copy: FileCopy; filled: string[] }, known: Copy): Change[] {
  const shown = (value?: string | number | null) => (typeof value === 'number' ? iso(value) : (value ?? null));
  return FIELDS.filter((field) => filled.includes(field) && copy[field] !== known[field]).map((field) => ({
    field,
    recorded: shown(known[field]),
    given: shown(copy[field]),
  }));
}

export function describeChanges(sn: string, changes: Change[]): string {
  const each = changes.map(({ field, recorded, given }) => `${field} ${given} (recorded: ${recorded ?? 'none'})`);
  return `${excerpt(sn, Infinity)} differs: ${each.join(', ')}`;
}
