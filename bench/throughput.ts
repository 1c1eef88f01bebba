import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { bestConcurrency, FAIR_PEER, inTurn, note, runPipeline, withContestant, type Entrant } from './arena.js';
import { medianCpuOf, saturate, type Throughput } from './drive.js';
import { ratiosOf, spreadOf } from './statistics.js';
import type { Workload } from './workloads.js';

/** The lock baseline would take over a minute for a whole run. */
const LONGEST_RUN_MS = 5_000;

interface Field {
  names?: readonly Entrant[];
  /** Workloads that the pipeline also runs, right after each of its own runs. */
  rivals?: Record<string, Workload>;
}

/** Copies reserved per second, and the pipeline's rate over each other's. That of a rival is over the pipeline's. */
export async function measureThroughput(
  stack: Stack,
  title: string,
  workload: Workload,
  rounds: number,
  { names = ['pipeline', 'lock', 'postgres'], rivals = {} }: Field = {},
) {
  const concurrency = await bestConcurrency(stack, workload, names);
  const runs: Record<string, Throughput[]> = {};
  const keep = (name: string, run: Throughput) => {
    (runs[name] ??= []).push(run);
    note(`${title}, ${name}: ${JSON.stringify(run)}`);
  };
  for (const round of range(rounds)) {
    for (const name of inTurn(names, round)) {
      const callers = concurrency[name === FAIR_PEER ? 'pipeline' : name];
      const run = await withContestant(stack, name, async (contestant) => {
        await contestant.load(workload.copies());
        return saturate(contestant, workload.requests, callers, name === 'lock' ? LONGEST_RUN_MS : Infinity);
      });
      keep(name, run);
      if (name !== 'pipeline') continue;
      for (const [rival, other] of Object.entries(rivals)) keep(rival, await runPipeline(stack, other));
    }
  }
  const rates = (name: string) => (runs[name] ?? []).map((run) => run.copiesPerSecond);
  const summaries = Object.entries(runs).map(([name, own]) => {
    const summary = {
      ratio: name in rivals ? ratiosOf(rates(name), rates('pipeline')) : ratiosOf(rates('pipeline'), rates(name)),
      copiesPerSecond: spreadOf(rates(name)),
      cpuMicrosecondsPerCopy: medianCpuOf(own),
      stolenPercent: spreadOf(own.map((run) => run.stolenPercent)),
    };
    return [name, summary] as const;
  });
  return { concurrency, of: Object.fromEntries(summaries) };
}
