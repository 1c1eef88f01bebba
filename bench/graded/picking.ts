// The service's rules for grades and warehouses, as the graded peer applies them.
import { DEFAULT_GRADES } from '../../src/business-types.js';
import { sumOf } from '../../src/collections.js';
import type { Line } from '../baselines/baseline.js';

/** By rank, which is the order in which a line without grades takes them: ungraded, and then the worst first. */
export const RANKED = [null, ...DEFAULT_GRADES.toReversed()];
export const DEFAULT_WAREHOUSE = 'main';

const ANY_RANK = [...RANKED.keys()];

export const ranksFor = ({ grades }: Line) => (grades?.length ? grades.map((it) => RANKED.indexOf(it)) : ANY_RANK);

/** The free copies of one book in one warehouse, by rank and then oldest first. */
export type Shelf<Copy> = (Copy[] | undefined)[];

/**
 * Takes copies off their shelves for every line, or none at all. Each warehouse in turn is the first that gives most of
 * what is still lacking, so one that can fill everything is the only one. No two lines may name one book.
 */
export function pick<Copy>(
  lines: readonly Line[],
  warehouses: string[],
  shelfOf: (isbn: string, warehouse: string) => Shelf<Copy>,
): Copy[][] | null {
  const wants = lines.map((line) => ({ line, ranks: ranksFor(line), lack: line.quantity }));
  const unused = warehouses.map((warehouse) =>
    wants.map((want) => {
      const shelf = shelfOf(want.line.isbn, warehouse);
      return { want, shelf, free: sumOf(want.ranks, (rank) => shelf[rank]?.length ?? 0) };
    }),
  );
  if (wants.some(({ lack }, index) => sumOf(unused, (offers) => offers[index]?.free ?? 0) < lack)) return null;

  const taken = lines.map((): Copy[] => []);
  while (wants.some(({ lack }) => lack > 0)) {
    const gives = unused.map((offers) => sumOf(offers, ({ want, free }) => Math.min(want.lack, free)));
    const [best = []] = unused.splice(gives.indexOf(Math.max(...gives)), 1);
    best.forEach(({ want, shelf }, index) => {
      for (const rank of want.ranks) {
        if (want.lack === 0) break;
        const copies = shelf[rank]?.splice(0, want.lack) ?? [];
        taken[index]?.push(...copies);
        want.lack -= copies.length;
      }
    });
  }
  return taken;
}
