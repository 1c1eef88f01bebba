import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
import type { PartitionRecord } from '../processors/matching/index.js';
import { range, required } from '../src/collections.js';
import { inTurn, note, PIPELINE_CONCURRENCY, rateAfterTakeover, runPipeline, withPipeline } from './arena.js';
import type { Reservation } from './baselines/baseline.js';
import { medianCpuOf, saturate, type Throughput } from './drive.js';
import type { Pipeline } from './pipeline.js';
import { cpuSeconds, peakMegabytes } from './processes.js';
import { rounded, spreadOf } from './statistics.js';
import { REQUESTS_PER_RUN, TITLES, zipf } from './workloads.js';

const RUNS_OF_HISTORY = 10;
const IDLE_SECONDS = 20;

const pidOf = (pipeline: Pipeline) => required(pipeline.workers[0]?.pid, 'worker');

const POLL_MS = 500;

const sweepsOf = ({ deployment }: Pipeline) => deployment.db.collection<PartitionRecord>('partitions');

async function restart(pipeline: Pipeline, meanwhile?: () => Promise<unknown>): Promise<void> {
  await pipeline.stopWorkers();
  await meanwhile?.();
  await pipeline.startWorkers(1);
}

/** Brings the round forward that a worker makes every ten minutes. Resolves at its end, to what it cost the worker. */
async function sweep(pipeline: Pipeline) {
  await restart(pipeline, () => sweepsOf(pipeline).updateMany({}, { $set: { sweepAt: 0 } }));
  const before = cpuSeconds([pidOf(pipeline)]);
  while (await sweepsOf(pipeline).findOne({ $or: [{ sweepAt: 0 }, { after: { $ne: '' } }] })) await delay(POLL_MS);
  return { cpuSeconds: rounded(cpuSeconds([pidOf(pipeline)]) - before), peakMegabytes: peakMegabytes(pidOf(pipeline)) };
}

async function idlePercentOf(pipeline: Pipeline): Promise<number> {
  const before = cpuSeconds([pidOf(pipeline)]);
  await delay(IDLE_SECONDS * 1_000);
  return rounded((100 * (cpuSeconds([pidOf(pipeline)]) - before)) / IDLE_SECONDS);
}

const rateOf = (pipeline: Pipeline, requests: Reservation[]) => saturate(pipeline, requests, PIPELINE_CONCURRENCY);
const ratioOf = (run: Throughput, other: Throughput) => rounded(run.copiesPerSecond / other.copiesPerSecond);

/** The rates that a large stock is compared with. */
function smallStock(stack: Stack) {
  const workload = zipf('run', REQUESTS_PER_RUN);
  return {
    ordinary: () => runPipeline(stack, workload),
    /** After a whole run on other titles, since the large stock's worker has long compiled its code. */
    running: () =>
      withPipeline(stack, 1, async (pipeline) => {
        const earlier = zipf('earlier', REQUESTS_PER_RUN, { firstTitle: TITLES });
        await pipeline.load(earlier.copies());
        await rateOf(pipeline, earlier.requests);
        await pipeline.load(workload.copies());
        return rateOf(pipeline, workload.requests);
      }),
    afterTakeover: () =>
      withPipeline(stack, 1, async (pipeline) => {
        await pipeline.load(workload.copies());
        return rateAfterTakeover(pipeline, workload.requests);
      }),
  };
}

/** Each round starts with another of the runs. */
async function ratesOf<Run extends string>(runs: Record<Run, () => Promise<Throughput>>, round: number) {
  const rates = {} as Record<Run, Throughput>;
  for (const name of inTurn(Object.keys(runs) as Run[], round)) rates[name] = await runs[name]();
  note(`scale, round ${round + 1}: ${JSON.stringify(rates)}`);
  return rates;
}

/**
 * A worker starts behind more than a million stock records and works through ten runs.
 * It and its successors are then compared with workers on a small stock.
 */
export function measureScale(stack: Stack, rounds: number) {
  return withPipeline(stack, 0, async (large) => {
    await large.enlargeCache();
    const { copies, requests } = zipf('large', (RUNS_OF_HISTORY + 1 + 2 * rounds) * REQUESTS_PER_RUN);
    const nextRun = () => requests.splice(0, REQUESTS_PER_RUN);
    await large.sendStock(copies());
    await large.startWorkers(1);
    await large.load([]);
    const stock = await large.deployment.db.collection('copies').estimatedDocumentCount();
    const backlogMegabytes = peakMegabytes(pidOf(large));
    note(`scale: received ${stock} copies in at most ${backlogMegabytes} MB`);

    // However slow the machine is, the history stays unswept until `sweep` is called.
    await sweepsOf(large).updateMany({}, { $set: { sweepAt: Number.MAX_SAFE_INTEGER } });
    const history = [];
    for (const number of range(RUNS_OF_HISTORY)) {
      history.push({
        ...(await rateOf(large, nextRun())),
        outbox: await large.deployment.db.collection('outbox').countDocuments(),
        peakMegabytes: peakMegabytes(pidOf(large)),
      });
      note(`scale, history ${number + 1}: ${JSON.stringify(history.at(-1))}`);
    }
    const idlePercent = await idlePercentOf(large);
    note(`scale: idle at ${idlePercent}% of a core`);

    const small = smallStock(stack);
    const keepingOn = () => large.untilPublished().then(() => rateOf(large, nextRun()));
    const running = [];
    for (const round of range(rounds)) running.push(await ratesOf({ large: keepingOn, small: small.running }, round));
    const memory = { backlogMegabytes, peakMegabytes: peakMegabytes(pidOf(large)) };

    const takeovers = {
      large: () => rateAfterTakeover(large, nextRun()),
      small: small.afterTakeover,
      ordinary: small.ordinary,
    };
    const first = await ratesOf(takeovers, 0);
    const unswept = {
      bothAfterTakeover: ratioOf(first.large, first.small),
      vsOrdinary: ratioOf(first.large, first.ordinary),
      peakMegabytes: peakMegabytes(pidOf(large)),
    };

    const sweeps = [];
    const swept = [];
    for (const round of range(rounds)) {
      sweeps.push(await sweep(large));
      swept.push({ ...(await ratesOf(takeovers, round)), peakMegabytes: peakMegabytes(pidOf(large)) });
    }
    return {
      stock,
      bothRunning: spreadOf(running.map((rates) => ratioOf(rates.large, rates.small))),
      cpuMicrosecondsPerCopy: {
        large: medianCpuOf(running.map((rates) => rates.large)),
        small: medianCpuOf(running.map((rates) => rates.small)),
      },
      bothAfterTakeover: spreadOf(swept.map((rates) => ratioOf(rates.large, rates.small))),
      vsOrdinary: spreadOf(swept.map((rates) => ratioOf(rates.large, rates.ordinary))),
      unswept,
      history,
      ...memory,
      idlePercent,
      takeoverMegabytes: spreadOf(swept.map((run) => run.peakMegabytes)),
      sweeps,
    };
  });
}
