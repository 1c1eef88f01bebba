// Makes an operator's steps on a running deployment, one after another.
import { setTimeout as delay } from 'node:timers/promises';
import { MongoServerError } from 'mongodb';
import type { Deployment } from './deployment.js';
import { outageDelay } from './engine/clock.js';
import { operatorStep, type Edit } from './engine/operator-step.js';
import { Conflict, FenceLost, type Stored } from './engine/ports.js';
import { GuardedStore } from './guarded-store.js';

/** Another operator's step ends this one's transaction. */
const RACES = [FenceLost, Conflict, MongoServerError];
const TRIES = 5;

let last: Promise<unknown> = Promise.resolve();

/** Stores what `edit` makes of a document, and resolves with that. */
export function changeAsOperator<Document extends Stored>(
  deployment: Deployment,
  collection: string,
  id: string,
  edit: Edit<Document>,
): Promise<Document | null> {
  const store = new GuardedStore(deployment);
  const ports = { store, changelog: store.changelog, epoch: deployment.layout.epoch };

  async function keepTrying(tries = 1): Promise<Document | null> {
    return operatorStep(ports, collection, id, edit).catch(async (error: unknown) => {
      if (tries === TRIES || !RACES.some((kind) => error instanceof kind)) throw error;
      await delay(outageDelay(tries) * Math.random());
      return keepTrying(tries + 1);
    });
  }

  const result = last.then(() => keepTrying());
  last = result.catch(() => {});
  return result;
}
