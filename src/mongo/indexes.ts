import type { IndexDescription } from 'mongodb';
import type { Collection } from '../engine/ports.js';

export type CollectionName = Collection | 'layout' | 'checkpoints' | 'outbox';

/** Queries must repeat the filter of a partial index to use it. */
export const HAS_TIMER = { $type: 'number' } as const;
export const HAS_SN = { $type: 'string' } as const;

const timers: IndexDescription = {
  name: 'timers',
  key: { partition: 1, dueAt: 1 },
  partialFilterExpression: { dueAt: HAS_TIMER },
};
const byState: IndexDescription = { name: 'byState', key: { state: 1, since: 1 } };
const unresolved: IndexDescription = { name: 'unresolved', key: { resolvedAt: 1, at: 1 } };

/** Every collection, with its indexes besides `_id`. */
export const INDEXES: Record<CollectionName, IndexDescription[]> = {
  layout: [],
  checkpoints: [],
  outbox: [],
  requests: [timers, byState],
  copies: [],
  holds: [
    // This is promise one. It is partial because two holds without copies would collide.
    { name: 'oneHolder', key: { 'copies.sn': 1 }, unique: true, partialFilterExpression: { 'copies.sn': HAS_SN } },
    { name: 'quarantine', key: { requestId: 1 }, partialFilterExpression: { 'copies.status': 'quarantined' } },
  ],
  pools: [{ name: 'byPartition', key: { partition: 1, _id: 1 } }],
  pages: [],
  movements: [{ name: 'bySn', key: { sn: 1, sequence: 1 } }],
  operations: [],
  sweeps: [timers],
  openPackages: [timers],
  packages: [timers, byState],
  flags: [unresolved],
  deadLetters: [unresolved],
};
