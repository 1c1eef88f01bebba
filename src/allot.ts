export interface Want<Source> {
  count: number;
  /** In order of preference. */
  sources: Source[];
}

/**
 * Shares out as much as can be, and says how much each want gets from each source. An earlier want gives up what it
 * prefers only when a later one could not be met otherwise, so the order of the wants never makes a shortage.
 */
export function allot<Source>(wants: Want<Source>[], supply: ReadonlyMap<Source, number>): Map<Source, number>[] {
  const free = new Map(supply);
  const takers = wants.map((want) => ({ ...want, got: new Map<Source, number>() }));
  const add = (counts: Map<Source, number>, source: Source, more: number) =>
    counts.set(source, (counts.get(source) ?? 0) + more);

  function obtain(taker: (typeof takers)[number], count: number, visited: Set<Source>): number {
    let lack = count;
    const move = (from: Map<Source, number>, source: Source, amount: number) => {
      add(from, source, -amount);
      add(taker.got, source, amount);
      lack -= amount;
    };
    for (const source of taker.sources) move(free, source, Math.min(lack, free.get(source) ?? 0));
    const unvisited = taker.sources.filter((source) => !visited.has(source));
    for (const source of unvisited) visited.add(source);
    for (const source of unvisited) {
      for (const other of takers) {
        const most = Math.min(lack, other.got.get(source) ?? 0);
        if (other !== taker && most > 0) move(other.got, source, obtain(other, most, visited));
      }
    }
    return count - lack;
  }

  for (const taker of takers) {
    for (let lack = taker.count, more = 1; lack > 0 && more > 0; lack -= more) more = obtain(taker, lack, new Set());
  }
  return takers.map(({ got }) => got);
}

/** Allots items that are grouped by their source, and takes each want's share out of its groups. */
export function deal<Source, Item>(wants: Want<Source>[], groups: ReadonlyMap<Source, Item[]>): Item[][] {
  const shares = allot(wants, new Map(Array.from(groups, ([source, items]) => [source, items.length])));
  return shares.map((share) => [...share].flatMap(([source, count]) => groups.get(source)?.splice(0, count) ?? []));
}
