// `outbound run` as the benchmark starts it: the same service, which also reports its matching steps when asked.
import { writeFile } from 'node:fs/promises';
import { Session } from 'node:inspector/promises';
import { pino } from 'pino';
import { loadConfig } from '../src/config/config.js';
import { ROLES } from '../apps/worker/roles.js';
import { startService } from '../apps/worker/service.js';

export interface WorkerReport {
  url: string;
  /** How many partitions each processor is at work on. */
  partitions: number[];
  /** Since the last report. */
  matchingLatencies: number[];
  matchingMessages: number;
}

export interface Question {
  /** The file for a CPU profile, which runs until the next question. */
  profile?: string;
}

const config = loadConfig();
let steps = { matchingLatencies: [] as number[], matchingMessages: 0 };

const service = await startService(config, {
  roles: ROLES,
  logger: pino({ level: config.logLevel }),
  onStep({ processor, partitions, latencyMs, envelopes }) {
    if (processor !== 'matching' || envelopes === 0) return;
    steps.matchingLatencies.push(latencyMs);
    steps.matchingMessages += partitions.length;
  },
});

let endProfile: (() => Promise<void>) | null = null;

async function beginProfile(file: string) {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.start');
  return async () => writeFile(file, JSON.stringify((await session.post('Profiler.stop')).profile));
}

async function answer({ profile }: Question): Promise<void> {
  await endProfile?.();
  endProfile = profile ? await beginProfile(profile) : null;
  const partitions = Object.values(service.health()).map((health) =>
    health.status === 'running' ? health.partitions.length : 0,
  );
  process.send?.({ url: service.url, partitions, ...steps } satisfies WorkerReport);
  steps = { matchingLatencies: [], matchingMessages: 0 };
}

process.on('message', (question: Question) => void answer(question));
process.on('disconnect', () => void service.stop().then(() => process.exit()));
process.send?.('started');
