import { dueAt, type OrderState } from './order.js';

export interface Stored {
  /** 1 for the first write. */
  version: number;
  state: OrderState;
}

/** A place in the list of orders, which is sorted by these two. */
export interface Position {
  createdAt: number;
  packageId: string;
}

export interface OrderStore {
  get(packageId: string): Promise<Stored | null>;
  /** Writes only if the stored version is the one before and no other order has one of its picks. Says whether it did. */
  swap(next: Stored): Promise<boolean>;
  /** All picks of the orders that have any of these. */
  pickedWith(picks: string[]): Promise<string[]>;
  /** Those that need attention by a time, the longest overdue first. */
  due(time: number, limit: number): Promise<Stored[]>;
  nextDueAt(): Promise<number | null>;
  /** Those with an order, in the list's order. */
  after(position: Position, limit: number): Promise<Stored[]>;
}

/** Applies a pure change, again if another writer came first. `known` saves the first read. */
export async function update<Change extends { state: OrderState | null }>(
  store: OrderStore,
  packageId: string,
  change: (state: OrderState | null) => Promise<Change> | Change,
  known?: Stored,
): Promise<Change & { version: number }> {
  for (let stored = known ?? (await store.get(packageId)); ; stored = await store.get(packageId)) {
    const version = stored?.version ?? 0;
    const changed = await change(stored?.state ?? null);
    if (changed.state === null || changed.state === stored?.state) return { ...changed, version };
    if (await store.swap({ version: version + 1, state: changed.state })) return { ...changed, version: version + 1 };
  }
}

export function createMemoryStore(): OrderStore {
  const all = new Map<string, Stored>();
  const dueTimes = new Map<string, number>();
  const pickers = new Map<string, string>();
  const byDueTime = () => [...dueTimes].sort(([, a], [, b]) => a - b);
  const compare = (a: Position, b: Position) =>
    a.createdAt - b.createdAt || Number(a.packageId > b.packageId) - Number(a.packageId < b.packageId);
  const hasOrder = (stored: Stored): stored is Stored & { state: Position } => stored.state.createdAt !== null;

  return {
    get: (packageId) => Promise.resolve(all.get(packageId) ?? null),
    swap(next) {
      const { packageId, picks = [] } = next.state;
      if ((all.get(packageId)?.version ?? 0) !== next.version - 1) return Promise.resolve(false);
      if (picks.some((stay) => (pickers.get(stay) ?? packageId) !== packageId)) return Promise.resolve(false);
      for (const stay of picks) pickers.set(stay, packageId);
      all.set(packageId, next);
      const due = dueAt(next.state);
      if (due === null) dueTimes.delete(packageId);
      else dueTimes.set(packageId, due);
      return Promise.resolve(true);
    },
    pickedWith(picks) {
      const packageIds = new Set(picks.flatMap((stay) => pickers.get(stay) ?? []));
      return Promise.resolve([...packageIds].flatMap((packageId) => all.get(packageId)?.state.picks ?? []));
    },
    due(time, limit) {
      const due = byDueTime().filter(([, at]) => at <= time);
      return Promise.resolve(due.slice(0, limit).map(([packageId]) => all.get(packageId)!));
    },
    nextDueAt: () => Promise.resolve(byDueTime()[0]?.[1] ?? null),
    after(position, limit) {
      const later = [...all.values()].filter(hasOrder).filter(({ state }) => compare(state, position) > 0);
      return Promise.resolve(later.sort((a, b) => compare(a.state, b.state)).slice(0, limit));
    },
  };
}
