// A hold against its request and the backorder queues. requests.ts compares the copies of a present attempt.
import type { BookRecord, Hold } from '../../../processors/matching/index.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { requestsById } from './context.js';
import { someOf, type Suspicion } from './findings.js';
import type { Examine } from './sweep.js';

export const examineHolds: Examine = async (snapshot, ids, { deployment }) => {
  const unread = { 'copies.reservedAt': 0, 'copies.packageId': 0, 'copies.leftAt': 0 };
  const holds = [...(await snapshot.byId<Hold>('holds', ids, unread)).values()];
  const requestIds = holds.map((hold) => hold.requestId);
  const requests = await requestsById(snapshot, requestIds);
  const awaited = holds.flatMap(({ waitingFor }) => waitingFor);
  const books = await snapshot.byId<Pick<BookRecord, '_id' | 'backorders'>>('books', awaited, { backorders: 1 });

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
    const { attempt: present, shippedIn = [] } = requests.get(subject) ?? {};
    // An earlier attempt keeps only the copies that went missing under it, and those that left if it ended short.
    const live = copies.filter(
      ({ status }) => status === 'held' || (status === 'shipped' && !shippedIn.includes(attempt)),
    );
    const isInPlace = (isbn: string) =>
      _id === `${subject}/${attempt}/${partitionOf(isbn, deployment.layout.partitions)}`;
    if (present === undefined) orphan('there is no such request');
    else if (attempt > present || (attempt < present && live.length + waitingFor.length > 0)) {
      orphan(`the request is at attempt ${present}`, live);
    } else if (!copies.every(({ isbn }) => isInPlace(isbn))) orphan('it is not where matching will look for it');

    for (const isbn of waitingFor) {
      if (books.get(isbn)?.backorders.some((entry) => entry.requestId === subject && entry.attempt === attempt))
        continue;
      suspicions.push({ kind: 'backorder-queue', subject, detail: `It waits for ${isbn}, but is not in that queue.` });
    }
    return suspicions;
  });
};
