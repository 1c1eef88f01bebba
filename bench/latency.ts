import type { Stack } from '../local/stack/stack.js';
import { range, required, sumOf } from '../src/collections.js';
import {
  CONTESTANTS,
  inTurn,
  note,
  PIPELINE_CONCURRENCY,
  withContestant,
  withPipeline,
  type Concurrency,
  type Name,
} from './arena.js';
import type { Reservation } from './baselines/baseline.js';
import { pace, saturate, type Contestant, type Latency } from './drive.js';
import { percentile, ratiosOf, rounded, spreadOf } from './statistics.js';
import { LINES, REQUESTS_PER_RUN, zipf } from './workloads.js';

const LIGHT_LOAD = 10;
const SECONDS_PER_RATE = 5;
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

/** Command to `reserved` at light load, in turns with the lock baseline. */
export function measureLightLoad(stack: Stack, rounds: number) {
  return withContestant(stack, 'pipeline', (pipeline) =>
    withContestant(stack, 'lock', async (lock) => {
      const entrants = [pipeline, lock].map((contestant) => ({
        contestant,
        ...zipf('light', REQUESTS_PER_RUN),
        medians: [] as number[],
      }));
      for (const { contestant, copies, requests } of entrants) {
        await contestant.load(copies());
        await pace(contestant, requests.splice(0, SETTLING_REQUESTS), {
          requestsPerSecond: SETTLING_RATE,
          concurrency: 8,
        });
      }
      for (const round of range(rounds)) {
        for (const { contestant, requests, medians } of inTurn(entrants, round)) {
          const light = { requestsPerSecond: LIGHT_LOAD, concurrency: Infinity };
          medians.push((await pace(contestant, requests.splice(0, MATCH_SAMPLES), light)).p50);
        }
      }
      const [ours = [], theirs = []] = entrants.map(({ medians }) => medians);
      note(`light load: ${JSON.stringify({ pipeline: ours, lock: theirs })}`);
      return { latencyVsLock: ratiosOf(ours, theirs), pipelineP50: spreadOf(ours), lockP50: spreadOf(theirs) };
    }),
  );
}

export type Curves = Record<Name, Latency[]>;

const HIGHER_RATES = [100, 200, 400, 800];
const SATURATION_MS = 2_000;

/** Opens them all at once, so that they can take turns within seconds of each other. */
function withAll<Result>(stack: Stack, work: (contestants: Record<Name, Contestant>) => Promise<Result>) {
  return withContestant(stack, 'pipeline', (pipeline) =>
    withContestant(stack, 'lock', (lock) =>
      withContestant(stack, 'postgres', (postgres) =>
        withContestant(stack, 'relay', (relay) => work({ pipeline, lock, postgres, relay })),
      ),
    ),
  );
}

/** Command to `reserved`: at light load, where the lock baseline saturates, and on up to each contestant's own limit. */
export function measureLatency(
  stack: Stack,
  concurrency: Concurrency,
  copiesPerSecond: Record<Name, number>,
  rounds: number,
) {
  return withAll(stack, async (contestants) => {
    const higher = (name: Name) => HIGHER_RATES.filter((rate) => rate * LINES <= copiesPerSecond[name]);
    // The lock baseline may run twice as fast now as when it was measured.
    const perRound = SETTLING_REQUESTS + (LIGHT_LOAD + (2 * copiesPerSecond.lock) / LINES) * SECONDS_PER_RATE;
    const forRounds = Math.ceil(SETTLING_REQUESTS + rounds * perRound);
    const queues = {} as Record<Name, Reservation[]>;
    for (const name of CONTESTANTS) {
      const { copies, requests } = zipf('curve', forRounds + sumOf(higher(name), Number) * SECONDS_PER_RATE);
      await contestants[name].load(copies());
      queues[name] = requests;
    }
    const at = async (name: Name, requestsPerSecond: number) => {
      const requests = queues[name].splice(0, requestsPerSecond * SECONDS_PER_RATE);
      const latency = await pace(contestants[name], requests, { requestsPerSecond, concurrency: concurrency[name] });
      note(`latency, ${name}: ${JSON.stringify(latency)}`);
      return latency;
    };
    await at('pipeline', SETTLING_RATE);
    await at('relay', SETTLING_RATE);

    const rows: Curves[] = [];
    for (const round of range(rounds)) {
      const limit = await saturate(
        contestants.lock,
        queues.lock.splice(0, SETTLING_REQUESTS),
        concurrency.lock,
        SATURATION_MS,
      );
      const saturation = Math.round(limit.copiesPerSecond / LINES);
      const light = Math.max(1, Math.min(LIGHT_LOAD, Math.floor(saturation / 4)));
      const curves: Curves = { pipeline: [], lock: [], postgres: [], relay: [] };
      // The ratios are against the lock baseline. PostgreSQL is needed for the chart only, which shows the last round.
      for (const name of inTurn(CONTESTANTS, round).filter((name) => name !== 'postgres' || round === rounds - 1)) {
        curves[name] = [await at(name, light), await at(name, saturation)];
      }
      rows.push(curves);
    }
    const curves = required(rows.at(-1), 'round');
    for (const rate of HIGHER_RATES) {
      for (const name of CONTESTANTS) if (higher(name).includes(rate)) curves[name].push(await at(name, rate));
    }
    const lightP50 = (row: Curves, name: Name) => row[name][0]?.p50 ?? NaN;
    const saturatedP99 = (row: Curves, name: Name) => row[name][1]?.p99 ?? NaN;
    const times = (name: Name) => ({
      lightP50: spreadOf(rows.map((row) => lightP50(row, name))),
      saturatedP99: spreadOf(rows.map((row) => saturatedP99(row, name))),
    });
    const againstLock = (name: Name) => ({
      ...times(name),
      lightP50VsLock: spreadOf(rows.map((row) => lightP50(row, name) / lightP50(row, 'lock'))),
      saturatedP99VsLock: spreadOf(rows.map((row) => saturatedP99(row, name) / saturatedP99(row, 'lock'))),
    });
    return { ...againstLock('pipeline'), relay: againstLock('relay'), lock: times('lock'), curves };
  });
}
