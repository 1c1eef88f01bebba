// How many requests have ended in each state. Their owners keep count, since counting them takes ever longer.
import type { Db } from 'mongodb';
import { sumOf } from '../../src/collections.js';
import { DocumentStore } from '../../src/engine/document-store.js';
import type { StateReader, Stored, Write } from '../../src/engine/ports.js';
import type { Delivery, Due, StateStore } from '../../src/engine/processor.js';
import type { Migration } from '../../src/mongo/storage.js';
import { requests } from './queries.js';
import { hasEnded, REQUEST_STATES, type Request, type RequestState } from './request.js';

/** Of one partition, or of format 1. Only the sum of all means anything, so a repartition leaves them alone. */
interface Tally extends Stored {
  counts: Partial<Record<RequestState, number>>;
}

const collection = 'requestTallies';
const tallies = (db: Db) => db.collection<Tally>(collection);
const countOf = (db: Db, state: RequestState) => requests(db).countDocuments({ state }, { hint: 'byState' });

export async function countRequests(db: Db): Promise<Record<RequestState, number>> {
  const all = await tallies(db).find({}, { hint: '_id_' }).toArray();
  const counts = REQUEST_STATES.map(async (state) => [
    state,
    hasEnded(state) ? sumOf(all, ({ counts }) => counts[state] ?? 0) : await countOf(db, state),
  ]);
  return Object.fromEntries(await Promise.all(counts)) as Record<RequestState, number>;
}

export const tallyFormat1: Migration = {
  format: 2,
  description: 'count the requests that have ended',
  count: async (db) => 1 - (await tallies(db).countDocuments({ _id: 'format-1' })),
  async *run(db) {
    const counts: Tally['counts'] = {};
    for (const state of REQUEST_STATES.filter(hasEnded)) counts[state] = await countOf(db, state);
    yield (await tallies(db).replaceOne({ _id: 'format-1' }, { counts }, { upsert: true })).upsertedCount;
  },
};

/** Adds the tallies to each step in which a request ends, or starts again. */
export function tallied<Message>(
  store: DocumentStore<Request, Message>,
  state: StateReader,
): StateStore<Request | null, Message> {
  const cache = { maxWeight: 10_000, weigh: () => 1 };
  const kept = new DocumentStore<Tally, string>(state, { collection, subjectOf: (id) => id, cache });
  const moves: (Delivery<string> & { state: RequestState; by: number })[] = [];
  return {
    load: (deliveries) => store.load(deliveries),
    get: (delivery) => store.get(delivery),
    set(delivery: Delivery<Message | Due>, request) {
      const [from, to] = [store.get(delivery)?.state, request?.state];
      const tally = { partition: delivery.partition, message: String(delivery.partition) };
      if (from !== to && from && hasEnded(from)) moves.push({ ...tally, state: from, by: -1 });
      if (from !== to && to && hasEnded(to)) moves.push({ ...tally, state: to, by: 1 });
      store.set(delivery, request);
    },
    async flush(): Promise<Write[]> {
      await kept.load(moves);
      for (const move of moves.splice(0)) {
        const counts = kept.get(move)?.counts ?? {};
        kept.set(move, { _id: move.message, counts: { ...counts, [move.state]: (counts[move.state] ?? 0) + move.by } });
      }
      return store.flush().concat(kept.flush());
    },
  };
}
