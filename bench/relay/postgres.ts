// PostgreSQL behind Kafka. One transaction locks the oldest copies for a whole batch, deals them out and writes the outbox.
import type pg from 'pg';
import { groupBy, required, sumOf } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import type { CommandRecord } from '../../src/contract/types.js';
import { openDeployment } from '../../src/deployment.js';
import { mergedLines } from '../baselines/baseline.js';
import { serve, type ToOutbox } from './loop.js';
import { postgresLanes, withoutRepeats } from './postgres-lanes.js';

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

async function commit(client: pg.PoolClient, batch: CommandRecord[], toOutbox: ToOutbox): Promise<void> {
  await client.query('BEGIN');
  const fresh = (await withoutRepeats(client, batch)).map(({ requestId, address, lines }) => ({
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

await serve(await openDeployment(loadConfig()), await postgresLanes(commit));
