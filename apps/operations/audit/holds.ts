// A hold against its request and the backorder queues. requests.ts compares the copies of a present attempt.
import type { Hold, Pool } from '../../../processors/matching/index.js';
import type { Request } from '../../../processors/requests/index.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { someOf, type Suspicion } from './findings.js';
import { levelIdOf } from './pools.js';
import type { Examine } from './sweep.js';

export const examineHolds: Examine = async (snapshot, ids, { deployment }) => {
  const unread = { 'copies.reservedAt': 0, 'copies.packageId': 0, 'copies.leftAt': 0 };
  const holds = [...(await snapshot.byId<Hold>('holds', ids, unread)).values()];
  const requestIds = holds.map((hold) => hold.requestId);
  const requests = await snapshot.byId<Pick<Request, '_id' | 'attempt'>>('requests', requestIds, { attempt: 1 });
  const queuesFor = (hold: Hold, isbn: string) =>
    (hold.warehouses ?? [hold.warehouse]).map((warehouse) => levelIdOf({ ...hold, isbn, warehouse }));
  const awaited = (hold: Hold) => hold.waitingFor.flatMap((isbn) => queuesFor(hold, isbn));
  const pools = await snapshot.byId<Pick<Pool, '_id' | 'backorders'>>('pools', holds.flatMap(awaited), {
    backorders: 1,
  });

  return holds.flatMap((hold) => {
    const { _id, requestId: subject, attempt, copies, waitingFor } = hold;
    const suspicions: Suspicion[] = [];
    const orphan = (why: string, kept = copies) => {
      const what = someOf([
        ...kept.map(({ sn }) => sn),
        ...waitingFor.map((isbn) => `a place in the queue for ${isbn}`),
      ]);
      suspicions.push({ kind: 'orphan-hold', subject, detail: `Hold ${_id} has ${what}, but ${why}.` });
    };
    const present = requests.get(subject)?.attempt;
    // An earlier attempt keeps only the copies that went missing under it.
    const live = copies.filter(({ status }) => status !== 'quarantined');
    const isInPlace = (isbn: string) =>
      _id === `${subject}/${attempt}/${partitionOf(isbn, deployment.layout.partitions)}`;
    if (present === undefined) orphan('there is no such request');
    else if (attempt > present || (attempt < present && live.length + waitingFor.length > 0)) {
      orphan(`the request is at attempt ${present}`, live);
    } else if (!copies.every(({ isbn }) => isInPlace(isbn))) orphan('it is not where matching will look for it');

    for (const poolIds of waitingFor.map((isbn) => queuesFor(hold, isbn))) {
      if (poolIds.some((id) => pools.get(id)?.backorders.some(({ holdId }) => holdId === _id))) continue;
      suspicions.push({
        kind: 'backorder-queue',
        subject,
        detail: `It waits for ${someOf(poolIds)}, but is not in that queue.`,
      });
    }
    return suspicions;
  });
};
