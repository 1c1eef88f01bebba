// Gives a simulator on the real clock the stockroom that its pure rules pick from.
import type { Db } from 'mongodb';
import { isbnsToPick, type OrderState } from './order.js';
import { stayOf, type ShelfCopy, type Stockroom } from './picker.js';
import type { OrderStore } from './store.js';

export type Shelf = (isbns: string[]) => Promise<ShelfCopy[]>;

export interface Premises {
  store: OrderStore;
  stockroomFor: (state: OrderState | null) => Promise<Stockroom | undefined>;
}

/**
 * What has left is remembered here, and may be behind what another simulator has shipped. The store then refuses the
 * write that picks a stay again, and this one learns of it before it tries again.
 */
export async function openPremises(store: OrderStore, shelf?: Shelf): Promise<Premises> {
  if (!shelf) return { store, stockroomFor: () => Promise.resolve(undefined) };
  const earlier = await store.after({ createdAt: 0, packageId: '' }, Number.MAX_SAFE_INTEGER);
  const gone = new Set<string>();
  const departures = new Map<string, number>();
  for (const sn of earlier.flatMap(({ state }) => state.order?.shipments.flatMap(({ sns }) => sns) ?? [])) {
    const returns = departures.get(sn) ?? 0;
    gone.add(stayOf({ sn, returns }));
    departures.set(sn, returns + 1);
  }
  return {
    store: {
      ...store,
      async swap(next) {
        const { picks = [] } = next.state;
        const won = await store.swap(next);
        for (const stay of won ? picks : await store.pickedWith(picks)) gone.add(stay);
        return won;
      },
    },
    async stockroomFor(state) {
      const isbns = state ? isbnsToPick(state) : [];
      const copies = isbns.length > 0 ? await shelf(isbns) : [];
      return { copiesOf: () => copies, gone };
    },
  };
}

/** The copies that a deployment has received. It adds an index to two of its collections, and only reads otherwise. */
export async function shelfOf(db: Db): Promise<Shelf> {
  const copies = db.collection<Omit<ShelfCopy, 'sn' | 'returns'> & { _id: string; writtenOff: boolean }>('copies');
  const movements = db.collection<{ sn: string; movement: string }>('movements');
  const restocked = { movement: 'restocked' };
  await copies.createIndex({ isbn: 1 }, { name: 'simulatedShelf' });
  await movements.createIndex({ movement: 1 }, { name: 'simulatedShelf', partialFilterExpression: restocked });

  return async (isbns) => {
    const returns = new Map<string, number>();
    for await (const { sn } of movements.find(restocked)) returns.set(sn, (returns.get(sn) ?? 0) + 1);
    const projection = { isbn: 1, warehouse: 1, condition: 1 };
    const found = await copies.find({ isbn: { $in: isbns }, writtenOff: false }, { projection }).toArray();
    return found.map(({ _id: sn, ...copy }) => ({ ...copy, sn, returns: returns.get(sn) ?? 0 }));
  };
}
