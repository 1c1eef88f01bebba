import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../../local/stack/stack.js';
import type { Holding } from '../baselines/baseline.js';
import { postgresBaseline } from '../baselines/postgres.js';
import type { Contestant } from '../drive.js';
import { gradedTables } from '../graded/tables.js';
import { Pipeline } from '../pipeline.js';
import { RELAYED } from './records.js';

/** The relay in the place of a worker, and driven as the pipeline is. It shows what the servers cost by themselves. */
export async function relayContestant(stack: Stack): Promise<Contestant> {
  const pipeline = await Pipeline.open(stack);
  await pipeline.launch(new URL('./mongo.js', import.meta.url));
  let sent = 0;
  return {
    load: () => Promise.resolve(),
    reserve(request) {
      sent++;
      return pipeline.reserve(request);
    },
    async verify() {
      const stored = await pipeline.deployment.db.collection(RELAYED).countDocuments();
      if (stored !== sent) throw new Error(`The relay answered ${sent} requests and stored ${stored}.`);
    },
    serverPids: () => pipeline.serverPids(),
    processes: () => pipeline.processes(),
    close: () => pipeline.close(),
  };
}

export const postgresOnKafka = (stack: Stack) => behindKafka(stack, postgresBaseline, './postgres.js');
export const gradedPostgresOnKafka = (stack: Stack) => behindKafka(stack, gradedTables, '../graded/consumer.js');

/** The direct baseline's tables, with a consumer in the place of a worker. Its log is the topic. */
async function behindKafka(stack: Stack, tables: typeof postgresBaseline, consumer: string): Promise<Contestant> {
  const [pipeline, postgres] = [await Pipeline.open(stack), await tables()];
  await pipeline.launch(new URL(consumer, import.meta.url), { POSTGRES_URL: postgres.url });
  const processes = async () => ({ ...(await pipeline.processes()), postgres: await postgres.serverPids() });
  return {
    load: (copies) => postgres.load(copies),
    reserve: (request) => pipeline.reserve(request),
    async verify() {
      while ((await postgres.rows('SELECT id FROM outbox LIMIT 1')).length > 0) await delay(50);
      const log: Holding[] = [];
      for await (const { values } of await pipeline.deployment.gateway.tail('log', { from: 'start', follow: false }))
        for (const { sn, isbn, requestId } of values) log.push({ sn, isbn, requestId: requestId ?? '' });
      await postgres.verify(log);
    },
    serverPids: async () => Object.values(await processes()).flat(),
    processes,
    close: () => pipeline.close().finally(() => postgres.close()),
  };
}
