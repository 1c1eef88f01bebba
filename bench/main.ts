import { writeFile } from 'node:fs/promises';
import { availableParallelism, cpus } from 'node:os';
import { inspect } from 'node:util';
import { Command, Option } from 'commander';
import { scratchStack } from '../local/stack/stack.js';
import { FAIR_PEER, note } from './arena.js';
import { chartOf } from './chart.js';
import { measureEntrances, measureFlood } from './entrances.js';
import { measureLatency, measureLightLoad, measureMatching, measureWholeLife } from './latency.js';
import { measureScale } from './scale.js';
import { measureThroughput } from './throughput.js';
import { measureWorkers } from './worker-counts.js';
import { fromFile, graded, hot, longTail, REQUESTS_PER_RUN, smallBaskets, zipf } from './workloads.js';

/** `relay` is its throughput. Its latency belongs to `latency`. */
const PARTS = ['relay', 'workloads', 'latency', 'flood', 'life', 'workers', 'scale'];
const ROUNDS = 3;
/** The other workloads are there to show a shape, not a headline. */
const SIDE_ROUNDS = 1;

const options = new Command('npm run bench --')
  .description('Measures the pipeline and its baselines on servers of its own. docs/performance.md has the method.')
  .option('--quick', 'only the ratios that have targets')
  .addOption(
    new Option('--parts <parts...>', 'what to measure besides those').choices(PARTS).default(PARTS).conflicts('quick'),
  )
  .option('--requests <file>', 'a JSON Lines file of reserves, as one more workload')
  .option('--chart <file>', 'write latency against load as SVG')
  .option('--json', 'print the figures last, as one JSON object')
  .parse()
  .opts<{ quick?: boolean; parts: string[]; requests?: string; chart?: string; json?: boolean }>();

const wants = (part: string) => !options.quick && options.parts.includes(part);
const fileWorkload = options.requests === undefined ? null : await fromFile(options.requests);
note('starting the servers');
const stack = await scratchStack();

try {
  const thirty = zipf('zipf', REQUESTS_PER_RUN);
  const throughput = await measureThroughput(stack, 'Zipf', thirty, ROUNDS, {
    names: ['pipeline', 'lock', 'postgres', FAIR_PEER, ...(wants('relay') ? (['relay'] as const) : [])],
    rivals: { graded: graded(thirty), ...(wants('workloads') && { hot: hot(REQUESTS_PER_RUN) }) },
  });
  const baskets = await measureThroughput(stack, 'baskets', smallBaskets(), ROUNDS, {
    names: ['pipeline', 'postgres', FAIR_PEER],
  });
  const entrances = await measureEntrances(stack, ROUNDS);
  const lightLoad = await measureLightLoad(stack, ROUNDS);
  const matching = await measureMatching(stack, ROUNDS);
  const figures: Record<string, unknown> = {
    httpLatencyVsClient: entrances.httpLatencyVsClient.median,
    httpVsClient: entrances.httpVsClient.median,
    clientVsKafka: entrances.clientVsKafka.median,
    latencyVsLock: lightLoad.latencyVsLock.median,
    basketsVsPostgres: baskets.of.postgres?.ratio.median,
    vsPostgres: throughput.of.postgres?.ratio.median,
    vsPostgresOnKafka: throughput.of[FAIR_PEER]?.ratio.median,
    matchVsInsert: matching.matchVsInsert.median,
    vsLock: throughput.of.lock?.ratio.median,
    machine: { cores: availableParallelism(), cpu: cpus()[0]?.model, node: process.version },
    zipf: throughput,
    baskets,
    entrances,
    lightLoad,
    matching,
  };

  if (wants('workloads')) {
    figures.hot = await measureThroughput(stack, 'hot ISBN', hot(REQUESTS_PER_RUN), SIDE_ROUNDS);
    figures.longTail = await measureThroughput(stack, 'long tail', longTail(REQUESTS_PER_RUN / 2), SIDE_ROUNDS);
  }
  if (fileWorkload) figures.file = await measureThroughput(stack, 'file', fileWorkload, SIDE_ROUNDS);
  if (wants('latency')) {
    const rateOf = (name: string) => throughput.of[name]?.copiesPerSecond.median ?? NaN;
    const [pipeline, lock, postgres] = [rateOf('pipeline'), rateOf('lock'), rateOf('postgres')];
    const rates = { pipeline, lock, postgres, relay: pipeline };
    const latency = await measureLatency(stack, throughput.concurrency, rates, ROUNDS);
    figures.latency = latency;
    if (options.chart) await writeFile(options.chart, chartOf(latency.curves));
  }
  if (wants('flood')) figures.flood = await measureFlood(stack);
  if (wants('life')) figures.wholeLife = await measureWholeLife(stack);
  if (wants('workers')) figures.workers = await measureWorkers(stack, ROUNDS);
  if (wants('scale')) figures.scale = await measureScale(stack, ROUNDS);

  console.log(options.json ? JSON.stringify(figures) : inspect(figures, { depth: null, breakLength: 120 }));
} finally {
  await stack.remove();
}
