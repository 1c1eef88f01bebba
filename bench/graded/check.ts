// Judges each choice of the graded peer against the whole stock as it then was. It shares no code with the peer's picking.
import { DEFAULT_GRADES } from '../../src/business-types.js';
import { groupBy, sumOf } from '../../src/collections.js';
import type { Copy, Line } from '../baselines/baseline.js';

export interface Choice {
  requestId: string;
  warehouses: string[];
  lines: Line[];
  sns: string[];
}

const UNGRADED_THEN_WORST = [undefined, ...DEFAULT_GRADES.toReversed()];

/** `stock` is oldest first, and `choices` are in the order in which they were made. */
export function checkChoices(stock: Copy[], choices: Choice[]): void {
  const pools = groupBy(stock, ({ isbn, warehouse, grade }) => [isbn, warehouse, grade].join());
  const poolsFor = ({ isbn, grades = [] }: Line, warehouse: string) =>
    (grades.length > 0 ? grades : UNGRADED_THEN_WORST).map((grade) => pools.get([isbn, warehouse, grade].join()) ?? []);
  const bestFor = (line: Line, warehouse: string) =>
    poolsFor(line, warehouse)
      .flatMap((pool) => pool.slice(0, line.quantity).map((copy) => ({ pool, copy })))
      .slice(0, line.quantity);

  for (const { requestId, warehouses, lines, sns } of choices) {
    const due: ReturnType<typeof bestFor> = [];
    let [rest, others] = [lines, warehouses];
    while (rest.length > 0 && others.length > 0) {
      const gives = (warehouse: string) => sumOf(rest, (line) => bestFor(line, warehouse).length);
      const next = others.reduce((one, other) => (gives(other) > gives(one) ? other : one));
      others = others.filter((warehouse) => warehouse !== next);
      rest = rest.flatMap((line) => {
        const given = bestFor(line, next);
        due.push(...given);
        return given.length < line.quantity ? { ...line, quantity: line.quantity - given.length } : [];
      });
    }
    if (rest.length > 0) due.length = 0;
    const [expected, got] = [due.map(({ copy }) => copy.sn).sort(), sns.toSorted()];
    if (expected.join() !== got.join())
      throw new Error(`${requestId} got [${got.join()}], and the rules give [${expected.join()}]`);
    for (const { pool, copy } of due) pool.splice(pool.indexOf(copy), 1);
  }
}
