// 5,000 graded lines over ten warehouses, for a worker that has seen none of their books. One-book orders follow at 20 a
// second, until 2 s after it is reserved.
import { setTimeout as delay } from 'node:timers/promises';
import type { Stack } from '../local/stack/stack.js';
import { range, required } from '../src/collections.js';
import { LIMITS } from '../src/contract/limits.js';
import { note, takeOver, withPipeline } from './arena.js';
import type { Reservation } from './baselines/baseline.js';
import { pace, reserveAll } from './drive.js';
import type { Pipeline } from './pipeline.js';
import { sized, type Plan } from './plan.js';
import { percentile, rounded, spreadOf } from './statistics.js';
import { largeRequests, TITLES, zipf } from './workloads.js';

const ORDERS_PER_SECOND = 20;
const QUIET_ORDERS = 40;
/** Enough for a minute. */
const ORDERS_PER_ROUND = 60 * ORDERS_PER_SECOND;
/** Its log rows and stock levels follow its event. */
const AFTERMATH_MS = 2_000;

/** Sends the large request, and then small ones at a fixed rate. Each is timed from when it should have been sent. */
async function waitsBehind(pipeline: Pipeline, large: Reservation, small: Reservation[]) {
  const timed = (request: Reservation, from: number) =>
    reserveAll(pipeline, request).then(() => performance.now() - from);
  const startedAt = performance.now();
  let endsAt = Infinity;
  const answered = timed(large, startedAt).finally(() => (endsAt = performance.now() + AFTERMATH_MS));
  const waiting: Promise<number>[] = [];
  const keepOrdering = async () => {
    for (let dueAt = startedAt; (dueAt += 1_000 / ORDERS_PER_SECOND) < endsAt;) {
      await delay(Math.max(0, dueAt - performance.now()));
      waiting.push(timed(required(small.shift(), 'order left'), dueAt));
    }
    return Promise.all(waiting);
  };
  const [largeMs, waits] = await Promise.all([answered, keepOrdering()]);
  return {
    largeMs: rounded(largeMs),
    longestWaitMs: rounded(Math.max(...waits)),
    p50WaitMs: rounded(percentile(waits, 0.5)),
  };
}

/** What one-book orders wait behind the largest graded request, on a worker that has seen none of its books. */
export function measureLargeRequest(stack: Stack, plan: Plan) {
  return withPipeline(stack, 0, async (pipeline) => {
    const lines = sized(LIMITS.linesPerRequest, plan);
    const large = largeRequests(plan.rounds, lines, TITLES);
    const small = zipf('small', plan.rounds * ORDERS_PER_ROUND, { books: [1, 1] });
    await pipeline.startWorkers(1);
    for (const { copies } of [large, small]) await pipeline.load(copies());
    await takeOver(pipeline);

    const runs: (Awaited<ReturnType<typeof waitsBehind>> & { quietP50Ms: number })[] = [];
    for (const round of range(plan.rounds)) {
      const light = { requestsPerSecond: ORDERS_PER_SECOND, concurrency: Infinity };
      const quiet = await pace(pipeline, small.requests.splice(0, QUIET_ORDERS), light);
      const waits = await waitsBehind(pipeline, required(large.requests[round], 'request'), small.requests);
      runs.push({ ...waits, quietP50Ms: quiet.p50 });
      note(`large request, round ${round + 1}: ${JSON.stringify(runs.at(-1))}`);
    }
    const figures = ['largeMs', 'longestWaitMs', 'p50WaitMs', 'quietP50Ms'] as const;
    return { lines, ...Object.fromEntries(figures.map((name) => [name, spreadOf(runs.map((run) => run[name]))])) };
  });
}
