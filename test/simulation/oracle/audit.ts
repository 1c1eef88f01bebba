// The audit must raise no alarm over a run that kept its promises. It reads the simulated database through mingo.
import { aggregate } from 'mingo';
import { Snapshot } from '../../../apps/operations/audit/context.js';
import { EXAMINERS } from '../../../apps/operations/audit/examiners.js';
import { fromStored, type StoredRequest } from '../../../processors/requests/index.js';
import type { Evidence } from './verdict.js';

export async function auditAtRest({ world, database }: Evidence): Promise<void> {
  const db = {
    client: { withSession: (_options, read) => read() },
    collection: (name) => ({ aggregate: (pipeline) => ({ toArray: () => aggregate(database.all(name), pipeline) }) }),
  };
  for (const { lines } of database.all<StoredRequest>('requests').map(fromStored)) {
    if (lines.some(({ sns }) => new Set(sns).size < sns.length)) world.count('same copy twice in one attempt');
  }
  const audit = { deployment: { layout: { partitions: world.partitions } }, stuckBefore: 0 };
  for (const { collection, examine } of EXAMINERS) {
    const ids = [...database.collection(collection).keys()];
    const found = await Snapshot.take(db as never, (snapshot) => examine(snapshot, ids, audit as never));
    for (const { kind, subject, detail } of found) world.check('audit', false, () => `${kind} ${subject}: ${detail}`);
  }
}
