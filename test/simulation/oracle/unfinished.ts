import type { Package } from '../../../processors/dispatch/package.js';
import type { PartitionRecord } from '../../../processors/matching/records.js';
import type { StoredRequest } from '../../../processors/requests/index.js';
import { INPUT_OF, type Topic } from '../../../src/contract/topics.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import type { Servers } from '../cluster.js';
import type { Upstream } from '../upstream.js';
import { FINAL } from './stories.js';

/** Names some work that is under way, or returns null at rest. Commands that wait for their attempt are at rest. */
export function unfinishedWork({ database, broker, platform }: Servers, upstream: Upstream): string | null {
  if (database.isLost) return 'the database is lost';
  if (upstream.unsent > 0 || platform.model.nextDueAt() !== null) return 'upstream or the platform has more to send';
  const read = Number(database.collection('feeds').get('default')?.cursor ?? 0);
  if (read < (platform.keeper?.feed.length ?? 0)) return 'the feed has more';
  const request = database
    .all<StoredRequest>('requests')
    .find(({ state }) => state !== 'unknown' && !FINAL.includes(state));
  if (request) return `${request._id} is ${request.state}`;
  const parcel = database
    .all<Package>('packages')
    .find(({ state, unchecked }) => (state !== 'shipped' && state !== 'cancelled') || unchecked?.length);
  if (parcel) return `${parcel._id} is ${parcel.state}`;
  const behind = database.all<PartitionRecord>('partitions').find(({ unsaved }) => unsaved.length > 0);
  if (behind) return `${behind.unsaved} are not saved`;
  for (const name of ['openPackages', 'outbox', 'steps'] as const) {
    const [left] = database.collection(name).keys();
    if (left) return `${name} has ${left}`;
  }
  for (const { _id, processor, partition, inbox, input } of database.all<Checkpoint>('checkpoints')) {
    if (processor === 'operators') continue;
    const endOf = (topic: Topic | null) => (topic ? broker.topic(topic).partitions[partition]!.length : 0);
    if (inbox.offset !== endOf(processor) || input.offset !== endOf(INPUT_OF[processor])) return `${_id} lags`;
  }
  return null;
}
