import { setMaxListeners } from 'node:events';
import { MongoServerError, type Collection, type Db } from 'mongodb';

export const DEADLINE_MS = 8_000;

/** Which argument of each read has its options. */
const OPTIONS_AT = { find: 1, findOne: 1, aggregate: 1, countDocuments: 1, distinct: 2 } as const;

/** The same database, on which MongoDB ends each read at the deadline, or with the signal. The driver has no such setting. */
export function withDeadline(db: Db, signal?: AbortSignal): Db {
  const limits = { maxTimeMS: DEADLINE_MS, signal };
  // Each open cursor listens to it.
  if (signal) setMaxListeners(0, signal);
  function collection(name: string): Collection {
    const own = db.collection(name);
    const reads = Object.entries(OPTIONS_AT).map(([method, at]) => {
      const read = (own[method as keyof typeof OPTIONS_AT] as (...given: unknown[]) => unknown).bind(own);
      return [
        method,
        (...given: (object | undefined)[]) => read(...Object.assign(given, { [at]: { ...limits, ...given[at] } })),
      ];
    });
    return Object.assign(own, Object.fromEntries(reads) as object);
  }
  return Object.assign(db.client.db(db.databaseName), { collection });
}

export const isOverdue = (error: unknown) => error instanceof MongoServerError && error.codeName === 'MaxTimeMSExpired';
