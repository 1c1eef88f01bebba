import type { Stack } from '../local/stack/stack.js';
import { range, required } from '../src/collections.js';
import { inTurn, note, runPipeline } from './arena.js';
import { spreadOf } from './statistics.js';
import { REQUESTS_PER_RUN, zipf } from './workloads.js';

const COUNTS = [1, 2, 3];

/** The same run by one, two and three workers, and how they shared the matching in the first round. */
export async function measureWorkers(stack: Stack, rounds: number) {
  const workload = zipf('run', REQUESTS_PER_RUN);
  const runs: Awaited<ReturnType<typeof runPipeline>>[] = [];
  for (const round of range(rounds)) {
    for (const workers of inTurn(COUNTS, round)) {
      runs.push(await runPipeline(stack, workload, workers));
      note(`workers, round ${round + 1}: ${JSON.stringify(runs.at(-1))}`);
    }
  }
  return COUNTS.map((workers) => {
    const theirs = runs.filter((run) => run.workers === workers);
    const { median, least, most } = spreadOf(theirs.map((run) => run.copiesPerSecond));
    const { matchingMessages } = required(theirs[0], 'round');
    return { workers, copiesPerSecond: median, matchingMessages, least, most };
  });
}
