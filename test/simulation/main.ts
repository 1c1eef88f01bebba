import { fork } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { Command } from 'commander';
import { wholeNumber } from '../../apps/cli/support.js';
import { chunked, range } from '../../src/collections.js';
import { describeFailure, simulateAll, type Summary } from './batch.js';
import { simulate } from './simulate.js';
import { addCounts, neverSeen, type Counts } from './tally.js';

const SEEDS_PER_BATCH = 50;
/** From so many seeds on, a fault or an outcome that never happened is a failure. */
const SEEDS_TO_SEE_ALL = 1_000;

const whole = wholeNumber(999_999_999);

const options = new Command('npm run simulate --')
  .option('--seed <number>', 'replay one seed, with a trace', whole)
  .option('--seeds <count>', 'how many seeds to run', whole, 10_000)
  .option('--from <number>', 'the first seed', whole, 1)
  .option('--jobs <count>', 'how many processes share them', whole, availableParallelism())
  .option('--until <pattern>', 'stop at the first seed whose first broken check matches', (text) => new RegExp(text))
  .parse()
  .opts<{ seed?: number; seeds: number; from: number; jobs: number; until?: RegExp }>();

async function replay(seed: number): Promise<boolean> {
  const { violations } = await simulate(seed, console.log);
  console.log(violations.length > 0 ? describeFailure({ seed, violations }) : `Seed ${seed} passed.`);
  return violations.length === 0;
}

async function search(seeds: number[], pattern: RegExp): Promise<boolean> {
  for (const seed of seeds) {
    const [failure] = (await simulateAll([seed])).failures;
    if (!failure || !pattern.test(failure.violations[0]!)) continue;
    console.log(describeFailure(failure));
    return false;
  }
  console.log(`No seed broke ${pattern}.`);
  return true;
}

/** Feeds batches to a process of its own until none is left. */
function work(batches: number[][], onSummary: (summary: Summary, seeds: number) => void): Promise<void> {
  const child = fork(new URL('child.ts', import.meta.url));
  let batch: number[] | undefined;
  const feed = () => {
    batch = batches.shift();
    if (batch) child.send(batch);
    else child.disconnect();
  };
  feed();
  child.on('message', (summary: Summary) => {
    onSummary(summary, batch!.length);
    feed();
  });
  return new Promise((resolve, reject) => {
    child.on('exit', () =>
      batch ? reject(new Error(`A process died in seeds ${batch[0]} to ${batch.at(-1)}.`)) : resolve(),
    );
  });
}

async function runMany(all: number[], jobs: number): Promise<boolean> {
  const seeds = all.length;
  const batches = chunked(all, SEEDS_PER_BATCH);
  const counts: Counts = {};
  let [done, failed] = [0, 0];
  const onSummary = (summary: Summary, size: number) => {
    for (const failure of summary.failures) console.log(describeFailure(failure));
    failed += summary.failures.length;
    addCounts(counts, summary.counts);
    if ((done += size) % 1_000 === 0) console.error(`${done} of ${seeds} seeds`);
  };
  await Promise.all(range(Math.min(jobs, batches.length)).map(() => work(batches, onSummary)));

  for (const what of Object.keys(counts).sort()) console.log(`${String(counts[what]).padStart(9)}  ${what}`);
  const unseen = neverSeen(counts);
  if (unseen.length > 0) console.log(`Never happened: ${unseen.join('; ')}`);
  console.log(`${failed} of ${seeds} seeds failed, in ${Math.round(process.uptime())} s.`);
  return failed === 0 && (unseen.length === 0 || seeds < SEEDS_TO_SEE_ALL);
}

const { seed, until, from, jobs } = options;
const seeds = range(options.seeds).map((index) => from + index);
const passed = await (seed ? replay(seed) : until ? search(seeds, until) : runMany(seeds, jobs));
process.exitCode = passed ? 0 : 1;
