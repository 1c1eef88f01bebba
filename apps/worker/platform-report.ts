import { randomUUID } from 'node:crypto';
import type { Db } from 'mongodb';
import type { Logger } from 'pino';
import type { CallWatcher, Failing } from '../../src/platform/gate.js';
import {
  HEARTBEAT_MS,
  oldestLiveReport,
  REPORT_EVERY_MS,
  workerReports,
  type CallCount,
  type PlatformReport,
} from '../operations/queries/platform-health.js';

export type OnCall = (platform: string, ...call: Parameters<CallWatcher['onCall']>) => void;

/** Keeps this worker's document for `outbound status`. Nothing waits for it, and a write that fails is made again. */
export function reportPlatformHealth(db: Db, logger: Logger, onCall: OnCall) {
  const _id = randomUUID();
  const platforms: PlatformReport[] = [];
  const failing = () => platforms.filter(({ failing, feed }) => failing ?? feed);
  let dueAt = Infinity;
  let isWriting = false;

  async function write(): Promise<void> {
    const at = Date.now();
    if (isWriting || at < dueAt) return;
    isWriting = true;
    dueAt = failing().length > 0 ? 0 : at + HEARTBEAT_MS;
    try {
      const replacement = { at, platforms };
      const { upsertedCount } = await workerReports(db).replaceOne({ _id }, replacement, { upsert: true });
      if (upsertedCount > 0)
        await workerReports(db).deleteMany({ at: { $lte: oldestLiveReport(at) } }, { hint: '_id_' });
    } catch (err) {
      dueAt = 0;
      logger.debug({ err }, "The platform's health was not stored");
    } finally {
      isWriting = false;
    }
  }
  const timer = setInterval(() => void write(), REPORT_EVERY_MS).unref();

  function watcherOf(name: string): CallWatcher {
    const report: PlatformReport = { name, failing: null, feed: null, calls: [] };
    platforms.push(report);
    const noting = (field: 'failing' | 'feed') => (now: Failing | null) => {
      if (now !== report[field]) dueAt = 0;
      report[field] = now;
    };
    return {
      onCall(call, outcome, milliseconds) {
        let count: CallCount | undefined = report.calls.find((it) => it.call === call && it.outcome === outcome);
        if (!count) report.calls.push((count = { call, outcome, count: 0, totalMs: 0 }));
        count.count++;
        count.totalMs += milliseconds;
        dueAt = 0;
        onCall(name, call, outcome, milliseconds);
      },
      onFailing: noting('failing'),
      onFeedFailing: noting('feed'),
    };
  }

  return { watcherOf, failing, stop: () => clearInterval(timer) };
}
