// PostgreSQL behind Kafka. One transaction locks the oldest copies for a whole batch, deals them out and writes the outbox.
import pg from 'pg';
import { groupBy, required, sumOf } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import type { CommandRecord } from '../../src/contract/types.js';
import { openDeployment } from '../../src/deployment.js';
import { mergedLines } from '../baselines/baseline.js';
import { serve, type ToOutbox } from './loop.js';

const KNOWN = { name: 'known', text: 'SELECT id FROM requests WHERE id = ANY ($1)' };
const PICK = {
  name: 'pick',
  text: `
    SELECT line.isbn, copy.sn, copy.ctid::text AS place
    FROM unnest($1::text[], $2::int[]) AS line (isbn, quantity),
    LATERAL (
      SELECT sn, ctid FROM copies WHERE isbn = line.isbn AND holder IS NULL
      ORDER BY received LIMIT line.quantity FOR UPDATE SKIP LOCKED
    ) AS copy`,
};
const STORE = {
  name: 'store',
  text: `
    WITH held AS (
      UPDATE copies SET holder = taken.holder FROM unnest($1::tid[], $2::text[]) AS taken (place, holder)
      WHERE copies.ctid = taken.place
    ), stored AS (
      INSERT INTO requests (id, state, address, isbns, quantities, sns)
      SELECT id, state, address, isbns, quantities, sns FROM json_populate_recordset(NULL::requests, $3)
    )
    INSERT INTO outbox VALUES ($4, $5)`,
};

const pool = new pg.Pool({ connectionString: process.env.POSTGRES_URL });
// Compressing an entry that lives for a tenth of a second would be wasted.
await pool.query('CREATE TABLE outbox (id text PRIMARY KEY, records bytea STORAGE EXTERNAL NOT NULL)');

async function commit(client: pg.PoolClient, batch: CommandRecord[], toOutbox: ToOutbox): Promise<void> {
  await client.query('BEGIN');
  // Kafka delivers at least once.
  const known = await client.query<{ id: string }>({ ...KNOWN, values: [batch.map(({ requestId }) => requestId)] });
  const repeats = new Set(known.rows.map(({ id }) => id));
  const fresh = batch
    .filter(({ requestId }) => !repeats.has(requestId))
    .map(({ requestId, address, lines }) => ({
      requestId,
      address,
      lines: mergedLines(required(lines, 'lines').map(({ isbn, quantity }) => ({ isbn, quantity }))),
    }));
  const demand = groupBy(
    fresh.flatMap(({ lines }) => lines),
    ({ isbn }) => isbn,
  );
  const values = [[...demand.keys()], Array.from(demand.values(), (lines) => sumOf(lines, (line) => line.quantity))];
  const picked = await client.query<{ isbn: string; sn: string; place: string }>({ ...PICK, values });
  const free = groupBy(picked.rows, ({ isbn }) => isbn);

  const [places, holders]: [string[], string[]] = [[], []];
  const reserved = fresh.map(({ requestId, address, lines }) => {
    const isFilled = lines.every(({ isbn, quantity }) => (free.get(isbn)?.length ?? 0) >= quantity);
    const take = (isbn: string, quantity: number) =>
      (free.get(isbn)?.splice(0, isFilled ? quantity : 0) ?? []).map(({ sn, place }) => {
        places.push(place);
        holders.push(requestId);
        return sn;
      });
    return {
      requestId,
      address,
      lines: lines.map(({ isbn, quantity }) => ({ isbn, quantity, sns: take(isbn, quantity) })),
    };
  });
  const rows = reserved.map(({ requestId: id, address, lines }) => {
    const sns = lines.flatMap((line) => line.sns);
    const [isbns, quantities] = [lines.map((line) => line.isbn), lines.map((line) => line.quantity)];
    return { id, state: sns.length > 0 ? 'reserved' : 'rejected', address, isbns, quantities, sns };
  });
  const { _id, records } = toOutbox(reserved);
  await client.query({ ...STORE, values: [places, holders, JSON.stringify(rows), _id, records] });
  await client.query('COMMIT');
}

await serve(await openDeployment(loadConfig()), {
  async openLane() {
    const client = await pool.connect();
    // The planner takes a list of unknown length for a short one, but must never scan the table instead.
    await client.query('SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off');
    return commit.bind(null, client);
  },
  clearOutbox: (ids) => pool.query('DELETE FROM outbox WHERE id = ANY ($1)', [ids]),
});
