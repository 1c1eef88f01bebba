// The stock that the simulator's staff have entered. It is a list of movements, and all else follows from that.
import { MongoServerError, type Db } from 'mongodb';
import type { CopyOnHand, PlatformOrder, StockMovement } from '../../src/platform/platform.js';

export type Entry = Omit<StockMovement, 'sequence'>;

export interface Journal {
  append(entry: Entry): Promise<void>;
  /** The first has the sequence 1. */
  after(sequence: number, limit?: number): Promise<StockMovement[]>;
  count(): Promise<number>;
}

export function memoryJournal(): Journal {
  const all: StockMovement[] = [];
  return {
    append: (entry) => Promise.resolve(void all.push({ ...entry, sequence: all.length + 1 })),
    after: (sequence, limit = Infinity) => Promise.resolve(all.slice(sequence, sequence + limit)),
    count: () => Promise.resolve(all.length),
  };
}

export function mongoJournal(db: Db): Journal {
  const movements = db.collection<StockMovement & { _id: number }>('simulatedPlatformMovements');
  const count = async () => (await movements.findOne({}, { sort: { _id: -1 } }))?._id ?? 0;
  async function append(entry: Entry): Promise<void> {
    const sequence = (await count()) + 1;
    await movements.insertOne({ ...entry, _id: sequence, sequence }).catch((error: unknown) => {
      if (error instanceof MongoServerError && error.code === 11000) return append(entry);
      throw error;
    });
  }
  const after = (sequence: number, limit = 0) =>
    movements.find({ _id: { $gt: sequence } }, { sort: { _id: 1 }, limit, projection: { _id: 0 } }).toArray();
  return { append, after, count };
}

/** By SN. A copy that left in an order is back once a return names that order. */
export function copiesOnHand(movements: StockMovement[], orders: PlatformOrder[]): Map<string, CopyOnHand> {
  const copies = new Map<string, CopyOnHand>();
  const returns = new Set<string>();
  for (const { type, sequence, packageId, ...told } of movements) {
    const given = Object.fromEntries(Object.entries(told).filter(([, value]) => value !== null && value !== undefined));
    const copy = { warehouse: '', condition: 'good', ...copies.get(told.sn), ...given } as CopyOnHand;
    if (type === 'damaged') copy.condition = 'defective';
    if (type === 'regraded') copy.condition = told.condition ?? 'good';
    if (copy.condition === 'defective') delete copy.grade;
    if (type === 'returned') returns.add(`${packageId}\n${told.sn}`);
    if (type === 'written-off' || type === 'shipped' || !copy.warehouse) copies.delete(told.sn);
    else copies.set(told.sn, copy);
  }
  for (const { packageId, shipments } of orders)
    for (const sn of shipments.flatMap(({ sns }) => sns)) if (!returns.has(`${packageId}\n${sn}`)) copies.delete(sn);
  return copies;
}
