// Keeps the newest of what a platform has said of a copy, in whatever order it comes, and says what follows from that.
import type { Condition, CopyNews, StockOperation } from '../../../src/contract/types.js';
import { isGone } from '../../../src/input/platform-stock.js';
import type { Copy, CopyStatus, Word } from '../records.js';

export type Step = Pick<StockOperation, 'operation'> &
  Partial<Pick<StockOperation, 'warehouse' | 'condition' | 'grade'>>;

/** A receipt or a move says that a copy is defective, but never that it is good: the copy keeps the grade that it has here. */
function verdictIn({ type, condition }: CopyNews): Condition | null {
  if (type === 'damaged' || condition === 'defective') return 'defective';
  return type === 'regraded' || (type === 'returned' && condition === 'good') ? 'good' : null;
}

/** Gives back the very word that it got, for news that adds nothing. */
export function heard(known: Word | undefined, news: CopyNews): Word {
  const { platform, feed, sequence, grade } = news;
  let word = known?.feed === feed ? known : { platform, feed, sequence: -1, isGone: false, warehouse: null };
  const tellsPlace = news.type !== 'regraded' && news.type !== 'damaged';
  if (tellsPlace && sequence > word.sequence)
    word = { ...word, sequence, isGone: isGone(news), warehouse: news.warehouse };
  const condition = isGone(news) ? null : verdictIn(news);
  if (condition && sequence > (word.quality?.sequence ?? -1))
    word = { ...word, quality: { sequence, condition, grade } };
  return word;
}

/** What brings a copy that is free or held into line with a word. */
export function stepsFor(copy: Copy, status: CopyStatus, { isGone, warehouse, quality }: Word): Step[] {
  if (isGone) return status === 'shipped' || status === 'written-off' ? [] : [{ operation: 'write-off' }];
  if (status !== 'available' && status !== 'held') return [];
  const steps: Step[] = [];
  const { condition, grade = null } = quality ?? {};
  if (condition === 'defective' && copy.condition === 'good') steps.push({ operation: 'mark-defective' });
  if (warehouse !== null && warehouse !== copy.warehouse) steps.push({ operation: 'move', warehouse });
  if (condition !== 'good') return steps;
  if (copy.condition === 'defective')
    return copy.byFeed?.includes('mark-defective') ? [...steps, { operation: 'correct', condition, grade }] : steps;
  return grade !== null && grade !== copy.grade ? [...steps, { operation: 'regrade', grade }] : steps;
}
