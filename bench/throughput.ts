import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { bestConcurrency, CONTESTANTS, inTurn, note, runPipeline, withContestant, type Name } from './arena.js';
import { medianCpuOf, saturate, type Throughput } from './drive.js';
import { spreadOf } from './statistics.js';
import type { Workload } from './workloads.js';

/** The lock baseline would take over a minute for a whole run. */
const LONGEST_RUN_MS = 5_000;

interface Extras {
  /** A workload that the pipeline also runs, right after each of its own runs. */
  rival?: Workload;
  withRelay?: boolean;
}

/** Copies reserved per second. Ratios are taken within a round, and then spread over the rounds. */
export async function measureThroughput(
  stack: Stack,
  title: string,
  workload: Workload,
  rounds: number,
  { rival, withRelay = false }: Extras = {},
) {
  const concurrency = await bestConcurrency(stack, workload);
  const names = CONTESTANTS.filter((name) => withRelay || name !== 'relay');
  const runs: Record<Name, Throughput[]> = { pipeline: [], lock: [], postgres: [], relay: [] };
  const rivalRatios: number[] = [];
  for (const round of range(rounds)) {
    for (const name of inTurn(names, round)) {
      const run = await withContestant(stack, name, async (contestant) => {
        await contestant.load(workload.copies());
        return saturate(contestant, workload.requests, concurrency[name], name === 'lock' ? LONGEST_RUN_MS : Infinity);
      });
      note(`${title}, round ${round + 1}, ${name}: ${JSON.stringify(run)}`);
      runs[name].push(run);
      if (rival && name === 'pipeline')
        rivalRatios.push((await runPipeline(stack, rival)).copiesPerSecond / run.copiesPerSecond);
    }
  }
  const rates = (name: Name) => runs[name].map((run) => run.copiesPerSecond);
  const ratios = (name: Name) => {
    const versus = (other: Name) => spreadOf(rates(name).map((rate, round) => rate / (rates(other)[round] ?? NaN)));
    return { vsLock: versus('lock'), vsPostgres: versus('postgres') };
  };
  const summary = (name: Name) => ({
    concurrency: concurrency[name],
    copiesPerSecond: spreadOf(rates(name)),
    cpuMicrosecondsPerCopy: medianCpuOf(runs[name]),
    stolenPercent: spreadOf(runs[name].map((run) => run.stolenPercent)),
  });
  return {
    ...ratios('pipeline'),
    rivalRatio: rival && spreadOf(rivalRatios),
    pipeline: summary('pipeline'),
    lock: summary('lock'),
    postgres: summary('postgres'),
    relay: withRelay ? { ...ratios('relay'), ...summary('relay') } : undefined,
  };
}
