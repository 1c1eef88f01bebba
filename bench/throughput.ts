import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { bestConcurrency, inTurn, note, PIPELINE_CONCURRENCY, withContestant, type Entrant } from './arena.js';
import { saturate, summaryOf, type Throughput } from './drive.js';
import { ratiosOf } from './statistics.js';
import type { Workload } from './workloads.js';

/** The lock baseline would take over a minute for a whole run. */
const LONGEST_RUN_MS = 5_000;

interface Field {
  names?: readonly Entrant[];
  /** Other workloads, and who runs each right after each of the pipeline's runs. */
  rivals?: Record<string, [Entrant, Workload]>;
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
  const run = async (key: string, name: Entrant, { copies, requests }: Workload) => {
    const callers = name === 'lock' || name === 'postgres' ? concurrency[name] : PIPELINE_CONCURRENCY;
    const result = await withContestant(stack, name, async (contestant) => {
      await contestant.load(copies());
      return saturate(contestant, requests, callers, name === 'lock' ? LONGEST_RUN_MS : Infinity);
    });
    (runs[key] ??= []).push(result);
    note(`${title}, ${key}: ${JSON.stringify(result)}`);
  };
  for (const round of range(rounds)) {
    for (const name of inTurn(names, round)) {
      await run(name, name, workload);
      if (name === 'pipeline') for (const [key, rival] of Object.entries(rivals)) await run(key, ...rival);
    }
  }
  const rates = (name: string) => (runs[name] ?? []).map((run) => run.copiesPerSecond);
  const summaries = Object.entries(runs).map(([name, own]) => {
    const summary = {
      ratio: name in rivals ? ratiosOf(rates(name), rates('pipeline')) : ratiosOf(rates('pipeline'), rates(name)),
      rates: rates(name),
      ...summaryOf(own),
    };
    return [name, summary] as const;
  });
  return { concurrency, of: Object.fromEntries(summaries) };
}
