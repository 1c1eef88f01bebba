// Sets a contestant up, warms it, and lets a measurement count only if its records agree afterwards.
import { fileURLToPath } from 'node:url';
import type { Stack } from '../local/stack/stack.js';
import { chunked, rotated } from '../src/collections.js';
import type { Baseline, Reservation } from './baselines/baseline.js';
import { lockBaseline } from './baselines/lock.js';
import { postgresBaseline } from './baselines/postgres.js';
import { saturate, type Contestant, type Throughput } from './drive.js';
import { Pipeline } from './pipeline.js';
import { gradedPostgresOnKafka, postgresOnKafka, relayContestant } from './relay/contestant.js';
import { zipf, type Workload } from './workloads.js';

export const BIN = fileURLToPath(new URL('../../bin/outbound.js', import.meta.url));

export const CONTESTANTS = ['pipeline', 'lock', 'postgres', 'relay'] as const;
export type Name = (typeof CONTESTANTS)[number];
/** These two are measured for throughput only. */
export const FAIR_PEER = 'postgresOnKafka';
export const GRADED_PEER = 'gradedPostgresOnKafka';
export type Entrant = Name | typeof FAIR_PEER | typeof GRADED_PEER;
export type Concurrency = Record<Name, number>;

/** The pipeline takes what has arrived in one step, so it only needs enough under way to never run dry. */
export const PIPELINE_CONCURRENCY = 1_000;
const BASELINE_CONCURRENCIES = [1, 2, 4, 8, 16, 32];
const TRIAL_MS = 500;
const WARM_UP_MS = 2_000;
const WARM_UP_REQUESTS = 1_000;
/** The warm-up has titles of its own, so it warms the code and none of the measured data. */
const WARM_UP_TITLES = 900_000_000;

export function note(text: string): void {
  console.error(`${new Date().toISOString().slice(11, 19)} ${text}`);
}

async function judged<Result>(entrant: Contestant, work: () => Promise<Result>): Promise<Result> {
  try {
    const result = await work();
    await entrant.verify();
    return result;
  } finally {
    await entrant.close();
  }
}

let warmUps = 0;

export async function warmUp(contestant: Contestant, concurrency = PIPELINE_CONCURRENCY / 10): Promise<void> {
  const workload = zipf(`warm${++warmUps}`, WARM_UP_REQUESTS, { firstTitle: WARM_UP_TITLES });
  await contestant.load(workload.copies());
  await saturate(contestant, workload.requests, concurrency, WARM_UP_MS);
}

/** With `workers` 0, the caller starts them. */
export async function withPipeline<Result>(
  stack: Stack,
  workers: number,
  work: (pipeline: Pipeline) => Promise<Result>,
): Promise<Result> {
  const pipeline = await Pipeline.open(stack);
  return judged(pipeline, async () => {
    if (workers > 0) {
      await pipeline.startWorkers(workers);
      await warmUp(pipeline);
    }
    return work(pipeline);
  });
}

export async function withContestant<Result>(
  stack: Stack,
  name: Entrant,
  work: (contestant: Contestant) => Promise<Result>,
): Promise<Result> {
  if (name === 'pipeline') return withPipeline(stack, 1, work);
  if (name !== 'lock' && name !== 'postgres') {
    const relay = await { relay: relayContestant, postgresOnKafka, gradedPostgresOnKafka }[name](stack);
    return judged(relay, () => warmUp(relay).then(() => work(relay)));
  }
  const baseline: Baseline = await (name === 'lock'
    ? lockBaseline(stack.env().OUTBOUND_MONGO_URL)
    : postgresBaseline());
  const server = name === 'lock' ? 'mongodb' : 'postgres';
  const contestant = { ...baseline, processes: async () => ({ [server]: await baseline.serverPids() }) };
  return judged(contestant, async () => {
    await warmUp(contestant, 2);
    return work(contestant);
  });
}

/** Tries each baseline at rising and then at falling concurrencies, on a database of its own. */
export async function bestConcurrency(
  stack: Stack,
  workload: Workload,
  names: readonly Entrant[],
): Promise<Concurrency> {
  const trials = [...BASELINE_CONCURRENCIES, ...BASELINE_CONCURRENCIES.toReversed()];
  const slices = chunked(workload.requests, Math.floor(workload.requests.length / trials.length));
  const best = (name: Name) =>
    withContestant(stack, name, async (contestant) => {
      await contestant.load(workload.copies());
      const sums = new Map<number, number>();
      for (const [index, concurrency] of trials.entries()) {
        const { copiesPerSecond } = await saturate(contestant, slices[index] ?? [], concurrency, TRIAL_MS);
        sums.set(concurrency, (sums.get(concurrency) ?? 0) + copiesPerSecond / 2);
      }
      note(`${name} by concurrency: ${JSON.stringify(Object.fromEntries(sums))}`);
      return [...sums].reduce((winner, other) => (other[1] > winner[1] ? other : winner))[0];
    });
  return {
    pipeline: PIPELINE_CONCURRENCY,
    relay: PIPELINE_CONCURRENCY,
    lock: names.includes('lock') ? await best('lock') : 1,
    postgres: await best('postgres'),
  };
}

/** One run of the pipeline alone. `profile` is the file for the worker's CPU profile. */
export function runPipeline(stack: Stack, { copies, requests }: Workload, profile?: string): Promise<Throughput> {
  return withPipeline(stack, 1, async (pipeline) => {
    await pipeline.load(copies());
    if (profile) await pipeline.reports({ profile });
    const run = await saturate(pipeline, requests, PIPELINE_CONCURRENCY);
    await pipeline.reports();
    return run;
  });
}

/** Leaves a worker whose code is warm, and which remembers none of the stock. */
export async function takeOver(pipeline: Pipeline): Promise<void> {
  await pipeline.stopWorkers();
  await pipeline.startWorkers(1);
  await warmUp(pipeline);
  await pipeline.untilPublished();
}

export async function rateAfterTakeover(pipeline: Pipeline, requests: Reservation[]): Promise<Throughput> {
  await takeOver(pipeline);
  return saturate(pipeline, requests, PIPELINE_CONCURRENCY);
}

/** Each round starts with another contestant, so that a drifting machine favours none. */
export function inTurn<Item>(names: readonly Item[], round: number): Item[] {
  return rotated([...names], round);
}
