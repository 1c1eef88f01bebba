// Notices what operators have changed, and tells the requests that it concerns.
import type { Db, IndexDescription } from 'mongodb';
import type { Timed } from '../../src/engine/ports.js';
import type { Due, StateStore, StoreContext } from '../../src/engine/processor.js';
import { messageOf } from '../../src/errors.js';
import { obstacle, stillStanding } from '../../src/obstacles.js';
import { listWarehouses, type Warehouse, type WarehouseCache } from '../../src/warehouses.js';
import { requests } from './queries.js';
import { awaitedBy, type Request, type RequestState } from './request.js';
import type { RequestMessage } from './rules/decide.js';
import type { Review } from './rules/waiting.js';

type Found = Pick<Timed, '_id' | 'partition'>;

/** What requests reads besides documents by their ids. */
export interface RequestReader {
  listWarehouses(): Promise<Warehouse[]>;
  /** Those that wait for one of these obstacles, or for any. Oldest first. */
  findAwaiting(partitions: number[], obstacles: string[] | null): Promise<(Found & { awaits: string[] })[]>;
  /** Those that may draw on this warehouse and on another. */
  findMovable(partitions: number[], warehouse: string): Promise<Found[]>;
}

export const AWAITS = { awaits: { $type: 'string' } } as const;
export const BY_OBSTACLE = {
  name: 'byObstacle',
  key: { awaits: 1 },
  partialFilterExpression: AWAITS,
} satisfies IndexDescription;
export const MOVABLE_STATES: RequestState[] = [
  'matching',
  'backordered',
  'reserved',
  'pending-merge',
  'packed',
  'ordered',
];

export function requestReader(db: Db): RequestReader {
  return {
    listWarehouses: () => listWarehouses(db),
    async findAwaiting(partitions, obstacles) {
      const filter = {
        partition: { $in: partitions },
        awaits: { ...AWAITS.awaits, ...(obstacles && { $in: obstacles }) },
      };
      const options = { hint: BY_OBSTACLE.name, projection: { partition: 1, awaits: 1, startedAt: 1 } };
      const found = await requests(db).find<Found & { awaits: string[]; startedAt: number }>(filter, options).toArray();
      return found.sort((one, other) => one.startedAt - other.startedAt);
    },
    findMovable(partitions, warehouse) {
      const filter = { state: { $in: MOVABLE_STATES }, partition: { $in: partitions }, 'terms.warehouses': warehouse };
      return requests(db)
        .find<Found>(filter, { hint: 'byState', projection: { partition: 1 } })
        .toArray();
    },
  };
}

const LOOK_EVERY_MS = 1_000;
/** Stock may since have come to another warehouse of a request that a closed one holds up. */
const MOVE_AGAIN_MS = 15_000;

type Store = StateStore<Request | null, RequestMessage>;

/** A review that is lost with its owner is made again by the next, which starts from the stored requests. */
export function reviewed(
  store: Store,
  context: StoreContext<RequestMessage>,
  reader: RequestReader,
  cache: WarehouseCache,
): Store {
  const { partitions, clock, state, logger } = context;
  const awaited = { decided: new Set<string>(), flushed: new Set<string>(), stored: new Set<string>() };
  /** By warehouse, the time of the closing whose move was begun. */
  const moved = new Map<string, number>();
  let [hasStarted, hasEnded] = [false, false];
  let moveAgainAt = clock.now() + MOVE_AGAIN_MS;
  let cancel = clock.after(0, () => void keepLooking());

  function tell(found: Found[], review: Partial<Review>): void {
    for (const { _id: requestId, partition } of hasEnded ? [] : found)
      context.tell({ partition, message: { kind: 'Review', requestId, cleared: [], moveFrom: [], ...review } }, 10);
  }

  async function look(): Promise<void> {
    for (const { awaits } of hasStarted ? [] : await reader.findAwaiting(partitions, null))
      for (const it of awaits) awaited.stored.add(it);
    hasStarted = true;
    // What a later step comes to await stays for the next look.
    const watched = awaited.stored;
    awaited.stored = new Set();
    try {
      const known = await cache.read(clock);
      const standing = await stillStanding([...watched], state, known);
      const cleared = [...watched].filter((it) => !standing.has(it));
      if (cleared.length > 0) tell(await reader.findAwaiting(partitions, cleared), { cleared });
      for (const it of cleared) watched.delete(it);
      for (const { name, closed } of known.stored) {
        if (!closed?.move || moved.get(name) === closed.at) continue;
        tell(await reader.findMovable(partitions, name), { moveFrom: [name] });
        moved.set(name, closed.at);
      }
      if (clock.now() < moveAgainAt) return;
      moveAgainAt = clock.now() + MOVE_AGAIN_MS;
      for (const { name } of known.stored) {
        const closed = obstacle('warehouse', name);
        if (watched.has(closed)) tell(await reader.findAwaiting(partitions, [closed]), { moveFrom: [name] });
      }
    } finally {
      for (const it of watched) awaited.stored.add(it);
    }
  }

  async function keepLooking(): Promise<void> {
    await look().catch((error: unknown) =>
      logger.debug({ cause: messageOf(error) }, 'Cannot read what requests wait for'),
    );
    if (!hasEnded) cancel = clock.after(LOOK_EVERY_MS, () => void keepLooking());
  }

  return {
    async load(deliveries) {
      const names = deliveries.flatMap(({ message }) => namesIn(message));
      await Promise.all([store.load(deliveries), cache.isBehind(clock, names) && cache.read(clock)]);
    },
    get: (delivery) => store.get(delivery),
    set(delivery, request) {
      for (const it of request ? awaitedBy(request) : []) awaited.decided.add(it);
      store.set(delivery, request);
    },
    flush(step) {
      Object.assign(awaited, { flushed: awaited.decided, decided: new Set() });
      return store.flush(step);
    },
    committed() {
      for (const it of awaited.flushed) awaited.stored.add(it);
    },
    end() {
      hasEnded = true;
      cancel();
    },
  };
}

function namesIn(message: RequestMessage | Due): string[] {
  if (message.kind === 'Reserve' && message.warehouse !== null) return [message.warehouse];
  return ('warehouses' in message && message.warehouses) || [];
}
