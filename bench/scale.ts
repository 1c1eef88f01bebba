import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
import type { Sweep } from '../processors/matching/records.js';
import { range, required } from '../src/collections.js';
import { note, PIPELINE_CONCURRENCY, runPipeline, warmUp, withPipeline } from './arena.js';
import { saturate } from './drive.js';
import type { Pipeline } from './pipeline.js';
import { cpuSeconds, peakMegabytes } from './processes.js';
import { rounded, spreadOf } from './statistics.js';
import { REQUESTS_PER_RUN, zipf } from './workloads.js';

const RUNS_OF_HISTORY = 10;
const IDLE_SECONDS = 20;

const pidOf = (pipeline: Pipeline) => required(pipeline.workers[0]?.pid, 'worker');

const ordinaryRun = (stack: Stack, workers = 1) => runPipeline(stack, zipf('run', REQUESTS_PER_RUN), workers);

export async function measureWorkers(stack: Stack) {
  const runs = [];
  for (const workers of [1, 2, 3]) {
    runs.push(await ordinaryRun(stack, workers));
    note(`workers: ${JSON.stringify(runs.at(-1))}`);
  }
  return runs;
}

/** The local stack's 1 GB suits a laptop. With a million copies and their history, it would make the runs measure eviction. */
const LARGE_CACHE = { setParameter: 1, wiredTigerEngineRuntimeConfig: 'cache_size=4G' };
const POLL_MS = 500;

const sweepsOf = ({ deployment }: Pipeline) => deployment.db.collection<Sweep>('sweeps');

async function restart(pipeline: Pipeline, meanwhile?: () => Promise<unknown>): Promise<void> {
  await pipeline.stopWorkers();
  await meanwhile?.();
  await pipeline.startWorkers(1);
}

/** Brings the round forward that a worker makes every ten minutes, and waits for its end. */
async function sweep(pipeline: Pipeline): Promise<void> {
  await restart(pipeline, () => sweepsOf(pipeline).updateMany({}, { $set: { dueAt: 0 } }));
  while (await sweepsOf(pipeline).findOne({ $or: [{ dueAt: 0 }, { after: { $ne: '' } }] })) await delay(POLL_MS);
}

/** A worker starts behind more than a million stock records and works through ten runs. Its successors are compared with fresh ones. */
export function measureScale(stack: Stack, rounds: number) {
  return withPipeline(stack, 0, async (large) => {
    await large.deployment.db.admin().command(LARGE_CACHE);
    const { copies, requests } = zipf('large', (RUNS_OF_HISTORY + 1 + rounds) * REQUESTS_PER_RUN);
    const run = async () =>
      (await saturate(large, requests.splice(0, REQUESTS_PER_RUN), PIPELINE_CONCURRENCY)).copiesPerSecond;
    await large.sendStock(copies());
    await large.startWorkers(1);
    await large.load([]);
    const stock = await large.deployment.db.collection('copies').estimatedDocumentCount();
    const backlogMegabytes = peakMegabytes(pidOf(large));
    note(`scale: received ${stock} copies in at most ${backlogMegabytes} MB`);

    // However slow the machine is, the history stays unswept until `sweep` is called.
    await sweepsOf(large).updateMany({}, { $set: { dueAt: Number.MAX_SAFE_INTEGER } });
    const history = [];
    for (const number of range(RUNS_OF_HISTORY)) {
      history.push({
        copiesPerSecond: await run(),
        outbox: await large.deployment.db.collection('outbox').countDocuments(),
        redisKeys: await large.withRedis((redis) => redis.dbsize()),
        peakMegabytes: peakMegabytes(pidOf(large)),
      });
      note(`scale, history ${number + 1}: ${JSON.stringify(history.at(-1))}`);
    }

    const before = cpuSeconds([pidOf(large)]);
    await delay(IDLE_SECONDS * 1_000);
    const idlePercent = rounded((100 * (cpuSeconds([pidOf(large)]) - before)) / IDLE_SECONDS);
    note(`scale: idle at ${idlePercent}% of a core`);
    const memory = { backlogMegabytes, peakMegabytes: peakMegabytes(pidOf(large)) };

    // A new worker each time, or the long run would have warmed its code more than the ordinary one's.
    const againstOrdinary = async (title: string, ordinaryFirst: boolean) => {
      const first = ordinaryFirst ? await ordinaryRun(stack) : null;
      await restart(large);
      await warmUp(large);
      await large.emptyRedis();
      const copiesPerSecond = await run();
      const ordinary = (first ?? (await ordinaryRun(stack))).copiesPerSecond;
      note(`scale, ${title}: ${copiesPerSecond} against ${ordinary}`);
      return copiesPerSecond / ordinary;
    };
    const unswept = {
      vsOrdinary: rounded(await againstOrdinary('unswept', false)),
      peakMegabytes: peakMegabytes(pidOf(large)),
    };
    const ratios = [];
    for (const round of range(rounds)) {
      await sweep(large);
      ratios.push(await againstOrdinary(`round ${round + 1}`, round % 2 === 0));
    }
    return { stock, vsOrdinary: spreadOf(ratios), unswept, history, ...memory, idlePercent };
  });
}
