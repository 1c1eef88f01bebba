// How the platform answers the workers. Each worker keeps a document about it, so that any process can tell.
import type { Db } from 'mongodb';
import { groupBy, sumOf } from '../../../src/collections.js';
import type { Failing } from '../../../src/platform/gate.js';

/** A worker writes this often while something changes or the platform fails, and now and then otherwise. */
export const REPORT_EVERY_MS = 2_000;
export const HEARTBEAT_MS = 60_000;
/** A killed worker's word is believed for so many of its intervals. */
const MISSED_REPORTS = 5;

export interface CallCount {
  call: string;
  outcome: string;
  count: number;
  totalMs: number;
}

export interface WorkerReport {
  _id: string;
  at: number;
  failing: Failing | null;
  calls: CallCount[];
}

export const workerReports = (db: Db) => db.collection<WorkerReport>('platformHealth');

export const oldestLiveReport = (now: number) => now - MISSED_REPORTS * HEARTBEAT_MS;

/** The calls are those of the workers that run or have just stopped, since each began. */
export async function readPlatformHealth(db: Db) {
  const now = Date.now();
  const reports = await workerReports(db)
    .find({ at: { $gt: oldestLiveReport(now) } }, { hint: '_id_' })
    .toArray();
  const [failing] = reports
    .flatMap(({ at, failing }) => (at > now - MISSED_REPORTS * REPORT_EVERY_MS && failing) || [])
    .sort((a, b) => a.since - b.since);
  const alike = groupBy(
    reports.flatMap(({ calls }) => calls),
    ({ call, outcome }) => `${call} ${outcome}`,
  );
  const calls = [...alike.keys()].sort().map((key) => {
    const counts = alike.get(key)!;
    const { call, outcome } = counts[0]!;
    const count = sumOf(counts, (it) => it.count);
    return { call, outcome, count, meanMs: Math.round(sumOf(counts, (it) => it.totalMs) / count) };
  });
  return { failingSince: failing ? new Date(failing.since).toISOString() : null, cause: failing?.cause ?? null, calls };
}
