// What an operator changes is a step too, so that a restore keeps it.
import { setTimeout as delay } from 'node:timers/promises';
import { MongoServerError } from 'mongodb';
import type { Deployment } from './deployment.js';
import { outageDelay } from './engine/clock.js';
import { Conflict, FenceLost, type Stored } from './engine/ports.js';
import { GuardedStore } from './guarded-store.js';

/** Another operator's step ends this one's transaction. */
const RACES = [FenceLost, Conflict, MongoServerError];
const TRIES = 5;

let last: Promise<unknown> = Promise.resolve();

/** Stores what `change` makes of a document, and resolves with that. Null when there is no such document. */
export function changeAsOperator<Document extends Stored>(
  deployment: Deployment,
  collection: string,
  id: string,
  change: (document: Document) => Document,
): Promise<Document | null> {
  const store = new GuardedStore(deployment);
  const { changelog } = store;

  async function step(): Promise<Document | null> {
    const lease = await store.takeOver('operators', [0], deployment.layout.epoch);
    try {
      const [found] = await store.find<Document>(collection, [id]);
      // The step that wrote it goes first.
      await changelog.inherit();
      await changelog.flush();
      const document = found ? change(found) : null;
      if (document && document !== found) {
        const checkpoints = lease.checkpoints.map((it) => ({ ...it, version: it.version + 1 }));
        const writes = [{ kind: 'replace', collection, document } as const];
        await changelog.commit({ checkpoints, writes, outbox: [] }, (whole) => lease.commit(whole));
        await changelog.flush();
      }
      await changelog.clear();
      return document;
    } finally {
      await lease.end();
    }
  }

  async function keepTrying(tries = 1): Promise<Document | null> {
    return step().catch(async (error: unknown) => {
      if (tries === TRIES || !RACES.some((kind) => error instanceof kind)) throw error;
      await delay(outageDelay(tries) * Math.random());
      return keepTrying(tries + 1);
    });
  }

  const result = last.then(() => keepTrying());
  last = result.catch(() => {});
  return result;
}
