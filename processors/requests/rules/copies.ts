// Which copies a request, or a part of it, has.
import { groupBy } from '../../../src/collections.js';
import type { Copies, EventLine } from '../../../src/contract/types.js';
import { wasUndone, type Request } from '../request.js';

export function snsIn(copies: { sns: string[] }[]): string[] {
  return copies.flatMap(({ sns }) => sns);
}

export function copiesByIsbn(items: { isbn: string; sn: string }[]): Copies[] {
  const groups = groupBy(items, (item) => item.isbn);
  return Array.from(groups, ([isbn, group]) => ({ isbn, sns: group.map((item) => item.sn) }));
}

/** The lines as users see them: with the copies that are held for the request or have left for it, and no others. */
export function visibleLines({ state, lines, parts }: Request): EventLine[] {
  const gone = new Set(parts.flatMap((part) => (part.status === 'released' ? snsIn(part.copies) : part.missing)));
  const keep = (sns: string[]) => (gone.size > 0 ? sns.filter((sn) => !gone.has(sn)) : sns);
  const undone = wasUndone(state);
  return lines.map(({ isbn, quantity, sns, shortage }) => ({ isbn, quantity, sns: undone ? [] : keep(sns), shortage }));
}
