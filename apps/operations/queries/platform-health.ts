// How the platforms answer the workers. Each worker keeps a document about it, so that any process can tell.
import type { Db } from 'mongodb';
import { findFeeds } from '../../../processors/dispatch/index.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Failing } from '../../../src/platform/gate.js';
import { DEFAULT_PLATFORM } from '../../../src/platform/routes.js';
import { iso } from '../../../src/time.js';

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

export interface PlatformReport {
  name: string;
  failing: Failing | null;
  /** Why its stock feed cannot be read. */
  feed: Failing | null;
  calls: CallCount[];
}

export interface WorkerReport {
  _id: string;
  at: number;
  platforms: PlatformReport[];
}

export const workerReports = (db: Db) => db.collection<WorkerReport>('platformHealth');

export const oldestLiveReport = (now: number) => now - MISSED_REPORTS * HEARTBEAT_MS;

/** The calls are those of the workers that run or have just stopped, since each began. */
export async function readPlatformHealth(db: Db) {
  const now = Date.now();
  const filter = { at: { $gt: oldestLiveReport(now) }, platforms: { $exists: true } };
  const reports = (await workerReports(db).find(filter, { hint: '_id_' }).toArray()).flatMap(({ at, platforms }) =>
    at > now - MISSED_REPORTS * REPORT_EVERY_MS
      ? platforms
      : platforms.map((it) => ({ ...it, failing: null, feed: null })),
  );
  const each = Array.from(
    groupBy(reports, ({ name }) => name),
    ([name, own]) => ({
      name,
      ...summaryOf(own),
      feed: earliest(own.map(({ feed }) => feed)),
    }),
  );
  return { all: summaryOf(reports), each };
}

function earliest(all: (Failing | null)[]) {
  const [first] = all.filter((it) => it !== null).sort((one, other) => one.since - other.since);
  return { failingSince: first ? iso(first.since) : null, cause: first?.cause ?? null };
}

function summaryOf(reports: PlatformReport[]) {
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
  return { ...earliest(reports.map(({ failing }) => failing)), calls };
}

/** With the feed of each platform. `platform` is all of them together. */
export async function readPlatforms(deployment: Deployment) {
  const [{ all, each }, feeds] = await Promise.all([readPlatformHealth(deployment.db), findFeeds(deployment)]);
  const set = deployment.config.platforms.flatMap(({ name, address }) => (address ? name : []));
  const names = new Set([...set, ...each.map(({ name }) => name)]);
  const platforms = Array.from(names.size > 0 ? names : [DEFAULT_PLATFORM], (name) => {
    const { feed, ...health } = each.find((it) => it.name === name) ?? { name, ...summaryOf([]), feed: earliest([]) };
    const read = feeds.get(name);
    return { ...health, feed: read ? { isFull: read.isFull, waiting: read.waiting, ...feed } : null };
  });
  return { platform: all, platforms };
}
