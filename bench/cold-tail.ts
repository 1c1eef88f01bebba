// A million ungraded titles with one or two copies each, and 4 GB of cache for MongoDB. Each round starts a new worker,
// warms it on other titles, and sends 2,500 requests for 30 titles that nobody has asked for.
import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { note, rateAfterTakeover, withPipeline } from './arena.js';
import { summaryOf } from './drive.js';
import { sized, type Plan } from './plan.js';
import { REQUESTS_PER_RUN, usedStock } from './workloads.js';

const TITLES = 1_000_000;

/** Each round is a new worker's first run, on titles that nobody has asked for. */
export function measureColdTail(stack: Stack, plan: Plan) {
  return withPipeline(stack, 0, async (pipeline) => {
    await pipeline.enlargeCache();
    const [titles, perRun] = [sized(TITLES, plan), sized(REQUESTS_PER_RUN, plan)];
    const { copies, requests } = usedStock(titles, plan.rounds * perRun);
    await pipeline.startWorkers(1);
    await pipeline.load(copies());
    note(`tail: received ${titles} titles`);
    const runs = [];
    for (const round of range(plan.rounds)) {
      runs.push(await rateAfterTakeover(pipeline, requests.splice(0, perRun)));
      note(`tail, round ${round + 1}: ${JSON.stringify(runs.at(-1))}`);
    }
    return { titles, ...summaryOf(runs) };
  });
}
