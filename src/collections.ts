/** Groups items by a key, in order of first appearance. Node 20 has no `Map.groupBy`. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Cuts items into runs that each weigh at most `limit`. An item that is heavier by itself gets a run of its own. */
export function chunked<Item>(items: Iterable<Item>, limit: number, weigh: (item: Item) => number = () => 1): Item[][] {
  const chunks: Item[][] = [];
  let chunk: Item[] = [];
  let weight = Infinity;
  for (const item of items) {
    const added = weigh(item);
    if (weight + added > limit) {
      chunks.push((chunk = []));
      weight = 0;
    }
    chunk.push(item);
    weight += added;
  }
  return chunks;
}

/** Cuts a stream into runs. Each ends with the item that brings its weight to `limit`. */
export async function* inBatches<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  limit: number,
  weigh: (item: Item) => number = () => 1,
): AsyncGenerator<Item[]> {
  let batch: Item[] = [];
  let weight = 0;
  for await (const item of items) {
    batch.push(item);
    if ((weight += weigh(item)) < limit) continue;
    yield batch;
    batch = [];
    weight = 0;
  }
  if (batch.length > 0) yield batch;
}

export function sumOf<Item>(items: Iterable<Item>, valueOf: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += valueOf(item);
  return sum;
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** The same cycle, begun so many places on. */
export function rotated<Item>(items: Item[], by: number): Item[] {
  const start = by % (items.length || 1);
  return [...items.slice(start), ...items.slice(0, start)];
}

export class InvariantBroken extends Error {}

/** For a look-up that the program's own logic guarantees. */
export function required<Value>(value: Value | null | undefined, what: string): Value {
  if (value === undefined || value === null) throw new InvariantBroken(`Invariant broken: no ${what}`);
  return value;
}
