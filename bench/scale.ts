import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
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

/** A worker starts behind more than a million stock records, works through ten runs, and is then compared with small stocks. */
export function measureScale(stack: Stack, rounds: number) {
  return withPipeline(stack, 0, async (large) => {
    const { copies, requests } = zipf('large', (RUNS_OF_HISTORY + rounds + 1) * REQUESTS_PER_RUN);
    const run = async () =>
      (await saturate(large, requests.splice(0, REQUESTS_PER_RUN), PIPELINE_CONCURRENCY)).copiesPerSecond;
    await large.sendStock(copies());
    await large.startWorkers(1);
    await large.load([]);
    const stock = await large.deployment.db.collection('copies').estimatedDocumentCount();
    const backlogMegabytes = peakMegabytes(pidOf(large));
    note(`scale: received ${stock} copies in at most ${backlogMegabytes} MB`);

    const history = [];
    for (const number of range(RUNS_OF_HISTORY)) {
      const copiesPerSecond = await run();
      const outbox = await large.deployment.db.collection('outbox').countDocuments();
      history.push({
        copiesPerSecond,
        outbox,
        redisKeys: await large.withRedis((redis) => redis.dbsize()),
        peakMegabytes: peakMegabytes(pidOf(large)),
      });
      note(`scale, history ${number + 1}: ${JSON.stringify(history.at(-1))}`);
    }

    const before = cpuSeconds([pidOf(large)]);
    await delay(IDLE_SECONDS * 1_000);
    const idlePercent = rounded((100 * (cpuSeconds([pidOf(large)]) - before)) / IDLE_SECONDS);
    note(`scale: idle at ${idlePercent}% of a core`);

    const againstOrdinary = async (title: string, ordinaryFirst: boolean) => {
      const first = ordinaryFirst ? await ordinaryRun(stack) : null;
      await large.emptyRedis();
      const copiesPerSecond = await run();
      const ordinary = (first ?? (await ordinaryRun(stack))).copiesPerSecond;
      note(`scale, ${title}: ${copiesPerSecond} against ${ordinary}`);
      return copiesPerSecond / ordinary;
    };
    // In both, the worker that received the stock goes on with an empty Redis.
    const ratios = [];
    for (const round of range(rounds)) ratios.push(await againstOrdinary(`round ${round + 1}`, round % 2 === 1));
    const busyMegabytes = peakMegabytes(pidOf(large));

    // The worst takeover: no sweep has tidied a pool since all that history was made.
    await large.stopWorkers();
    await large.startWorkers(1);
    await warmUp(large);
    const takeover = {
      vsOrdinary: rounded(await againstOrdinary('takeover', false)),
      peakMegabytes: peakMegabytes(pidOf(large)),
    };
    return {
      stock,
      vsOrdinary: spreadOf(ratios),
      takeover,
      history,
      backlogMegabytes,
      peakMegabytes: busyMegabytes,
      idlePercent,
    };
  });
}
