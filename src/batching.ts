import { setTimeout as delay } from 'node:timers/promises';

/** A batch that hangs, say on one partition's failover, holds up the next for no longer. */
const PATIENCE_MS = 100;

/**
 * A call starts its work at once, unless work is under way. Then it goes with all who come meanwhile, and they share
 * one result. No call joins work that began before it. Work begins at most once in `gapMs`.
 */
export function batched<Item, Result>(
  work: (items: Item[]) => Promise<Result>,
  gapMs = 0,
): (item: Item) => Promise<Result> {
  let turn: Promise<void> | null = null;
  let next: { items: Item[]; result: Promise<Result> } | null = null;

  function start(items: Item[]): Promise<Result> {
    const result = work(items);
    next = null;
    const gap = gapMs > 0 && delay(gapMs);
    turn = new Promise((resolve) => {
      const timer = setTimeout(resolve, PATIENCE_MS);
      const end = () => (clearTimeout(timer), resolve(gap));
      result.then(end, end);
    }).then(() => {
      if (!next) turn = null;
    });
    return result;
  }

  return (item) => {
    if (!turn) return start([item]);
    if (!next) {
      const items: Item[] = [];
      next = { items, result: turn.then(() => start(items)) };
    }
    next.items.push(item);
    return next.result;
  };
}
