// 5,000 small baskets with autoConfirm, a package each, and a packing window of 50 ms. The simulated platform runs in
// the driver, and ships after 200 ms.
import type { Stack } from '../local/stack/stack.js';
import { sumOf } from '../src/collections.js';
import { note, PIPELINE_CONCURRENCY, warmUp, withPipeline } from './arena.js';
import { pace, saturate, summaryOf, type Throughput } from './drive.js';
import { sized, type Plan } from './plan.js';
import { spreadOf } from './statistics.js';
import { REQUESTS_PER_RUN, zipf } from './workloads.js';

const ORDERS_PER_RUN = 2 * REQUESTS_PER_RUN;
const STEADY_SHARE = 0.6;
/** With the default of 2 s, the window would set the rate of the orders that are under way. */
const SETTINGS = { OUTBOUND_BUSINESS_TYPES: JSON.stringify({ purchase: { packingWindow: '50ms' } }) };

/** Small baskets from reserve to `shipped`: flat out, and then at a steady share of that rate, to see whether a backlog grows. */
export function measureWholeLife(stack: Stack, plan: Plan) {
  return withPipeline(stack, 0, async (pipeline) => {
    pipeline.goal = 'shipped';
    await pipeline.startWorkers(1, SETTINGS);
    await warmUp(pipeline, PIPELINE_CONCURRENCY);
    const perRun = sized(ORDERS_PER_RUN, plan);
    const { copies, requests } = zipf('life', (plan.rounds + 1) * perRun, { books: [1, 3] });
    await pipeline.load(copies());

    const [runs, rates]: [Throughput[], number[]] = [[], []];
    while (runs.length < plan.rounds) {
      const orders = requests.splice(0, perRun);
      const run = await saturate(pipeline, orders, PIPELINE_CONCURRENCY);
      runs.push(run);
      rates.push((run.copiesPerSecond * perRun) / sumOf(orders, ({ lines }) => lines.length));
      note(`whole life, round ${runs.length}: ${JSON.stringify(run)}`);
    }
    const ordersPerSecond = spreadOf(rates);
    const requestsPerSecond = Math.ceil(STEADY_SHARE * ordersPerSecond.median);
    const steady = await pace(pipeline, requests, { requestsPerSecond, concurrency: Infinity });
    return { ordersPerSecond, ...summaryOf(runs), steady };
  });
}
