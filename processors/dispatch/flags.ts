import type { Db } from 'mongodb';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { countUnresolved, newestFirst, timesOf, type ListOptions } from '../../src/mongo/worklist.js';
import { changeAsOperator } from '../../src/operator-step.js';
import type { Flag } from './package.js';

export type FlagView = ReturnType<typeof viewOf>;

const flags = (db: Db) => db.collection<Flag>('flags');

export const countFlags = (db: Db) => countUnresolved(flags(db));

/** What the platform said that did not fit, newest first. */
export async function listFlags(db: Db, options: ListOptions = {}): Promise<FlagView[]> {
  return (await newestFirst(flags(db), options).toArray()).map(viewOf);
}

/** Records that a person has dealt with it. Requests that waited for it go on. */
export async function resolveFlag(deployment: Deployment, id: string): Promise<FlagView> {
  const flag = await changeAsOperator<Flag>(deployment, 'flags', id, (it) =>
    it?.resolvedAt === null ? { ...it, resolvedAt: Date.now() } : it,
  );
  if (!flag) throw new ActionNeeded(`There is no flag ${JSON.stringify(id)}.`);
  return viewOf(flag);
}

function viewOf(flag: Flag) {
  const { _id: id, packageId, reason, detail, sns, callback } = flag;
  return { id, ...timesOf(flag), packageId, reason, detail, sns, callback };
}
