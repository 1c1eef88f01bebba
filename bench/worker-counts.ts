// One, two and four workers take a run and then 10,000 small baskets. Their CPU time is summed. They share one warm-up,
// so four are less warm than one.
import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { inTurn, note, PIPELINE_CONCURRENCY, withPipeline } from './arena.js';
import { saturate, summaryOf, type Throughput } from './drive.js';
import { sized, type Plan } from './plan.js';
import { REQUESTS_PER_RUN, TITLES, zipf } from './workloads.js';

const COUNTS = [1, 2, 4];

/** The same two runs by one, two and four workers, and how many matching messages each worker had in the last round. */
export async function measureWorkers(stack: Stack, plan: Plan) {
  const workloads = {
    thirty: zipf('run', sized(REQUESTS_PER_RUN, plan)),
    baskets: zipf('basket', sized(4 * REQUESTS_PER_RUN, plan), { books: [1, 3], firstTitle: TITLES }),
  };
  const runs: (Throughput & { workers: number; name: string; matchingMessages: number[] })[] = [];
  for (const round of range(plan.rounds)) {
    for (const workers of inTurn(COUNTS, round)) {
      await withPipeline(stack, workers, async (pipeline) => {
        for (const [name, { copies, requests }] of Object.entries(workloads)) {
          await pipeline.load(copies());
          await pipeline.reports();
          const run = await saturate(pipeline, requests, PIPELINE_CONCURRENCY);
          const matchingMessages = (await pipeline.reports()).map((report) => report.matchingMessages);
          runs.push({ workers, name, ...run, matchingMessages });
          note(`workers, round ${round + 1}: ${JSON.stringify(runs.at(-1))}`);
        }
      });
    }
  }
  const byCount = (name: string) =>
    COUNTS.map((workers) => {
      const theirs = runs.filter((run) => run.workers === workers && run.name === name);
      return { workers, ...summaryOf(theirs), matchingMessages: theirs.at(-1)?.matchingMessages };
    });
  return { thirty: byCount('thirty'), baskets: byCount('baskets') };
}
