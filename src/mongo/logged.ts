// A step can be read from MongoDB a moment before the changelog has it. A restore would lose it, so nobody may hear of it.
import { setTimeout as delay } from 'node:timers/promises';
import type { Db, Filter } from 'mongodb';
import type { StepPart } from '../engine/ports.js';

const POLL_MS = 10;
const PATIENCE_MS = 5_000;

export class NotLogged extends Error {}

/** Call it after a read. It waits for the steps that have written these documents, or with null for all so far. */
export async function untilLogged(db: Db, ids: string[] | null, isKnown = () => false): Promise<void> {
  const steps = db.collection<StepPart>('steps');
  let filter: Filter<StepPart> = ids ? { subjects: { $in: ids } } : {};
  for (const giveUpAt = performance.now() + PATIENCE_MS; !isKnown(); await delay(POLL_MS)) {
    const left = await steps.find(filter, { projection: { _id: 1 }, hint: '_id_' }).toArray();
    if (left.length === 0) return;
    if (performance.now() > giveUpAt)
      throw new NotLogged('Its last change is not in the changelog yet, which needs Kafka and a running worker.');
    filter = { _id: { $in: left.map(({ _id }) => _id) } };
  }
}
