// `outbound stock import` of a million rows that take 10,000 titles in turn.
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { madeUpIsbn } from '../local/made-up-isbn.js';
import type { Stack } from '../local/stack/stack.js';
import { range } from '../src/collections.js';
import { BIN, withPipeline } from './arena.js';
import { sized, type Plan } from './plan.js';
import { TITLES } from './workloads.js';

const COPIES = 1_000_000;

/** `outbound stock import` of a file whose rows take the titles in turn, so that every step touches thousands of books. */
export async function measureImport(stack: Stack, plan: Plan) {
  const copies = sized(COPIES, plan);
  const folder = await mkdtemp(join(tmpdir(), 'outbound-bench-'));
  try {
    const file = join(folder, 'stock.csv');
    const rows = range(copies).map((row) => `copy-${String(row).padStart(8, '0')},${madeUpIsbn(row % TITLES)}\n`);
    await writeFile(file, `sn,isbn\n${rows.join('')}`);
    return await withPipeline(stack, 0, async (pipeline) => {
      await pipeline.startWorkers(1);
      const startedAt = performance.now();
      const args = [BIN, 'stock', 'import', file, '--json', '--timeout', '1h'];
      const { stdout } = await promisify(execFile)(process.execPath, args, { env: pipeline.env });
      const seconds = (performance.now() - startedAt) / 1_000;
      const { applied } = JSON.parse(stdout) as { applied: number };
      if (applied !== copies) throw new Error(`The import applied ${applied} of ${copies} rows.`);
      await pipeline.untilPublished();
      return { copies, copiesPerSecond: Math.round(copies / seconds) };
    });
  } finally {
    await rm(folder, { recursive: true });
  }
}
