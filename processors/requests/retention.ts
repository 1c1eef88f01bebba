// Finds the requests that ended longer ago than addresses are kept.
import type { Db } from 'mongodb';
import { inBatches } from '../../src/collections.js';
import type { Erase } from '../../src/contract/types.js';
import { requests } from './queries.js';
import { hasEnded, REQUEST_STATES, type Request } from './request.js';
import { wasInvalid } from './rules/erasure.js';
import { fromStored } from './stored.js';

const BATCH = 500;
/** A step's time is earlier than its commit, and workers' clocks differ. */
const OVERLAP_MS = 10 * 60_000;
const STATES = REQUEST_STATES.filter((state) => state === 'unknown' || hasEnded(state));

/** How far the sweeps have come, so that none reads the whole history again. */
const progress = (db: Db) => db.collection<{ _id: 'erased'; until: number }>('retention');

/** Oldest first. Asking for the next batch says that the last was carried out. */
export async function* erasuresDue(db: Db, endedBefore: number): AsyncIterable<Erase[]> {
  const { until = 0 } = (await progress(db).findOne({ _id: 'erased' })) ?? {};
  const reach = (until: number) => progress(db).updateOne({ _id: 'erased' }, { $max: { until } }, { upsert: true });
  const found = requests(db).find(
    { state: { $in: STATES }, since: { $gte: until - OVERLAP_MS, $lt: endedBefore }, erasedAt: null },
    { sort: { since: 1 }, hint: 'byState', batchSize: BATCH },
  );
  for await (const batch of inBatches(found, BATCH)) {
    const commands = batch.map(fromStored).flatMap(erasureOf);
    if (commands.length > 0) yield commands;
    await reach(Math.max(...batch.map(({ since }) => since)));
  }
  await reach(endedBefore);
}

/** It names the attempt, since a re-outbound may come first. All that is kept of an unknown request is its dead letters. */
function erasureOf({ _id: requestId, state, attempt, terms, answers }: Request): Erase[] {
  const owner = state === 'unknown' ? answers.find(wasInvalid) : terms;
  const common = {
    kind: 'Erase',
    requestId,
    commandId: `retention-${attempt}`,
    actor: 'retention',
    traceparent: null,
  } as const;
  return owner ? [{ ...common, source: owner.source, attempt: attempt || null }] : [];
}
