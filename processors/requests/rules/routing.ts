// Chooses among a request's warehouses, from a survey of what each could give.
import { required, sumOf } from '../../../src/collections.js';
import type { RequestLine, Terms } from '../request.js';

/**
 * The first warehouse that can fill everything leads. Failing that, each next one is whichever gives most of the rest,
 * which keeps them few. Stock may move before it is taken, so a request that may be split keeps the others in reserve.
 */
export function planRoute(
  lines: RequestLine[],
  { warehouses, split }: Terms,
): { route: string[]; expectsWhole: boolean } {
  const rest = lines.map(({ quantity, offers = [] }) => ({ quantity, offers }));
  const gives = (index: number) => sumOf(rest, ({ quantity, offers }) => Math.min(quantity, offers[index] ?? 0));
  const unplanned = new Map(warehouses.entries());
  const route: string[] = [];
  while (unplanned.size > 0 && (split || route.length === 0)) {
    const best = [...unplanned.keys()].reduce((one, other) => (gives(other) > gives(one) ? other : one));
    for (const line of rest) line.quantity = Math.max(0, line.quantity - (line.offers[best] ?? 0));
    route.push(required(unplanned.get(best), 'warehouse'));
    unplanned.delete(best);
  }
  return { route, expectsWhole: !split && rest.every(({ quantity }) => quantity === 0) };
}
