// The two ways to put load on a contestant. They are the same for the pipeline and the baselines.
import { setTimeout as delay } from 'node:timers/promises';
import { range, sumOf } from '../src/collections.js';
import type { Baseline, Reservation } from './baselines/baseline.js';
import { cpuSeconds, peakMegabytes, watchSteal } from './processes.js';
import { percentile, rounded, spreadOf } from './statistics.js';

export interface Contestant extends Baseline {
  /** By server, for CPU accounting. */
  processes(): Promise<Record<string, number[]>>;
}

type Driven = Pick<Contestant, 'reserve' | 'processes'>;

export interface Throughput {
  copiesPerSecond: number;
  /** CPU time by process, in microseconds a copy. */
  cpu: Record<string, number>;
  stolenPercent: number;
  /** Of the largest worker, since its start. */
  peakMegabytes?: number;
}

export function medianCpuOf(runs: Throughput[]): Throughput['cpu'] {
  const medianOf = (server: string) => spreadOf(runs.map((run) => run.cpu[server] ?? NaN)).median;
  return Object.fromEntries(Object.keys(runs[0]?.cpu ?? {}).map((server) => [server, medianOf(server)]));
}

export function summaryOf(runs: Throughput[]) {
  const peaks = runs.flatMap((run) => run.peakMegabytes ?? []);
  return {
    copiesPerSecond: spreadOf(runs.map((run) => run.copiesPerSecond)),
    cpuMicrosecondsPerCopy: medianCpuOf(runs),
    stolenPercent: spreadOf(runs.map((run) => run.stolenPercent)),
    ...(peaks.length > 0 && { peakMegabytes: Math.max(...peaks) }),
  };
}

export async function reserveAll(contestant: Driven, request: Reservation): Promise<number> {
  const copies = await contestant.reserve(request);
  if (copies !== sumOf(request.lines, (line) => line.quantity))
    throw new Error(`${request.requestId} got ${copies} copies.`);
  return copies;
}

async function cpuOf(contestant: Driven): Promise<Record<string, number>> {
  const processes = { ...(await contestant.processes()), driver: [process.pid] };
  return Object.fromEntries(Object.entries(processes).map(([name, pids]) => [name, cpuSeconds(pids)]));
}

/** Keeps so many requests under way until they are used up, or no longer starts any after `limitMs`. */
export async function saturate(
  contestant: Driven,
  requests: Reservation[],
  concurrency: number,
  limitMs = Infinity,
): Promise<Throughput> {
  const before = await cpuOf(contestant);
  const stolen = watchSteal();
  const queue = requests.values();
  const startedAt = performance.now();
  let copies = 0;
  const client = async () => {
    for (const request of queue) {
      const reserved = await reserveAll(contestant, request);
      copies += reserved;
      if (performance.now() - startedAt > limitMs) return;
    }
  };
  await Promise.all(range(concurrency).map(client));
  const seconds = (performance.now() - startedAt) / 1_000;
  const cpu = Object.entries(await cpuOf(contestant)).map(
    ([name, used]) => [name, Math.round(((used - (before[name] ?? 0)) * 1e6) / copies)] as const,
  );
  const { workers } = await contestant.processes();
  return {
    copiesPerSecond: Math.round(copies / seconds),
    cpu: Object.fromEntries(cpu),
    stolenPercent: stolen(),
    ...(workers && { peakMegabytes: Math.max(...workers.map(peakMegabytes)) }),
  };
}

export interface Latency {
  requestsPerSecond: number;
  samples: number;
  p50: number;
  p99: number;
  /** The median of the last third over that of the first. Well above 1, a backlog is growing. */
  growth: number;
  stolenPercent: number;
}

interface Pace {
  requestsPerSecond: number;
  /** Requests beyond it wait their turn, and the wait counts. */
  concurrency: number;
  /** Runs halfway between two arrivals. */
  between?: () => Promise<void>;
}

/** Sends at a fixed rate, and measures each request from the moment it should have been sent. */
export async function pace(contestant: Driven, requests: Reservation[], options: Pace): Promise<Latency> {
  const { requestsPerSecond, concurrency, between } = options;
  const stolen = watchSteal();
  const gap = 1_000 / requestsPerSecond;
  const startedAt = performance.now();
  const waiting: (() => void)[] = [];
  let free = concurrency;

  async function measure(request: Reservation, intendedAt: number): Promise<number> {
    if (--free < 0) await new Promise<void>((resolve) => waiting.push(resolve));
    await reserveAll(contestant, request);
    free++;
    waiting.shift()?.();
    return performance.now() - intendedAt;
  }

  async function sleepUntil(time: number): Promise<void> {
    // A timer may fire early by a fraction of a millisecond.
    while (time > performance.now()) await delay(Math.ceil(time - performance.now()));
  }

  const measuring: Promise<number>[] = [];
  for (const [index, request] of requests.entries()) {
    const intendedAt = startedAt + index * gap;
    await sleepUntil(intendedAt);
    measuring.push(measure(request, intendedAt));
    if (between) await sleepUntil(intendedAt + gap / 2).then(between);
  }
  const latencies = await Promise.all(measuring);
  const third = Math.floor(latencies.length / 3);
  return {
    requestsPerSecond,
    samples: latencies.length,
    p50: rounded(percentile(latencies, 0.5)),
    p99: rounded(percentile(latencies, 0.99)),
    growth: rounded(percentile(latencies.slice(-third), 0.5) / percentile(latencies.slice(0, third), 0.5)),
    stolenPercent: stolen(),
  };
}
