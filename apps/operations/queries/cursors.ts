// How far the service's own followers of a topic have come.
import type { Db } from 'mongodb';
import { sumOf } from '../../../src/collections.js';
import type { Topic } from '../../../src/contract/topics.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Position, Stored } from '../../../src/engine/ports.js';
import { isoOrNull } from '../../../src/time.js';

export const CURSORS = 'cursors';
export const SEARCH_CURSOR = 'search';
export const FOLLOWED = ['events', 'levels'] as const;
/** A subscriber that no worker has served for five times as long is no longer configured. */
export const HEARTBEAT_MS = 60_000;

export interface StoredCursor extends Stored {
  topic: (typeof FOLLOWED)[number];
  positions: Position[];
  /** Rises with each write, so that a former owner cannot move it back. */
  version: number;
  at: number;
  subscriber?: string;
  failing?: { since: number; cause: string } | null;
  /** When it found that Kafka had deleted what it had yet to read. */
  lostAt?: number | null;
  /** Of the search index: the epoch that it was built for, and the id after which the building goes on. */
  epoch?: number;
  buildAfter?: string | null;
}

export const cursors = (db: Db) => db.collection<StoredCursor>(CURSORS);

/** False if another has written it meanwhile. */
export async function moveCursor(db: Db, cursor: StoredCursor, changes: Partial<StoredCursor>): Promise<boolean> {
  const { _id, version } = cursor;
  Object.assign(cursor, changes, { version: version + 1, at: Date.now() });
  return (await cursors(db).replaceOne({ _id, version }, cursor)).matchedCount > 0;
}

/** For `status`. A lag is null while Kafka is away. */
export async function readFollowers({ db, config }: Deployment, ends: Map<Topic, Map<number, number>> | null) {
  const all = await cursors(db).find({}, { hint: '_id_' }).toArray();
  const lagOf = ({ topic, positions }: StoredCursor) =>
    ends && sumOf(ends.get(topic) ?? [], ([partition, end]) => Math.max(0, end - (positions[partition]?.offset ?? 0)));
  const search = all.find(({ _id }) => _id === SEARCH_CURSOR);
  const subscribers = all.flatMap((cursor) => {
    const { subscriber: name, topic, at, failing, lostAt = null } = cursor;
    const isConfigured = name && (Object.hasOwn(config.subscribers, name) || Date.now() - at < 5 * HEARTBEAT_MS);
    if (!isConfigured) return [];
    return {
      name,
      follows: topic === 'events' ? 'events' : 'stock',
      lag: lagOf(cursor),
      failingSince: isoOrNull(failing?.since ?? null),
      cause: failing?.cause ?? null,
      lostAt: isoOrNull(lostAt),
    };
  });
  return { subscribers, search: { lag: search ? lagOf(search) : null, isBuilding: search?.buildAfter !== null } };
}
