import { setTimeout as sleep } from 'node:timers/promises';
import type { MongoClient } from 'mongodb';
import { until } from '../support/until.js';
import type { Worker } from './fleet.js';

/** Long enough for MongoDB to carry out a commit that was already on its way. */
const SETTLE_MS = 250;

/** The transactions that a worker has begun and whose next command MongoDB is waiting for. */
export async function openTransactions(mongo: MongoClient, { name }: Worker): Promise<number> {
  const match = { type: 'idleSession', appName: name, 'transaction.timeOpenMicros': { $exists: true } };
  const pipeline = [{ $currentOp: { allUsers: true, idleSessions: true } }, { $match: match }];
  return (await mongo.db('admin').aggregate(pipeline).toArray()).length;
}

/** Stops and continues a worker until it is caught between a transaction's writes and its commit. Says when. */
export function freezeInTransaction(mongo: MongoClient, worker: Worker, makeWork: () => void): Promise<number> {
  let tries = 0;
  return until(`${worker.name} is inside a transaction`, async () => {
    const stoppedAt = performance.now();
    worker.signal('SIGSTOP');
    const seemsCaught = (await openTransactions(mongo, worker)) > 0;
    if (seemsCaught) await sleep(SETTLE_MS);
    if (seemsCaught && (await openTransactions(mongo, worker)) > 0) return stoppedAt;
    worker.signal('SIGCONT');
    if (tries++ % 4 === 0) makeWork();
    return false;
  });
}
