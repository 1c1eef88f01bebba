// Which copies a request, or a part of it, has.
import type { Copies, EventLine } from '../../../src/contract/types.js';
import { wasUndone, type Part, type Request, type RequestLine } from '../request.js';

export function copiesOfPart(lines: RequestLine[], { from, count }: Part): Copies[] {
  const copies: Copies[] = [];
  let start = 0;
  for (const { isbn, sns } of lines) {
    if (start >= from + count) break;
    const share = sns.slice(Math.max(0, from - start), from + count - start);
    if (share.length > 0) copies.push({ isbn, sns: share });
    start += sns.length;
  }
  return copies;
}

/** The lines as users see them: with the copies that are held for the request or have left for it, and no others. */
export function visibleLines({ state, lines, parts }: Request): EventLine[] {
  const gone = new Set(
    parts.flatMap((part) =>
      part.status === 'released' ? copiesOfPart(lines, part).flatMap((copies) => copies.sns) : part.missing,
    ),
  );
  const keep = (sns: string[]) => (gone.size > 0 ? sns.filter((sn) => !gone.has(sn)) : sns);
  const undone = wasUndone(state);
  return lines.map(({ isbn, quantity, sns, shortage }) => ({ isbn, quantity, sns: undone ? [] : keep(sns), shortage }));
}
