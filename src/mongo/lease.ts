import {
  MongoError,
  MongoServerError,
  type MongoClientBulkWriteError,
  type AnyClientBulkWriteModel,
  type ClientSession,
} from 'mongodb';
import { ActionNeeded, messageOf } from '../errors.js';
import { FORMAT_VERSION, senderName } from '../engine/checkpoint.js';
import {
  Conflict,
  Duplicate,
  FenceLost,
  type Lease,
  type Owner,
  type Stored,
  type Transaction,
  type Write,
} from '../engine/ports.js';
import { endTransactions, type StoredCheckpoint } from './abandoned.js';
import type { Mongo } from './connect.js';

/** How far the secondaries may lag. Whoever could still commit must also be able to take over. */
const MAJORITY_MS = 10_000;
const OUT_OF_TIME = 50;
const DUPLICATE_KEY = 11000;
const WRITE_CONFLICT = 112;

export const DURABLE = {
  readConcern: { level: 'snapshot' },
  writeConcern: { w: 'majority', journal: true },
  maxCommitTimeMS: MAJORITY_MS,
} as const;

export async function takeLease(mongo: Mongo, owner: Owner, partitions: number[], epoch: number): Promise<Lease> {
  const { client, db } = mongo;
  const collection = db.collection<StoredCheckpoint>('checkpoints');
  const ids = partitions.map((partition) => senderName(owner, partition));
  const { refusal } = await endTransactions(db, { _id: { $in: ids }, ...under(epoch) });

  const session = client.startSession({ causalConsistency: false });
  try {
    const raise = { $inc: { version: 1 }, $set: { session: session.id } };
    const options = {
      returnDocument: 'after',
      projection: { session: 0 },
      maxTimeMS: MAJORITY_MS,
      writeConcern: DURABLE.writeConcern,
    } as const;
    const checkpoints = await Promise.all(
      ids.map(async (_id) => {
        const checkpoint = await collection.findOneAndUpdate({ _id, ...under(epoch) }, raise, options);
        if (!checkpoint) throw otherEpoch();
        // Every copy that is committed names this session, even when another lease commits it.
        return { ...checkpoint, session: session.id };
      }),
    );
    return { checkpoints, commit: (...args) => commit(mongo, session, epoch, ...args), end: () => discard(session) };
  } catch (error) {
    await discard(session);
    if (!refusal || !(error instanceof MongoServerError) || error.code !== OUT_OF_TIME) throw error;
    const detail = `MongoDB may still hold the last owner's transaction, which it would not end: ${messageOf(refusal)}`;
    throw new Error(detail, { cause: error });
  }
}

const under = (epoch: number) => ({ 'layout.format': FORMAT_VERSION, 'layout.epoch': epoch });

export function otherEpoch(): ActionNeeded {
  return new ActionNeeded('The deployment was repartitioned, restored or reset while this worker ran. Start it again.');
}

/** The next owner will kill this session, so the driver must not lend it to other work. */
async function discard(session: ClientSession): Promise<void> {
  session.serverSession.isDirty = true;
  await session.endSession();
}

async function commit(
  { client, db }: Mongo,
  session: ClientSession,
  epoch: number,
  transaction: Transaction,
  approval?: Promise<unknown>,
): Promise<void> {
  const { checkpoints, outbox } = transaction;
  const writes = transaction.writes.filter(({ kind }) => kind !== 'update');
  // They match any number of documents, so they go apart from the writes whose count shows the fence.
  const uncounted = transaction.writes.filter(({ kind }) => kind === 'update');
  const within = (collection: string) => `${db.databaseName}.${collection}`;
  const toModel = (write: Write) => modelFor(within(write.collection), write);
  const models: AnyClientBulkWriteModel<Stored>[] = [
    ...checkpoints.map((checkpoint) => {
      const filter = { _id: checkpoint._id, version: checkpoint.version - 1, ...under(epoch) };
      return { name: 'replaceOne', namespace: within('checkpoints'), filter, replacement: checkpoint } as const;
    }),
    ...writes.map(toModel),
    ...outbox.map((document) => ({ name: 'insertOne', namespace: within('outbox'), document }) as const),
  ];
  const updates = checkpoints.length + writes.filter(({ kind }) => kind === 'replace' || kind === 'ensure').length;

  session.startTransaction(DURABLE);
  try {
    const { matchedCount, upsertedCount } = await client.bulkWrite<Record<string, Stored>>(models, { session });
    // A filter that matches nothing is no error to MongoDB.
    if (matchedCount + upsertedCount !== updates) throw new FenceLost('Another worker has taken over.');
    if (uncounted.length > 0) await client.bulkWrite<Record<string, Stored>>(uncounted.map(toModel), { session });
    await approval;
  } catch (error) {
    await session.abortTransaction();
    throw explained(error);
  }
  await session.commitTransaction();
}

export function modelFor(namespace: string, write: Write): AnyClientBulkWriteModel<Stored> {
  switch (write.kind) {
    case 'insert':
      return { name: 'insertOne', namespace, document: write.document };
    case 'replace':
      return { name: 'replaceOne', namespace, filter: { _id: write.document._id }, replacement: write.document };
    case 'ensure':
      return {
        name: 'updateOne',
        namespace,
        filter: { _id: write.document._id },
        update: { $setOnInsert: write.document },
        upsert: true,
      };
    case 'delete':
      return { name: 'deleteOne', namespace, filter: { _id: write.id } };
    case 'update':
      return { name: 'updateMany', namespace, filter: { tags: { $in: write.tags } }, update: { $set: write.fields } };
  }
}

/** client.bulkWrite reports a server's error in any of three places, and its own message does not name it. */
function explained(error: unknown): unknown {
  if (!(error instanceof MongoError)) return error;
  const [writeError] = (error as Partial<MongoClientBulkWriteError>).writeErrors?.values() ?? [];
  const cause = error.cause instanceof MongoServerError ? error.cause : error;
  const code = writeError?.code ?? cause.code;
  if (code === DUPLICATE_KEY)
    return new Duplicate(
      'Another hold or document has the key.',
      /collection: \S+\.(\w+) /.exec(writeError?.message ?? cause.message)?.[1],
    );
  if (code === WRITE_CONFLICT) return new Conflict('Another writer has the key.');
  // The text of a write error may quote the document.
  return writeError ? new Error(`MongoDB refused a write with code ${code}.`, { cause }) : cause;
}
