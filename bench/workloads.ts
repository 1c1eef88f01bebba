import { seededRandom } from '../local/seeded-random.js';
import { madeUpIsbn } from '../local/made-up-isbn.js';
import { DEFAULT_GRADES } from '../src/business-types.js';
import { chunked, range, required, rotated, sumOf } from '../src/collections.js';
import { readCommandFile } from '../src/files/command-file.js';
import type { Copy, Line, Reservation } from './baselines/baseline.js';

export const LINES = 30;
export const TITLES = 10_000;
/** One run: 75,000 copies out of a stock of 100,000. */
export const REQUESTS_PER_RUN = 2_500;
const SPARE_STOCK = 1 / 3;

/** Requests, and a stock that can fill every one of them. */
export interface Workload {
  requests: Reservation[];
  copies: () => Generator<Copy>;
}

/** `name` keeps the ids and SNs of workloads apart that share a database. */
function workloadOf(name: string, baskets: (readonly Line[])[]): Workload {
  const demand = new Map<string, number>();
  for (const lines of baskets)
    for (const { isbn, quantity } of lines) demand.set(isbn, (demand.get(isbn) ?? 0) + quantity);
  return {
    requests: baskets.map((lines, number) => ({
      requestId: `${name}-${number}`,
      address: { recipient: `Reader ${number}`, line1: `${number} Example Road`, city: 'Sample' },
      lines,
    })),
    *copies() {
      let serial = 0;
      for (const [isbn, wanted] of demand) {
        for (let left = Math.round(wanted * (1 + SPARE_STOCK)); left > 0; left--) {
          yield { sn: `${name}-${String(++serial).padStart(8, '0')}`, isbn };
        }
      }
    },
  };
}

/** So many different titles a request, one copy of each. The title of rank n is drawn with weight 1/n. */
export function zipf(name: string, count: number, { firstTitle = 0, books = [LINES, LINES] } = {}): Workload {
  const [least = LINES, most = LINES] = books;
  const random = seededRandom(count);
  let total = 0;
  const cumulative = range(TITLES).map((rank) => (total += 1 / (rank + 1)));
  const draw = () => {
    const target = random() * total;
    let [low, high] = [0, TITLES - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (required(cumulative[middle], 'rank') < target) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const isbns = range(TITLES).map((rank) => madeUpIsbn(firstTitle + rank));
  const baskets = range(count).map((number) => {
    const ranks = new Set<number>();
    while (ranks.size < least + (number % (most - least + 1))) ranks.add(draw());
    return [...ranks].map((rank) => ({ isbn: required(isbns[rank], 'title'), quantity: 1 }));
  });
  return workloadOf(name, baskets);
}

/**
 * The same baskets and stock, dealt out over three warehouses and five grades. Each request may use all three, and
 * nearly every one must be split. Half of the titles are asked for in two grades.
 */
export function graded({ requests, copies }: Workload): Workload {
  const warehouses = ['north', 'south', 'east'];
  const gradesFor = (turn: number) => rotated([...DEFAULT_GRADES], turn).slice(0, 2);
  // A title is always asked for in the same grades, so that every request can be filled in any order.
  const gradeTurn = (isbn: string) => Number(isbn.slice(0, -1)) % (2 * DEFAULT_GRADES.length);
  const isChoosy = (isbn: string) => gradeTurn(isbn) % 2 === 0;
  return {
    requests: requests.map((request, number) => ({
      ...request,
      warehouses: rotated(warehouses, number),
      lines: request.lines.map((line) =>
        isChoosy(line.isbn) ? { ...line, grades: gradesFor(gradeTurn(line.isbn)) } : line,
      ),
    })),
    *copies() {
      let serial = 0;
      for (const copy of copies()) {
        const grades = isChoosy(copy.isbn) ? gradesFor(gradeTurn(copy.isbn)) : DEFAULT_GRADES;
        yield { ...copy, warehouse: warehouses[++serial % warehouses.length], grade: grades[serial % grades.length] };
      }
    },
  };
}

/** One to three books a request, as most real orders have. */
export const smallBaskets = (count: number) => zipf('basket', count, { books: [1, 3] });

/** Every request wants 30 copies of the same title. */
export function hot(count: number): Workload {
  return workloadOf('hot', Array<Line[]>(count).fill([{ isbn: madeUpIsbn(0), quantity: LINES }]));
}

/** No title is asked for twice, but the worker has received them all. */
export function longTail(count: number): Workload {
  const baskets = range(count).map((number) =>
    range(LINES).map((line) => ({ isbn: madeUpIsbn(number * LINES + line), quantity: 1 })),
  );
  return workloadOf('tail', baskets);
}

/** So many titles with one or two copies each. The requests name titles from all over them, and none twice. */
export function usedStock(titles: number, count: number): Workload {
  if (count * LINES > titles) throw new Error(`${titles} titles are too few for ${count} requests.`);
  const random = seededRandom(titles);
  const unasked = range(titles);
  const draw = () => {
    const index = Math.floor(random() * unasked.length);
    const title = required(unasked[index], 'title');
    unasked[index] = required(unasked.at(-1), 'title');
    unasked.pop();
    return { isbn: madeUpIsbn(title), quantity: 1 };
  };
  return {
    requests: workloadOf(
      'used',
      range(count).map(() => range(LINES).map(draw)),
    ).requests,
    *copies() {
      for (const title of range(titles))
        for (const copy of range(1 + (title % 2))) yield { sn: `used-${title}-${copy}`, isbn: madeUpIsbn(title) };
    },
  };
}

/**
 * Requests with titles of their own. Each title has a copy in each of ten warehouses, and four of those have one of the
 * line's two grades, so every request must be split.
 */
export function largeRequests(count: number, lines: number, firstTitle: number): Workload {
  const warehouses = range(10).map((number) => `warehouse-${number}`);
  const gradesOf = (title: number) => rotated([...DEFAULT_GRADES], title);
  const titles = range(count * lines).map((number) => firstTitle + number);
  const baskets = chunked(
    titles.map((title) => ({ isbn: madeUpIsbn(title), quantity: 1, grades: DEFAULT_GRADES.slice(1, 3) })),
    lines,
  );
  return {
    requests: workloadOf('large', baskets).requests.map((request) => ({ ...request, warehouses })),
    *copies() {
      for (const title of titles) {
        for (const [number, warehouse] of warehouses.entries()) {
          const grade = gradesOf(title)[number % DEFAULT_GRADES.length];
          yield { sn: `large-${title}-${number}`, isbn: madeUpIsbn(title), warehouse, grade };
        }
      }
    },
  };
}

/** The baskets of a request file, repeated up to the size of a run. All are filled, since the baselines cannot fill in part. */
export async function fromFile(path: string): Promise<Workload> {
  const baskets: Line[][] = [];
  for await (const entry of readCommandFile(path)) {
    if (!('command' in entry)) throw new Error(`${path}, line ${entry.line}: ${entry.message}`);
    if (entry.command.kind === 'Reserve')
      baskets.push(entry.command.lines.map(({ isbn, quantity }) => ({ isbn, quantity })));
  }
  if (baskets.length === 0) throw new Error(`${path} has no reserve.`);
  const copies = sumOf(baskets.flat(), (line) => line.quantity);
  return workloadOf(
    'file',
    range(Math.max(1, Math.round((REQUESTS_PER_RUN * LINES) / copies))).flatMap(() => baskets),
  );
}
