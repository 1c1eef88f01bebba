// The design that the pipeline replaces: a transaction that takes a lock per ISBN, then picks and marks its copies.
import { randomUUID } from 'node:crypto';
import { type ClientBulkWriteModel, type ClientSession, type Document, MongoClient, MongoError } from 'mongodb';
import { groupBy, sumOf } from '../../src/collections.js';
import { DURABLE } from '../../src/mongo/lease.js';
import {
  type Baseline,
  checkRecords,
  type Copy,
  type Holding,
  type Line,
  loadBatches,
  mergedLines,
  type Reservation,
  type StoredRequest,
} from './baseline.js';

interface CopyDocument {
  _id: string;
  isbn: string;
  received: number;
  /** Only free copies are indexed, so the search does not slow down as copies are taken. */
  free?: true;
  holder?: string;
}

export async function lockBaseline(mongoUrl: string): Promise<Baseline> {
  const client = await MongoClient.connect(mongoUrl);
  const db = client.db(`lock-baseline-${randomUUID()}`);
  const [locks, copies, requests, log] = await Promise.all([
    db.createCollection<{ _id: string; turn: number }>('locks'),
    db.createCollection<CopyDocument>('copies'),
    db.createCollection('requests'),
    db.createCollection<Holding>('log'),
  ]);
  await copies.createIndex({ isbn: 1, received: 1, _id: 1 }, { partialFilterExpression: { free: true } });
  let received = 0;

  /** One round trip. A `$limit` must be a constant, so there is one branch for each quantity. */
  async function oldestFree(lines: Line[], session: ClientSession): Promise<Copy[]> {
    const branches = [...groupBy(lines, (line) => line.quantity)].map(([quantity, same]): [number, object[]] => [
      quantity,
      [
        { $match: { _id: isbnIn(same) } },
        {
          $lookup: {
            from: copies.collectionName,
            localField: '_id',
            foreignField: 'isbn',
            pipeline: [
              { $match: { free: true } },
              { $sort: { received: 1 } },
              { $limit: quantity },
              { $project: { _id: 1 } },
            ],
            as: 'copy',
          },
        },
        { $unwind: '$copy' },
        { $project: { _id: 0, sn: '$copy._id', isbn: '$_id' } },
      ],
    ]);
    const pipeline = [{ $match: { _id: isbnIn(lines) } }, { $facet: Object.fromEntries(branches) }];
    const found = await locks.aggregate<Record<string, Copy[]>>(pipeline, { session }).toArray();
    return found.flatMap((byQuantity) => Object.values(byQuantity).flat());
  }

  async function reserveUnderLocks({ requestId, address }: Reservation, lines: Line[], session: ClientSession) {
    // Writing a document locks it until the commit. A rival gets a write conflict, backs off and tries again.
    await locks.updateMany({ _id: isbnIn(lines) }, { $inc: { turn: 1 } }, { session });
    const found = await oldestFree(lines, session);
    const state = found.length === sumOf(lines, (line) => line.quantity) ? 'reserved' : 'rejected';
    const taken = state === 'reserved' ? found : [];
    const [sns, at] = [taken.map((copy) => copy.sn), new Date()];
    const insert = (namespace: string, document: Document) => ({ name: 'insertOne' as const, namespace, document });
    const writes: ClientBulkWriteModel[] = [
      {
        name: 'updateMany',
        namespace: copies.namespace,
        filter: { _id: { $in: sns } } as Document,
        update: { $set: { holder: requestId }, $unset: { free: true } },
      },
      insert(requests.namespace, { _id: requestId, state, address, lines, sns, at }),
      ...taken.map((copy) => insert(log.namespace, { ...copy, requestId, at })),
    ];
    await client.bulkWrite(writes, { session }).catch((error: Error) => {
      // The wrapper drops the labels that make a transaction try again.
      throw error.cause instanceof MongoError ? error.cause : error;
    });
    return taken.length;
  }

  return {
    async load(stock) {
      for await (const batch of loadBatches(stock)) {
        await copies.insertMany(batch.map(({ sn, isbn }) => ({ _id: sn, isbn, received: received++, free: true })));
        await locks.bulkWrite(
          [...new Set(batch.map((copy) => copy.isbn))].map((_id) => ({
            updateOne: { filter: { _id }, update: { $setOnInsert: { turn: 0 } }, upsert: true },
          })),
        );
      }
    },

    reserve(request) {
      const lines = mergedLines(request.lines);
      return client.withSession((session) =>
        session.withTransaction(() => reserveUnderLocks(request, lines, session), DURABLE),
      );
    },

    async verify() {
      checkRecords(
        await requests.find().project<StoredRequest>({ requestId: '$_id', state: 1, lines: 1, sns: 1 }).toArray(),
        await copies
          .find({ free: { $ne: true } })
          .project<Holding>({ sn: '$_id', isbn: 1, requestId: '$holder' })
          .toArray(),
        await log.find().toArray(),
      );
    },

    serverPids: async () => [Number((await db.admin().serverStatus()).pid)],

    async close() {
      await db.dropDatabase().finally(() => client.close());
    },
  };
}

function isbnIn(lines: Line[]) {
  return { $in: lines.map((line) => line.isbn) };
}
