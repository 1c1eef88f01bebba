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
} from '../operations/queries/platform-health.js';

/** Keeps this worker's document for `outbound status`. Nothing waits for it, and a write that fails is made again. */
export function reportPlatformHealth(db: Db, logger: Logger): CallWatcher & { stop(): void } {
  const _id = randomUUID();
  const counts = new Map<string, CallCount>();
  let failing: Failing | null = null;
  let dueAt = Infinity;
  let isWriting = false;

  async function write(): Promise<void> {
    const at = Date.now();
    if (isWriting || at < dueAt) return;
    isWriting = true;
    dueAt = failing ? 0 : at + HEARTBEAT_MS;
    try {
      const replacement = { at, failing, calls: [...counts.values()] };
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

  return {
    onCall(call, outcome, milliseconds) {
      const key = `${call} ${outcome}`;
      const { count = 0, totalMs = 0 } = counts.get(key) ?? {};
      counts.set(key, { call, outcome, count: count + 1, totalMs: totalMs + milliseconds });
      dueAt = 0;
    },
    onFailing(now) {
      if (now !== failing) dueAt = 0;
      failing = now;
    },
    stop: () => clearInterval(timer),
  };
}
