import { writeFile } from 'node:fs/promises';
import { availableParallelism, cpus } from 'node:os';
import { inspect } from 'node:util';
import { Command, Option } from 'commander';
import { scratchStack } from '../local/stack/stack.js';
import { note, runPipeline } from './arena.js';
import { chartOf } from './chart.js';
import { measureLatency, measureMatching, measureWholeLife } from './latency.js';
import { measureScale } from './scale.js';
import { measureThroughput } from './throughput.js';
import { measureWorkers } from './worker-counts.js';
import { fromFile, graded, hot, longTail, REQUESTS_PER_RUN, zipf } from './workloads.js';

/** `relay` is its throughput. Its latency belongs to `latency`. */
const PARTS = ['relay', 'workloads', 'latency', 'life', 'workers', 'scale'];
const ROUNDS = 3;
/** The other workloads are there to show a shape, not a headline. */
const SIDE_ROUNDS = 1;

const options = new Command('npm run bench --')
  .description('Measures the pipeline and two baselines on servers of its own. docs/performance.md has the method.')
  .option('--quick', 'only the Zipf throughput, plain and graded, and the matching latency')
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
  const rival = wants('workloads') ? hot(REQUESTS_PER_RUN) : undefined;
  const { rivalRatio: hotVsZipf, ...throughput } = await measureThroughput(
    stack,
    'Zipf',
    zipf('zipf', REQUESTS_PER_RUN),
    ROUNDS,
    { rival, withRelay: wants('relay') },
  );
  const gradedRun = await runPipeline(stack, graded(zipf('graded', REQUESTS_PER_RUN)));
  note(`graded, three warehouses: ${JSON.stringify(gradedRun)}`);
  const matching = await measureMatching(stack, ROUNDS);
  const figures: Record<string, unknown> = {
    vsLock: throughput.vsLock.median,
    vsPostgres: throughput.vsPostgres.median,
    matchVsInsert: matching.matchVsInsert.median,
    machine: { cores: availableParallelism(), cpu: cpus()[0]?.model, node: process.version },
    zipf: throughput,
    graded: { ...gradedRun, vsPlain: gradedRun.copiesPerSecond / throughput.pipeline.copiesPerSecond.median },
    matching,
    hotVsZipf,
  };

  if (wants('workloads')) {
    figures.hot = await measureThroughput(stack, 'hot ISBN', hot(REQUESTS_PER_RUN), SIDE_ROUNDS);
    figures.longTail = await measureThroughput(stack, 'long tail', longTail(REQUESTS_PER_RUN / 2), SIDE_ROUNDS);
  }
  if (fileWorkload) figures.file = await measureThroughput(stack, 'file', fileWorkload, SIDE_ROUNDS);
  if (wants('latency')) {
    const { pipeline, lock, postgres } = throughput;
    const each = (pick: (summary: typeof lock) => number) => ({
      pipeline: pick(pipeline),
      lock: pick(lock),
      postgres: pick(postgres),
      relay: pick(pipeline),
    });
    const rates = each((summary) => summary.copiesPerSecond.median);
    const latency = await measureLatency(
      stack,
      each((summary) => summary.concurrency),
      rates,
      ROUNDS,
    );
    figures.latency = latency;
    if (options.chart) await writeFile(options.chart, chartOf(latency.curves));
  }
  if (wants('life')) figures.wholeLife = await measureWholeLife(stack);
  if (wants('workers')) figures.workers = await measureWorkers(stack, ROUNDS);
  if (wants('scale')) figures.scale = await measureScale(stack, ROUNDS);

  console.log(options.json ? JSON.stringify(figures) : inspect(figures, { depth: null, breakLength: 120 }));
} finally {
  await stack.remove();
}
