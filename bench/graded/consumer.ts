// PostgreSQL behind Kafka, for graded stock in several warehouses.
// A choice of warehouses needs more copies in view than it takes, and locking them all would make the other batch skip free
// ones. So it locks none: it reads candidates for a whole batch, decides its batches in order, and writes only rows that are
// still free. That is quick and exact for one consumer. A second would have to retry its batches.
import type pg from 'pg';
import { groupBy, required } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import type { CommandRecord } from '../../src/contract/types.js';
import { openDeployment } from '../../src/deployment.js';
import type { Line } from '../baselines/baseline.js';
import { serve, type ToOutbox } from '../relay/loop.js';
import { postgresLanes, withoutRepeats } from '../relay/postgres-lanes.js';
import { DEFAULT_WAREHOUSE, pick, RANKED, ranksFor, type Shelf } from './picking.js';

/** A line without grades takes one look into the index. One with grades stops at the first of them that has enough. */
const CANDIDATES = {
  name: 'candidates',
  rowMode: 'array',
  text: `
    SELECT want.shelf, copy.* FROM unnest($1::int[], $2::text[], $3::text[], $4::int[]) AS want (shelf, isbn, warehouse, most),
    LATERAL (
      SELECT rank, sn, ctid FROM copies WHERE isbn = want.isbn AND warehouse = want.warehouse AND holder IS NULL
      ORDER BY rank, received LIMIT want.most
    ) AS copy
    UNION ALL
    SELECT want.shelf, copy.*
    FROM unnest($5::int[], $6::text[], $7::text[], $8::int[], $9::text[]) AS want (shelf, isbn, warehouse, most, ranks),
    LATERAL (
      SELECT copy.* FROM (SELECT unnest(want.ranks::smallint[])) AS wanted (rank), LATERAL (
        SELECT rank, sn, ctid FROM copies
        WHERE isbn = want.isbn AND warehouse = want.warehouse AND rank = wanted.rank AND holder IS NULL
        ORDER BY received LIMIT want.most
      ) AS copy LIMIT want.most
    ) AS copy`,
} as const;
const HOLD = {
  name: 'hold',
  text: `
    WITH stored AS (
      INSERT INTO requests (id, state, address, isbns, quantities, sns, turn, warehouses, grades)
      SELECT id, state, address, isbns, quantities, sns, turn, warehouses, grades
      FROM json_populate_recordset(NULL::requests, $3)
    )
    UPDATE copies SET holder = taken.holder FROM unnest($1::tid[], $2::text[]) AS taken (place, holder)
    WHERE copies.ctid = taken.place AND copies.holder IS NULL`,
};
const OUTBOX = { name: 'outbox', text: 'INSERT INTO outbox VALUES ($1, $2)' };

interface Order {
  requestId: string;
  address: unknown;
  warehouses: string[];
  lines: Line[];
}

interface Candidate {
  sn: string;
  place: string;
  warehouse: string;
  grade: string | null;
}

interface Batch {
  /** Copies, by ISBN. */
  demand: Map<string, number>;
  /** The SNs that it took, once it has decided. */
  taken: Promise<Set<string>>;
}

const uncommitted = new Set<Batch>();
let turns = 0;

function orderOf({ requestId, address, warehouses, lines }: CommandRecord): Order {
  const wanted = required(lines, 'lines').map(({ isbn, quantity, grades }) => ({
    isbn,
    quantity,
    grades: grades ?? [],
  }));
  if (new Set(wanted.map(({ isbn }) => isbn)).size < wanted.length) throw new Error(`${requestId} names a book twice.`);
  return { requestId, address, warehouses: warehouses?.length ? warehouses : [DEFAULT_WAREHOUSE], lines: wanted };
}

/** From each shelf that a line may draw on, as many of its best copies as these batches could take together. */
async function readShelves(client: pg.PoolClient, orders: Order[], demand: Batch['demand'], ahead: Batch[]) {
  const shelves: { warehouse: string; asked: string[]; copies: Shelf<Candidate> }[] = [];
  const books = new Map<string, Map<string, number>>();
  const [anyGrade, byGrade]: [unknown[][], unknown[][]] = [
    [[], [], [], []],
    [[], [], [], [], []],
  ];
  for (const { warehouses, lines } of orders) {
    for (const line of lines) {
      const { isbn } = line;
      const ranks = line.grades?.length ? `{${ranksFor(line).join()}}` : '';
      const book = books.get(isbn) ?? new Map<string, number>();
      books.set(isbn, book);
      for (const warehouse of warehouses) {
        if (!book.has(warehouse)) book.set(warehouse, shelves.push({ warehouse, asked: [], copies: [] }) - 1);
        const number = required(book.get(warehouse), 'shelf');
        const { asked } = required(shelves[number], 'shelf');
        if (asked.includes(ranks)) continue;
        asked.push(ranks);
        const most = ahead.reduce((sum, other) => sum + (other.demand.get(isbn) ?? 0), demand.get(isbn) ?? 0);
        const want = [number, isbn, warehouse, most, ranks];
        (ranks ? byGrade : anyGrade).forEach((column, index) => column.push(want[index]));
      }
    }
  }
  const { rows } = await client.query<[number, number, string, string]>({
    ...CANDIDATES,
    values: [...anyGrade, ...byGrade],
  });
  const taken = await Promise.all(ahead.map((other) => other.taken));
  for (const [number, rank, sn, place] of rows) {
    if (taken.some((sns) => sns.has(sn))) continue;
    const { warehouse, asked, copies } = required(shelves[number], 'shelf');
    const pool = (copies[rank] ??= []);
    // Lines that ask for one book in different grades may each have found this copy.
    if (asked.length === 1 || !pool.some((copy) => copy.sn === sn))
      pool.push({ sn, place, warehouse, grade: RANKED[rank] ?? null });
  }
  return (isbn: string, warehouse: string) => shelves[books.get(isbn)?.get(warehouse) ?? -1]?.copies ?? [];
}

async function commit(client: pg.PoolClient, commands: CommandRecord[], toOutbox: ToOutbox): Promise<void> {
  await client.query('BEGIN');
  const orders = (await withoutRepeats(client, commands)).map(orderOf);
  const demand = new Map<string, number>();
  for (const { lines } of orders)
    for (const { isbn, quantity } of lines) demand.set(isbn, (demand.get(isbn) ?? 0) + quantity);

  const deciding = readShelves(client, orders, demand, [...uncommitted]).then((shelfOf) =>
    orders.map((order) => {
      const copies = pick(order.lines, order.warehouses, shelfOf) ?? [];
      return { order, turn: turns++, copies, all: copies.flat() };
    }),
  );
  const batch = { demand, taken: deciding.then((made) => new Set(made.flatMap(({ all }) => all.map(({ sn }) => sn)))) };
  uncommitted.add(batch);
  const choices = await deciding;

  const [places, holders]: [string[], string[]] = [[], []];
  const rows = choices.map(({ order: { requestId: id, address, warehouses, lines }, turn, all }) => {
    for (const { place } of all) {
      places.push(place);
      holders.push(id);
    }
    return {
      id,
      state: all.length > 0 ? 'reserved' : 'rejected',
      address,
      isbns: lines.map((line) => line.isbn),
      quantities: lines.map((line) => line.quantity),
      grades: lines.map((line) => line.grades),
      sns: all.map(({ sn }) => sn),
      turn,
      warehouses,
    };
  });
  const holding = client.query({ ...HOLD, values: [places, holders, JSON.stringify(rows)] });
  // The records are encoded while the database writes.
  const { _id, records } = toOutbox(
    choices.map(({ order, copies }) => ({
      requestId: order.requestId,
      lines: order.lines.map(({ isbn, quantity }, index) => {
        const origins = copies[index] ?? [];
        const grades = [...groupBy(origins, ({ grade }) => grade)].flatMap(([grade, same]) =>
          grade === null ? [] : { grade, sns: same.map(({ sn }) => sn) },
        );
        return { isbn, quantity, sns: origins.map(({ sn }) => sn), grades, origins };
      }),
    })),
  );
  if ((await holding).rowCount !== places.length) throw new Error('A copy that was picked is no longer free.');
  await client.query({ ...OUTBOX, values: [_id, records] });
  await client.query('COMMIT');
  uncommitted.delete(batch);
}

await serve(await openDeployment(loadConfig()), await postgresLanes(commit));
