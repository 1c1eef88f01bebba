import type { CallbackRecord } from '../../src/contract/types.js';
import { unknown } from '../../src/platform/answers.js';
import type { Platform, PlatformAnswer, PlatformOrder } from '../../src/platform/platform.js';
import { parseBehaviour, type Behaviour } from './behaviour.js';
import { advance, intervene, listingFailure, receive, type Intervention, type World } from './model.js';
import { dueAt, type Call, type Delivery, type OrderState, type Random } from './order.js';
import type { ShelfCopy } from './picker.js';

export interface MemoryPlatformOptions {
  now: () => number;
  random: Random;
  behaviour?: Behaviour;
  /** The copies of these books. With it no copy leaves twice, and the behaviour may `substitute`. */
  shelf?: (isbns: string[]) => ShelfCopy[];
  /** How long a caller waits for an answer. */
  timeoutMs?: number;
  /** Waits on the virtual clock. Without it, slow answers and timeouts come at once. */
  sleep?: (ms: number) => Promise<void>;
}

export interface MemoryPlatform extends Platform {
  /** Catches up with the clock and hands over the callbacks that are due, oldest first and once each. */
  advance(): CallbackRecord[];
  /** When `advance` next has something to do. */
  nextDueAt(): number | null;
  setBehaviour(behaviour: Behaviour): void;
  intervene(packageId: string, action: Intervention): PlatformOrder | null;
  /** The truth for checks, oldest first, as of the last call or `advance`. Looking does not change a seeded run. */
  orders(): PlatformOrder[];
}

/** The model behind the `Platform` interface, with no I/O and no clock of its own. */
export function createMemoryPlatform(options: MemoryPlatformOptions): MemoryPlatform {
  const { now, random, shelf, timeoutMs = 5000, sleep = () => Promise.resolve() } = options;
  const hasShelf = shelf !== undefined;
  let behaviour = parseBehaviour(options.behaviour ?? {}, { hasShelf });
  const states = new Map<string, OrderState>();
  const dueTimes = new Map<string, number>();
  const gone = new Set<string>();
  const stockroom = shelf && { copiesOf: shelf, gone };
  const world = (): World => ({ now: now(), random, behaviour, stockroom });

  function keep(state: OrderState): OrderState {
    states.set(state.packageId, state);
    for (const stay of state.picks ?? []) gone.add(stay);
    const due = dueAt(state);
    if (due === null) dueTimes.delete(state.packageId);
    else dueTimes.set(state.packageId, due);
    return state;
  }

  function catchUp(): OrderState[] {
    const due = [...dueTimes].filter(([, at]) => at <= now());
    return due.map(([packageId]) => keep(advance(states.get(packageId)!, now(), random, stockroom)));
  }

  function ordersSince(time: number): PlatformOrder[] {
    return [...states.values()]
      .filter(({ createdAt }) => createdAt !== null && createdAt >= time)
      .sort((a, b) => a.createdAt! - b.createdAt!)
      .map(({ order }) => structuredClone(order!));
  }

  async function ask(call: Call): Promise<PlatformAnswer> {
    // Copies, as over a wire: the caller's objects and the platform's stay apart.
    const { state, reply } = receive(states.get(call.packageId) ?? null, structuredClone(call), world());
    if (state) keep(state);
    if (reply.kind === 'error') {
      return unknown(`HTTP ${reply.status}`, reply.retryAfterSeconds === null ? null : reply.retryAfterSeconds * 1000);
    }
    if (reply.kind === 'hang' || reply.afterMs >= timeoutMs) {
      await sleep(timeoutMs);
      return unknown(`no answer within ${timeoutMs} ms`);
    }
    if (reply.afterMs > 0) await sleep(reply.afterMs);
    return structuredClone(reply.decision);
  }

  return {
    create: (order) => ask({ kind: 'create', packageId: order.packageId, order }),
    cancel: (packageId) => ask({ kind: 'cancel', packageId }),
    query: (packageId) => ask({ kind: 'query', packageId }),
    async *ordersSince(time) {
      const failure = listingFailure(world());
      if (failure?.kind === 'hang') await sleep(timeoutMs);
      if (failure) throw new Error('The platform did not list its orders.');
      catchUp();
      yield* ordersSince(time);
    },
    advance() {
      const isDue = ({ at }: Delivery) => at <= now();
      const due = catchUp().flatMap((state) => {
        keep({ ...state, deliveries: state.deliveries.filter((delivery) => !isDue(delivery)) });
        return state.deliveries.filter(isDue);
      });
      return due.sort((a, b) => a.at - b.at).map(({ callback }) => structuredClone(callback));
    },
    nextDueAt: () => (dueTimes.size > 0 ? [...dueTimes.values()].reduce((a, b) => Math.min(a, b)) : null),
    setBehaviour(next) {
      behaviour = parseBehaviour(next, { hasShelf });
    },
    intervene(packageId, action) {
      const state = states.get(packageId);
      return state ? structuredClone(keep(intervene(state, action, world())).order) : null;
    },
    orders: () => ordersSince(-Infinity),
  };
}
