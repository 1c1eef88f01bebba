// Keeps the search index behind the requests, and off their path: it follows the keys of outbound.events.
import { idsAfter, indexRequests } from '../../processors/requests/index.js';
import type { Deployment } from '../../src/deployment.js';
import type { IncomingRecord } from '../../src/engine/ports.js';
import { LARGEST_PAGE } from '../../src/input/parameters.js';
import { RecordsLost } from '../../src/kafka/reader.js';
import { cursors, moveCursor, SEARCH_CURSOR, type StoredCursor } from '../operations/queries/cursors.js';
import { pass } from '../operations/queries/follower.js';
import { Pages } from '../operations/queries/pages.js';
import type { Chore } from './chore.js';

const IDLE_MS = 500;
const LONGEST_REST_MS = 5_000;
/** In a busy process it rests so many times as long as it has worked. */
const REST_FACTOR = 20;

class KeyPages extends Pages<'events', string> {
  protected newsIn(records: IncomingRecord[]) {
    return Promise.resolve(records.map(({ key }) => key?.toString() ?? null));
  }
}

export function searchIndexChore({ db, gateway, layout: { epoch } }: Deployment): Chore {
  const pages = new KeyPages(gateway, 'events');

  /** A restored index may be older than its cursor, so each epoch builds it anew. */
  async function load(signal: AbortSignal): Promise<StoredCursor> {
    const found = await cursors(db).findOne({ _id: SEARCH_CURSOR });
    if (found?.epoch === epoch) return found;
    const positions = await pages.positionsAt('end', signal);
    const fresh = { topic: 'events', positions, version: 0, at: Date.now(), epoch, buildAfter: '' } as const;
    signal.throwIfAborted();
    await cursors(db).replaceOne({ _id: SEARCH_CURSOR }, fresh, { upsert: true });
    return { _id: SEARCH_CURSOR, ...fresh };
  }

  async function* run(signal: AbortSignal) {
    const cursor = await load(signal);
    for (let usage = performance.eventLoopUtilization(); ;) {
      const [startedAt, { utilization }] = [performance.now(), performance.eventLoopUtilization(usage)];
      const entries = await pages.after(cursor.positions, signal).catch(async (error: unknown) => {
        if (error instanceof RecordsLost) await moveCursor(db, cursor, { epoch: 0 });
        throw error;
      });
      signal.throwIfAborted();
      const older = typeof cursor.buildAfter === 'string' ? await idsAfter(db, cursor.buildAfter) : null;
      if (entries.length > 0 || older) {
        await indexRequests(db, [...entries.flatMap(({ news }) => news ?? []), ...(older ?? [])], epoch, signal);
        for (const entry of entries) pass(cursor.positions, entry);
        if (!(await moveCursor(db, cursor, { buildAfter: older?.at(-1) ?? null }))) return;
      }
      const tookMs = performance.now() - startedAt;
      const isBehind = entries.length >= LARGEST_PAGE || Boolean(older?.length);
      usage = performance.eventLoopUtilization();
      yield Math.min(Math.max(tookMs * (1 + REST_FACTOR * utilization), isBehind ? 0 : IDLE_MS), LONGEST_REST_MS);
    }
  }
  return { name: 'keep the search index', key: SEARCH_CURSOR, run };
}
