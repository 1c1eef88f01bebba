// What the two consumers that write to PostgreSQL share.
import pg from 'pg';
import type { CommandRecord } from '../../src/contract/types.js';
import type { Database, ToOutbox } from './loop.js';

const KNOWN = { name: 'known', text: 'SELECT id FROM requests WHERE id = ANY ($1)' };

/** Kafka delivers at least once. */
export async function withoutRepeats(client: pg.PoolClient, batch: CommandRecord[]): Promise<CommandRecord[]> {
  const known = await client.query<{ id: string }>({ ...KNOWN, values: [batch.map(({ requestId }) => requestId)] });
  const repeats = new Set(known.rows.map(({ id }) => id));
  return batch.filter(({ requestId }) => !repeats.has(requestId));
}

export async function postgresLanes(
  commit: (client: pg.PoolClient, batch: CommandRecord[], toOutbox: ToOutbox) => Promise<void>,
): Promise<Database> {
  const pool = new pg.Pool({ connectionString: process.env.POSTGRES_URL });
  // Compressing an entry that lives for a tenth of a second would be wasted.
  await pool.query('CREATE TABLE outbox (id text PRIMARY KEY, records bytea STORAGE EXTERNAL NOT NULL)');
  return {
    async openLane() {
      const client = await pool.connect();
      // The planner takes a list of unknown length for a short one, but must never scan the table instead.
      await client.query('SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off');
      return commit.bind(null, client);
    },
    clearOutbox: (ids) => pool.query('DELETE FROM outbox WHERE id = ANY ($1)', [ids]),
  };
}
