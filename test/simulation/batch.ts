import { setImmediate } from 'node:timers/promises';
import { simulate } from './simulate.js';
import { addCounts, type Counts } from './tally.js';

export interface Failure {
  seed: number;
  violations: string[];
}

export interface Summary {
  failures: Failure[];
  counts: Counts;
}

export async function simulateAll(seeds: number[]): Promise<Summary> {
  const summary: Summary = { failures: [], counts: {} };
  for (const seed of seeds) {
    const { violations, counts } = await simulate(seed);
    if (violations.length > 0) summary.failures.push({ seed, violations });
    addCounts(summary.counts, counts);
    // A run never returns to the event loop by itself.
    await setImmediate();
  }
  return summary;
}

export function describeFailure({ seed, violations }: Failure): string {
  const lines = violations.slice(0, 3).map((violation) => `  ${violation}`);
  return [`Seed ${seed} failed. Replay it with: npm run simulate -- --seed ${seed}`, ...lines].join('\n');
}
