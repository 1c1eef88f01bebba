// Requests that should have moved on by now. Every query here names its index.
import type { Document, IndexDescription } from 'mongodb';
import { range, required, sumOf } from '../../src/collections.js';
import type { Deployment } from '../../src/deployment.js';
import { HAS_TIMER } from '../../src/mongo/storage.js';
import { namesIn } from '../../src/obstacles.js';
import { iso } from '../../src/time.js';
import { readWarehouses } from '../../src/warehouses.js';
import { requests } from './queries.js';
import { waitsForRivals, type Request, type RequestState } from './request.js';
import { AWAITS, BY_OBSTACLE } from './reviews.js';
import { CANCEL_LIFE_MS } from './rules/commands.js';
import { fromStored } from './stored.js';

/** How long a step that takes milliseconds may take before it counts as stuck. */
const PATIENCE_MS = 5 * 60_000;
/** How long the warehouse may take to ship an order. */
const SHIPPING_PATIENCE_MS = 3 * 86_400_000;

type Source = Pick<Deployment, 'db' | 'config' | 'layout'>;

export interface StuckRequest {
  requestId: string;
  state: RequestState;
  since: string;
  /** What it is waiting for. */
  cause: string;
  packageId: string | null;
}

const WAITS_FOR: Partial<Record<RequestState, string>> = {
  matching: 'matching has not answered',
  'pending-merge': 'packing has not sealed its package',
  packed: 'the platform has not taken the order',
  ordered: 'the platform has not shipped the order',
  cancelling: 'its copies or its order are not released yet',
};

function stuckQueries({ config, layout }: Source, now: number): { filter: Document; hint: string; sort: string }[] {
  const packingWindow = Math.max(...Array.from(config.businessTypes.values(), (type) => type.packingWindowMs));
  const longerThan = (state: RequestState, allowed: number) => ({
    filter: { state, since: { $lt: now - allowed } },
    hint: 'byState',
    sort: 'since',
  });
  const overdue = {
    partition: { $in: range(layout.partitions) },
    dueAt: { ...HAS_TIMER, $lt: now - PATIENCE_MS },
    state: { $in: ['reserved', 'backordered'] satisfies RequestState[] },
  };
  return [
    longerThan('matching', PATIENCE_MS),
    longerThan('pending-merge', packingWindow + PATIENCE_MS),
    longerThan('packed', PATIENCE_MS),
    longerThan('ordered', SHIPPING_PATIENCE_MS),
    longerThan('cancelling', PATIENCE_MS),
    { filter: overdue, hint: 'timers', sort: 'dueAt' },
  ];
}

/** The requests that should have moved on by now: how many, and those that have waited longest. */
export async function findStuckRequests(
  source: Source,
  limit: number,
): Promise<{ count: number; oldest: StuckRequest[] }> {
  const collection = requests(source.db);
  const found = await Promise.all(
    stuckQueries(source, Date.now()).map(async ({ filter, hint, sort }) => {
      const first = await collection.find(filter, { hint, limit }).sort(sort).toArray();
      return { first, count: first.length < limit ? first.length : await collection.countDocuments(filter, { hint }) };
    }),
  );
  const oldest = found.flatMap(({ first }) => first).sort((one, other) => one.since - other.since);
  return {
    count: sumOf(found, ({ count }) => count),
    oldest: oldest.slice(0, limit).map(fromStored).map(explainStuck),
  };
}

function explainStuck(request: Request): StuckRequest {
  const { _id, state, since, parts, acquisition } = request;
  const packageId = parts.find(({ status }) => status === 'packed' || status === 'ordered')?.packageId ?? null;
  const cause = waitsForRivals(request)
    ? `another request has yet to keep or give back the last copies of ${acquisition?.upTo ?? 'its books'}`
    : (WAITS_FOR[state] ?? 'its deadline has passed, and it has not expired');
  return { requestId: _id, state, since: iso(since), cause, packageId };
}

const IS_PAUSED = { $type: 'number' } as const;
export const BY_PAUSE = {
  name: 'byPause',
  key: { 'paused.since': 1 } as const,
  partialFilterExpression: { 'paused.since': IS_PAUSED },
} satisfies IndexDescription;

/** A pause never expires, so one that is forgotten keeps its copies from sale for good. */
export async function findLongPauses({ db, config }: Source, limit: number) {
  const filter = { 'paused.since': { ...IS_PAUSED, $lt: Date.now() - config.longPauseMs } };
  const hint = BY_PAUSE.name;
  const found = requests(db).find(filter, { hint, limit, projection: { state: 1, paused: 1 }, sort: BY_PAUSE.key });
  const [count, first] = await Promise.all([requests(db).countDocuments(filter, { hint }), found.toArray()]);
  const oldest = first.map(({ _id, state, paused }) => {
    const { since, reason } = required(paused, 'pause');
    return { requestId: _id, state, since: iso(since), reason };
  });
  return { count, oldest };
}

const HAS_CANCEL = { hasEarlyCancel: true } as const;
export const BY_WAITING_CANCEL = {
  name: 'byWaitingCancel',
  key: { dueAt: 1 } as const,
  partialFilterExpression: HAS_CANCEL,
} satisfies IndexDescription;

/** Cancels whose attempt has not started. One with a mistyped id has left the order that it meant alive. */
export async function findWaitingCancels({ db }: Source, limit: number) {
  const { name: hint, key: sort } = BY_WAITING_CANCEL;
  const found = requests(db).find(HAS_CANCEL, { hint, limit, sort }).map(fromStored);
  const [count, first] = await Promise.all([requests(db).countDocuments(HAS_CANCEL, { hint }), found.toArray()]);
  const oldest = first.map(({ _id, state, since, intents }) => {
    const { command, expiresAt } = required(
      intents.find((it) => it.command.kind === 'Cancel'),
      'cancel',
    );
    const awaited = state === 'unknown' ? 'a reserve with this id' : `attempt ${command.attempt}`;
    const cause = `it waits for ${awaited}${expiresAt === null ? '' : ` until ${iso(expiresAt)}`}`;
    const sentAt = expiresAt === null ? since : expiresAt - CANCEL_LIFE_MS;
    return { requestId: _id, state, source: command.source, since: iso(sentAt), cause };
  });
  return { count, oldest };
}

/** The requests that wait until a person acts. */
export async function findObstructed({ db, config }: Source, limit: number) {
  const hint = BY_OBSTACLE.name;
  const found = requests(db).find(AWAITS, { hint, limit, projection: { state: 1, since: 1, awaits: 1 } });
  const [count, first] = await Promise.all([requests(db).countDocuments(AWAITS, { hint }), found.toArray()]);
  const known = await readWarehouses({ db, config });
  const oldest = first.map(({ _id, state, since, awaits = [] }) => {
    const causes = [
      ...namesIn(awaits, 'warehouse').map((name) =>
        known.find(name) ? `${name} is closed.` : known.describeUnknown(name),
      ),
      ...namesIn(awaits, 'book').map((isbn) => `${isbn} is blocked.`),
      ...namesIn(awaits, 'flag').map((id) => `Flag ${id} is not resolved.`),
    ];
    return { requestId: _id, state, since: iso(since), cause: causes.join(' ') };
  });
  return { count, oldest };
}
