// `outbound run` as the benchmark starts it: the same service, which also reports its matching steps when asked.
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

process.on('message', () => {
  const partitions = Object.values(service.health()).map((health) =>
    health.status === 'running' ? health.partitions.length : 0,
  );
  process.send?.({ url: service.url, partitions, ...steps } satisfies WorkerReport);
  steps = { matchingLatencies: [], matchingMessages: 0 };
});
process.on('disconnect', () => void service.stop().then(() => process.exit()));
process.send?.('started');
