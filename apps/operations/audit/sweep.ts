import { chunked, inBatches } from '../../../src/collections.js';
import { Snapshot, type Audit, type Counted } from './context.js';
import type { Suspicion } from './findings.js';

/** Judges some documents of one collection against those that they refer to. */
export type Examine = (snapshot: Snapshot, ids: string[], audit: Audit) => Promise<Suspicion[]>;

const IDS_PER_READ = 5_000;
const BATCH_BYTES = 2_000_000;
/** Caps a batch at 250 documents, since each brings others with it. */
const LEAST_BYTES = BATCH_BYTES / 250;

const identify = ({ kind, subject, detail }: Suspicion) => `${kind}\n${subject}\n${detail}`;

/** Examines a collection. What a message in flight could explain counts only if it outlasts those messages. */
export async function sweep(audit: Audit, collection: string, counted: Counted, examine: Examine): Promise<void> {
  const { deployment, findings, traffic } = audit;
  const { db } = deployment;
  async function* sizes() {
    const { changes } = audit;
    const filters = changes ? chunked(changes.of(collection), IDS_PER_READ).map(($in) => ({ _id: { $in } })) : [{}];
    for (const $match of filters) {
      const pipeline = [{ $match }, { $sort: { _id: 1 } }, { $project: { bytes: { $bsonSize: '$$ROOT' } } }];
      yield* db.collection(collection).aggregate<{ _id: string; bytes: number }>(pipeline, { batchSize: IDS_PER_READ });
    }
  }

  for await (const batch of inBatches(sizes(), BATCH_BYTES, ({ bytes }) => Math.max(bytes, LEAST_BYTES))) {
    const ids = batch.map(({ _id }) => _id);
    const look = () => Snapshot.take(db, (snapshot) => examine(snapshot, ids, audit));
    const doubtful = new Set<string>();
    for (const suspicion of await look()) {
      if (suspicion.mayBeInFlight) doubtful.add(identify(suspicion));
      else findings.add(suspicion);
    }
    audit.count(counted, ids.length);
    if (doubtful.size === 0) continue;
    if ((await traffic.untilDelivered('matching')) && (await traffic.untilDelivered('requests'))) {
      for (const suspicion of await look()) if (doubtful.has(identify(suspicion))) findings.add(suspicion);
    } else {
      findings.notes.add('Messages between the processors are waiting, so the requests they concern were not judged.');
    }
  }
}
