// A backup, so many small baskets, a mongorestore and a recovery. Every request and hold must be as before. The times
// are those of the commands, with their start.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { restoreFrom } from '../local/stack/mongo-tools.js';
import type { Stack } from '../local/stack/stack.js';
import { required } from '../src/collections.js';
import { KafkaChangelogTopic } from '../src/kafka/changelog-topic.js';
import { BIN, PIPELINE_CONCURRENCY, withPipeline } from './arena.js';
import { saturate } from './drive.js';
import type { Pipeline } from './pipeline.js';
import { sized, type Plan } from './plan.js';
import { peakMegabytes } from './processes.js';
import { smallBaskets } from './workloads.js';

const SINCE_BACKUP = [10_000, 100_000];
const SINCE_AUDIT = 1_000;

/** Backs up, reserves, restores and recovers. Then it audits a little more work, alone and with all the rest. */
export async function measureRecovery(stack: Stack, plan: Plan) {
  const figures: Record<number, object> = {};
  for (const count of SINCE_BACKUP.map((it) => sized(it, plan))) {
    const folder = await mkdtemp(join(tmpdir(), 'outbound-bench-'));
    try {
      figures[count] = await withPipeline(stack, 1, (pipeline) => drill(pipeline, count, folder));
    } finally {
      await rm(folder, { recursive: true });
    }
  }
  return figures;
}

async function drill(pipeline: Pipeline, count: number, folder: string) {
  const { copies, requests } = smallBaskets(count + SINCE_AUDIT);
  const changelog = new KafkaChangelogTopic(pipeline.deployment.gateway);
  await pipeline.load(copies());
  await timed(pipeline, 'backup', join(folder, 'before'));
  const from = await changelog.offset('end');
  await saturate(pipeline, requests.splice(0, count), PIPELINE_CONCURRENCY);
  await pipeline.stopWorkers();
  let bytes = 0;
  for await (const { value } of changelog.read(from)) bytes += value?.length ?? 0;
  const backup = await timed(pipeline, 'backup', join(folder, 'after'));

  const before = await digestOf(pipeline);
  await restoreFrom(pipeline.deployment, join(folder, 'before'));
  const recover = await timed(pipeline, 'recover');
  if (before !== (await digestOf(pipeline))) throw new Error('The recovery has changed a request or a hold.');

  await pipeline.reopen();
  await pipeline.startWorkers(1);
  await pipeline.untilPublished();
  const since = new Date().toISOString();
  await saturate(pipeline, requests, PIPELINE_CONCURRENCY);
  await pipeline.untilPublished();
  const auditSince = await timed(pipeline, 'audit', '--since', since);
  const audit = await timed(pipeline, 'audit');
  return { changelogBytesPerRequest: Math.round(bytes / count), backup, recover, auditSince, audit };
}

async function timed({ env }: Pipeline, ...args: string[]) {
  const startedAt = performance.now();
  const running = promisify(execFile)(process.execPath, [BIN, ...args], { env });
  let megabytes = 0;
  const watch = setInterval(() => (megabytes = peakMegabytes(required(running.child.pid, 'pid')) || megabytes), 50);
  await running.finally(() => clearInterval(watch));
  return { seconds: Math.round((performance.now() - startedAt) / 100) / 10, megabytes };
}

async function digestOf({ deployment: { db } }: Pipeline): Promise<string> {
  const hash = createHash('sha256');
  for (const name of ['requests', 'holds'])
    for await (const document of db.collection(name).find().sort({ _id: 1 })) hash.update(JSON.stringify(document));
  return hash.digest('hex');
}
