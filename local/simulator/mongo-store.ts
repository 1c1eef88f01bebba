import { MongoServerError, type Db } from 'mongodb';
import { dueAt } from './order.js';
import type { OrderStore, Stored } from './store.js';

interface OrderDocument extends Stored {
  _id: string;
  /** Absent when nothing is planned, which keeps finished orders out of its index. */
  dueAt?: number;
}

const DUPLICATE_KEY = 11000;
const IS_TEXT = { $type: 'string' } as const;

/** Simulators that share the database are one platform, and it outlives them. */
export async function openMongoStore(db: Db): Promise<OrderStore> {
  // An order that was answered must still be there after MongoDB is killed.
  const orders = db.collection<OrderDocument>('simulatedPlatformOrders', {
    readConcern: { level: 'majority' },
    writeConcern: { w: 'majority' },
    readPreference: 'primary',
  });
  await orders.createIndexes([
    { key: { dueAt: 1 }, sparse: true },
    { key: { 'state.createdAt': 1, _id: 1 } },
    { key: { 'state.picks': 1 }, unique: true, partialFilterExpression: { 'state.picks': IS_TEXT } },
  ]);
  const projection = { _id: 0, version: 1, state: 1 };

  return {
    get: (packageId) => orders.findOne({ _id: packageId }, { projection }),
    async swap({ version, state }) {
      const due = dueAt(state);
      const document = { version, state, ...(due !== null && { dueAt: due }) };
      try {
        if (version > 1) {
          const { matchedCount } = await orders.replaceOne({ _id: state.packageId, version: version - 1 }, document);
          return matchedCount === 1;
        }
        await orders.insertOne({ _id: state.packageId, ...document });
        return true;
      } catch (error) {
        if (error instanceof MongoServerError && error.code === DUPLICATE_KEY) return false;
        throw error;
      }
    },
    pickedWith: async (picks) =>
      picks.length > 0
        ? ((await orders.distinct('state.picks', { 'state.picks': { $in: picks, ...IS_TEXT } })) as string[])
        : [],
    due: (time, limit) => orders.find({ dueAt: { $lte: time } }, { projection, sort: { dueAt: 1 }, limit }).toArray(),
    async nextDueAt() {
      const next = await orders.findOne({ dueAt: { $gte: 0 } }, { projection: { dueAt: 1 }, sort: { dueAt: 1 } });
      return next?.dueAt ?? null;
    },
    after: ({ createdAt, packageId }, limit) =>
      orders
        .find(
          {
            'state.createdAt': { $gte: createdAt },
            $nor: [{ 'state.createdAt': createdAt, _id: { $lte: packageId } }],
          },
          { projection, sort: { 'state.createdAt': 1, _id: 1 }, limit },
        )
        .toArray(),
  };
}
