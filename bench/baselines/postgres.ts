// The fastest peer: PostgreSQL with a row per copy, FOR UPDATE SKIP LOCKED, and one call a request.
import pg from 'pg';
import { required, sumOf } from '../../src/collections.js';
import { checkRecords, loadBatches, mergedLines } from './baseline.js';
import type { Copy, Holding, Reservation, StoredRequest } from './baseline.js';
import { startPostgres } from './postgres-server.js';

const MAX_CONNECTIONS = 128;

/** Locks the oldest free copies of each line. A row's address is safe to keep while the row is locked. */
const pick = (waiting: string) => `
  SELECT array_agg(copy.ctid) INTO picked
  FROM unnest(isbns, quantities) AS line (isbn, quantity),
  LATERAL (
    SELECT ctid FROM copies WHERE isbn = line.isbn AND holder IS NULL
    ORDER BY received LIMIT line.quantity FOR UPDATE ${waiting}
  ) AS copy`;

const SCHEMA = `
  CREATE TABLE copies (
    sn text PRIMARY KEY, isbn text NOT NULL, received bigint GENERATED ALWAYS AS IDENTITY, holder text
  );
  CREATE INDEX free_copies ON copies (isbn, received) WHERE holder IS NULL;
  CREATE TABLE requests (
    id text PRIMARY KEY, state text NOT NULL, address json NOT NULL,
    isbns text[] NOT NULL, quantities int[] NOT NULL, sns text[] NOT NULL, at timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE log (
    sn text NOT NULL, isbn text NOT NULL, request_id text NOT NULL, at timestamptz NOT NULL DEFAULT now()
  );

  CREATE PROCEDURE reserve(request_id text, address json, isbns text[], quantities int[], wanted int, OUT reserved int)
  LANGUAGE plpgsql AS $$
  DECLARE
    picked tid[];
  BEGIN
    ${pick('SKIP LOCKED')};
    IF cardinality(picked) IS DISTINCT FROM wanted THEN
      -- A skipped copy may yet come free. Let go, then wait for each in ISBN order, which cannot deadlock.
      ROLLBACK;
      ${pick('')};
    END IF;

    IF cardinality(picked) = wanted THEN
      WITH held AS (UPDATE copies SET holder = request_id WHERE ctid = ANY (picked) RETURNING sn, isbn),
        logged AS (INSERT INTO log SELECT sn, isbn, request_id FROM held)
      INSERT INTO requests SELECT request_id, 'reserved', address, isbns, quantities, array_agg(sn) FROM held
      RETURNING cardinality(sns) INTO reserved;
    ELSE
      INSERT INTO requests VALUES (request_id, 'rejected', address, isbns, quantities, '{}');
      reserved := 0;
    END IF;
  END $$`;

export async function postgresBaseline() {
  const server = await startPostgres();
  // Connections stay open, so that none loses its plans or takes its CPU time away with it.
  const pool = new pg.Pool({ connectionString: server.url, max: MAX_CONNECTIONS, idleTimeoutMillis: 0 });
  const rows = async <Row extends pg.QueryResultRow>(query: string, values?: unknown[]) =>
    (await pool.query<Row>(query, values)).rows;
  // An idle connection that breaks is replaced, and queries report their own errors.
  pool.on('error', () => {});
  const close = () => pool.end().finally(() => server.remove());
  await pool.query(SCHEMA).catch(async (error: unknown) => {
    await close();
    throw error;
  });

  return {
    url: server.url,
    rows,

    async load(copies: Iterable<Copy>) {
      for await (const batch of loadBatches(copies)) {
        await pool.query('INSERT INTO copies (sn, isbn) SELECT * FROM unnest($1::text[], $2::text[])', [
          batch.map((copy) => copy.sn),
          batch.map((copy) => copy.isbn),
        ]);
      }
      await pool.query('VACUUM ANALYZE copies');
    },

    async reserve({ requestId, address, lines }: Reservation) {
      const merged = mergedLines(lines);
      const result = await pool.query<{ reserved: number }>({
        name: 'reserve',
        text: 'CALL reserve($1, $2, $3, $4, $5, NULL)',
        values: [
          requestId,
          JSON.stringify(address),
          merged.map((line) => line.isbn),
          merged.map((line) => line.quantity),
          sumOf(merged, (line) => line.quantity),
        ],
      });
      return required(result.rows[0], 'result of reserve').reserved;
    },

    async verify(log?: Holding[]) {
      checkRecords(
        await rows<StoredRequest>(`
          SELECT id AS "requestId", state, sns,
            (SELECT json_agg(line) FROM unnest(isbns, quantities) AS line (isbn, quantity)) AS lines
          FROM requests`),
        await rows<Holding>('SELECT sn, isbn, holder AS "requestId" FROM copies WHERE holder IS NOT NULL'),
        log ?? (await rows<Holding>('SELECT sn, isbn, request_id AS "requestId" FROM log')),
      );
    },

    async serverPids() {
      const children = await rows<{ pid: number }>('SELECT pid FROM pg_stat_activity');
      return [server.pid, ...children.map((child) => child.pid)];
    },

    close,
  };
}
