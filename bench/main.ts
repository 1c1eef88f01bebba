import { writeFile } from 'node:fs/promises';
import { availableParallelism, cpus } from 'node:os';
import { inspect } from 'node:util';
import { Command, InvalidArgumentError, Option } from 'commander';
import { scratchStack } from '../local/stack/stack.js';
import { FAIR_PEER, GRADED_PEER, note, runPipeline } from './arena.js';
import { chartOf } from './chart.js';
import { measureColdTail } from './cold-tail.js';
import { measureEntrances, measureFlood } from './entrances.js';
import { measureImport } from './import.js';
import { measureLargeRequest } from './large-request.js';
import { measureLatency, measureLightLoad, measureMatching } from './latency.js';
import { measureNeighbours } from './neighbours.js';
import { takeWorkersPeak } from './pipeline.js';
import { sized } from './plan.js';
import { measureRecovery } from './recovery.js';
import { measureScale } from './scale.js';
import { ratiosOf } from './statistics.js';
import { measureThroughput } from './throughput.js';
import { measureWholeLife } from './whole-life.js';
import { measureWorkers } from './worker-counts.js';
import { fromFile, graded, hot, longTail, REQUESTS_PER_RUN, smallBaskets, zipf } from './workloads.js';

/** Those with the ratios that have targets. */
const HEADLINES = ['zipf', 'baskets', 'entrances', 'light', 'matching'];
/** `relay` is its throughput. Its latency belongs to `latency`. */
const OTHERS = [
  'relay',
  'workloads',
  'latency',
  'flood',
  'neighbours',
  'life',
  'workers',
  'large',
  'import',
  'recovery',
  'tail',
  'scale',
];
/** They add to the rounds of `zipf`, or need its rates. */
const WITH_ZIPF = ['relay', 'workloads', 'latency'];
/** The other workloads are there to show a shape, not a headline. */
const SIDE_ROUNDS = 1;

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

const options = new Command('npm run bench --')
  .description('Measures the pipeline and its baselines on servers of its own. docs/performance.md has the method.')
  .option('--quick', 'only the ratios that have targets')
  .addOption(
    new Option('--parts <parts...>', 'what to measure besides those')
      .choices(OTHERS)
      .default(OTHERS)
      .conflicts('quick'),
  )
  .addOption(
    new Option('--only <parts...>', 'these parts and no others')
      .choices([...HEADLINES, ...OTHERS])
      .conflicts(['quick', 'parts']),
  )
  .addOption(
    new Option('--once <workload>', 'one run of the service alone')
      .choices(['plain', 'graded', 'baskets'])
      .conflicts(['quick', 'parts', 'only']),
  )
  .option('--profile <file>', "with --once, write the worker's CPU profile of the timed run")
  .option('--rounds <count>', 'how often to measure', (text) => Math.ceil(positive(text)), 3)
  .option('--size <share>', 'shrink the throughput runs and the large stocks, to try a part out', positive, 1)
  .option('--requests <file>', 'a JSON Lines file of reserves, as one more workload')
  .option('--chart <file>', 'write latency against load as SVG')
  .option('--json', 'print the figures last, as one JSON object')
  .parse()
  .opts<{
    quick?: boolean;
    parts: string[];
    only?: string[];
    once?: 'plain' | 'graded' | 'baskets';
    profile?: string;
    rounds: number;
    size: number;
    requests?: string;
    chart?: string;
    json?: boolean;
  }>();

const { rounds, size, once } = options;
const plan = { rounds, size };
const chosen = once ? [] : (options.only ?? [...HEADLINES, ...(options.quick ? [] : options.parts)]);
const wants = (name: string) =>
  chosen.includes(name) || (name === 'zipf' && WITH_ZIPF.some((it) => chosen.includes(it)));
const perRun = sized(REQUESTS_PER_RUN, plan);
const workloads = {
  plain: () => zipf('zipf', perRun),
  graded: () => graded(zipf('zipf', perRun)),
  baskets: () => smallBaskets(8 * perRun),
};
const fileWorkload = options.requests === undefined ? null : await fromFile(options.requests);

const details: Record<string, object> = {};
const workerPeakMegabytes: Record<string, number> = {};

async function measure<Figures extends object>(key: string, work: () => Promise<Figures>): Promise<Figures> {
  const figures = (details[key] = await work());
  workerPeakMegabytes[key] = takeWorkersPeak();
  // A later part may fail.
  note(`${key}, in at most ${workerPeakMegabytes[key]} MB: ${JSON.stringify(figures)}`);
  return figures;
}

const part = async <Figures extends object>(name: string, key: string, work: () => Promise<Figures>) =>
  wants(name) ? measure(key, work) : undefined;

note('starting the servers');
const stack = await scratchStack();

try {
  if (once) await measure(once, () => runPipeline(stack, workloads[once](), options.profile));
  const thirty = await part('zipf', 'zipf', async () => {
    const { concurrency, of } = await measureThroughput(stack, 'Zipf', workloads.plain(), rounds, {
      names: ['pipeline', 'lock', 'postgres', FAIR_PEER, ...(wants('relay') ? (['relay'] as const) : [])],
      rivals: {
        graded: ['pipeline', workloads.graded()],
        [GRADED_PEER]: [GRADED_PEER, workloads.graded()],
        ...(wants('workloads') && { hot: ['pipeline', hot(perRun)] }),
      },
    });
    return { concurrency, of, gradedVsPostgresOnKafka: ratiosOf(of.graded?.rates ?? [], of[GRADED_PEER]?.rates ?? []) };
  });
  const baskets = await part('baskets', 'baskets', () =>
    measureThroughput(stack, 'baskets', workloads.baskets(), rounds, { names: ['pipeline', 'postgres', FAIR_PEER] }),
  );
  const entrances = await part('entrances', 'entrances', () => measureEntrances(stack, rounds));
  const lightLoad = await part('light', 'lightLoad', () => measureLightLoad(stack, rounds));
  const matching = await part('matching', 'matching', () => measureMatching(stack, rounds));

  await part('workloads', 'hot', () => measureThroughput(stack, 'hot ISBN', hot(perRun), SIDE_ROUNDS));
  await part('workloads', 'longTail', () =>
    measureThroughput(stack, 'long tail', longTail(Math.ceil(perRun / 2)), SIDE_ROUNDS),
  );
  if (fileWorkload) await measure('file', () => measureThroughput(stack, 'file', fileWorkload, SIDE_ROUNDS));
  if (thirty && wants('latency')) {
    const rateOf = (name: string) => thirty.of[name]?.copiesPerSecond.median ?? NaN;
    const [pipeline, lock, postgres] = [rateOf('pipeline'), rateOf('lock'), rateOf('postgres')];
    const rates = { pipeline, lock, postgres, relay: pipeline };
    const { curves } = await measure('latency', () => measureLatency(stack, thirty.concurrency, rates, rounds));
    if (options.chart) await writeFile(options.chart, chartOf(curves));
  }
  await part('flood', 'flood', () => measureFlood(stack));
  await part('neighbours', 'neighbours', () => measureNeighbours(stack, rounds));
  await part('life', 'wholeLife', () => measureWholeLife(stack, plan));
  await part('workers', 'workers', () => measureWorkers(stack, plan));
  await part('large', 'largeRequest', () => measureLargeRequest(stack, plan));
  await part('import', 'import', () => measureImport(stack, plan));
  await part('recovery', 'recovery', () => measureRecovery(stack, plan));
  // These two come last, since they leave MongoDB with a larger cache.
  await part('tail', 'coldTail', () => measureColdTail(stack, plan));
  await part('scale', 'scale', () => measureScale(stack, rounds));

  const ratios = Object.entries({
    gradedVsPlain: thirty?.of.graded?.ratio,
    vsPostgresOnKafka: thirty?.of[FAIR_PEER]?.ratio,
    gradedVsPostgresOnKafka: thirty?.gradedVsPostgresOnKafka,
    basketsVsPostgres: baskets?.of.postgres?.ratio,
    latencyVsLock: lightLoad?.latencyVsLock,
    matchVsInsert: matching?.matchVsInsert,
    httpVsClient: entrances?.httpVsClient,
    httpLatencyVsClient: entrances?.httpLatencyVsClient,
    clientVsKafka: entrances?.clientVsKafka,
    vsPostgres: thirty?.of.postgres?.ratio,
    vsLock: thirty?.of.lock?.ratio,
  }).flatMap(([key, spread]) => (spread ? [[key, spread] as const] : []));
  const figures = {
    ...Object.fromEntries(ratios.map(([key, { median }]) => [key, median])),
    spreads: Object.fromEntries(ratios),
    workerPeakMegabytes,
    machine: { cores: availableParallelism(), cpu: cpus()[0]?.model, node: process.version },
    ...plan,
    ...details,
  };
  console.log(options.json ? JSON.stringify(figures) : inspect(figures, { depth: null, breakLength: 120 }));
} finally {
  await stack.remove();
}
