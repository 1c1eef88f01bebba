import type { Stack } from '../local/stack/stack.js';
import { range, sumOf } from '../src/collections.js';
import {
  CONTESTANTS,
  note,
  PIPELINE_CONCURRENCY,
  withContestant,
  withPipeline,
  type Concurrency,
  type Name,
} from './arena.js';
import { pace, saturate, type Latency } from './drive.js';
import { percentile, rounded, spreadOf } from './statistics.js';
import { LINES, REQUESTS_PER_RUN, zipf } from './workloads.js';

export const LIGHT_LOAD = 10;
const SECONDS_PER_RATE = 6;
const MATCH_SAMPLES = 60;
/** After a busy spell the servers' compilers and checkpoints are still at work, and code for small steps is cold. */
const SETTLING_REQUESTS = 200;
const SETTLING_RATE = 40;

/** A matching step at light load, against single durable inserts that are made between the requests. */
export function measureMatching(stack: Stack, rounds: number) {
  return withPipeline(stack, 1, async (pipeline) => {
    const { copies, requests } = zipf('light', REQUESTS_PER_RUN);
    await pipeline.load(copies());
    const concurrency = PIPELINE_CONCURRENCY;
    await pace(pipeline, requests.splice(0, SETTLING_REQUESTS), { requestsPerSecond: SETTLING_RATE, concurrency });
    const yardstick = pipeline.deployment.db.collection('yardstick', {
      writeConcern: { w: 'majority', journal: true },
    });
    await yardstick.insertOne({});

    const medians: { match: number; insert: number }[] = [];
    for (const round of range(rounds)) {
      const inserts: number[] = [];
      const between = async () => {
        const startedAt = performance.now();
        await yardstick.insertOne({ round });
        inserts.push(performance.now() - startedAt);
      };
      await pipeline.reports();
      await pace(pipeline, requests.splice(0, MATCH_SAMPLES), { requestsPerSecond: LIGHT_LOAD, concurrency, between });
      const steps = (await pipeline.reports()).flatMap((report) => report.matchingLatencies);
      medians.push({ match: rounded(percentile(steps, 0.5)), insert: rounded(percentile(inserts, 0.5)) });
      note(`matching, round ${round + 1}: ${JSON.stringify(medians.at(-1))}`);
    }
    return {
      matchMs: spreadOf(medians.map(({ match }) => match)),
      insertMs: spreadOf(medians.map(({ insert }) => insert)),
      matchVsInsert: spreadOf(medians.map(({ match, insert }) => match / insert)),
    };
  });
}

export type Curves = Record<Name, Latency[]>;

/** Command to `reserved`: at light load, where the lock baseline saturates, and on up to each contestant's own limit. */
export async function measureCurves(
  stack: Stack,
  concurrency: Concurrency,
  copiesPerSecond: Record<Name, number>,
): Promise<Curves> {
  const saturation = Math.round(copiesPerSecond.lock / LINES);
  const rates = [LIGHT_LOAD, saturation, ...[100, 200, 400, 800].filter((rate) => rate > saturation)];
  const curves: Curves = { pipeline: [], lock: [], postgres: [] };
  for (const name of CONTESTANTS) {
    const within = rates.filter((rate) => rate <= Math.max(saturation, copiesPerSecond[name] / LINES));
    const { copies, requests } = zipf(
      'curve',
      Math.max(REQUESTS_PER_RUN, SETTLING_REQUESTS + sumOf(within, Number) * SECONDS_PER_RATE),
    );
    await withContestant(stack, name, async (contestant) => {
      await contestant.load(copies());
      const at = (requestsPerSecond: number, count: number) =>
        pace(contestant, requests.splice(0, count), { requestsPerSecond, concurrency: concurrency[name] });
      await at(Math.min(SETTLING_RATE, saturation), SETTLING_REQUESTS);
      for (const rate of within) {
        curves[name].push(await at(rate, rate * SECONDS_PER_RATE));
        note(`latency, ${name}: ${JSON.stringify(curves[name].at(-1))}`);
      }
    });
  }
  return curves;
}

const WHOLE_LIFE_SECONDS = 20;
const WHOLE_LIFE_SHARE = 0.6;

/** Reserve to shipped: flat out, and then at a steady share of that rate, to see whether a backlog grows. */
export function measureWholeLife(stack: Stack) {
  return withPipeline(stack, 1, async (pipeline) => {
    pipeline.goal = 'shipped';
    const { copies, requests } = zipf('life', 3 * REQUESTS_PER_RUN);
    await pipeline.load(copies());
    const flatOut = await saturate(pipeline, requests.splice(0, REQUESTS_PER_RUN), PIPELINE_CONCURRENCY);
    const requestsPerSecond = Math.round((WHOLE_LIFE_SHARE * flatOut.copiesPerSecond) / LINES);
    const steady = await pace(pipeline, requests.splice(0, requestsPerSecond * WHOLE_LIFE_SECONDS), {
      requestsPerSecond,
      concurrency: Infinity,
    });
    note(`whole life: ${JSON.stringify({ flatOut, steady })}`);
    return { flatOut, steady };
  });
}
