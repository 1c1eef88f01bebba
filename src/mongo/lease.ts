import {
  MongoError,
  MongoServerError,
  type MongoClientBulkWriteError,
  type AnyClientBulkWriteModel,
  type ClientSession,
  type ServerSessionId,
} from 'mongodb';
import type { ProcessorName } from '../contract/topics.js';
import { ActionNeeded } from '../errors.js';
import { senderName } from '../engine/checkpoint.js';
import {
  Conflict,
  FenceLost,
  type Checkpoint,
  type Lease,
  type Stored,
  type Transaction,
  type Write,
} from '../engine/ports.js';
import type { Mongo } from './connect.js';

/** `session` is the owner's MongoDB session, by which its successor ends its transaction. */
type StoredCheckpoint = Checkpoint & { session?: ServerSessionId };

const TAKEOVER_TIMEOUT_MS = 3_000;
const DUPLICATE_KEY = 11000;
const WRITE_CONFLICT = 112;

export const DURABLE = {
  readConcern: { level: 'snapshot' },
  writeConcern: { w: 'majority', journal: true },
  maxCommitTimeMS: 10_000,
} as const;

export async function takeLease(
  mongo: Mongo,
  processor: ProcessorName,
  partitions: number[],
  epoch: number,
): Promise<Lease> {
  const { client, db } = mongo;
  const collection = db.collection<StoredCheckpoint>('checkpoints');
  const ids = partitions.map((partition) => senderName(processor, partition));
  // As a Buffer, a session's id would lose its type, UUID.
  const onlySession = { projection: { session: 1 }, promoteBuffers: false };
  const former = await collection.find({ _id: { $in: ids }, epoch }, onlySession).toArray();
  if (former.length < ids.length) throw otherEpoch();
  // The open transaction of a killed or paused owner would keep its documents locked for a minute.
  const killSessions = former.flatMap((checkpoint) => checkpoint.session ?? []);
  if (killSessions.length > 0) await db.admin().command({ killSessions });

  const session = client.startSession({ causalConsistency: false });
  try {
    const raise = { $inc: { version: 1 }, $set: { session: session.id } };
    const options = {
      returnDocument: 'after',
      projection: { session: 0 },
      maxTimeMS: TAKEOVER_TIMEOUT_MS,
      writeConcern: DURABLE.writeConcern,
    } as const;
    const checkpoints = await Promise.all(
      ids.map(async (_id) => {
        const checkpoint = await collection.findOneAndUpdate({ _id, epoch }, raise, options);
        if (!checkpoint) throw otherEpoch();
        return checkpoint;
      }),
    );
    return { checkpoints, commit: (transaction) => commit(mongo, session, transaction), end: () => discard(session) };
  } catch (error) {
    await discard(session);
    throw error;
  }
}

function otherEpoch(): ActionNeeded {
  return new ActionNeeded('The deployment was repartitioned, restored or reset while this worker ran. Start it again.');
}

/** The next owner will kill this session, so the driver must not lend it to other work. */
async function discard(session: ClientSession): Promise<void> {
  session.serverSession.isDirty = true;
  await session.endSession();
}

async function commit({ client, db }: Mongo, session: ClientSession, transaction: Transaction): Promise<void> {
  const { checkpoints, writes, outbox } = transaction;
  const within = (collection: string) => `${db.databaseName}.${collection}`;
  const models: AnyClientBulkWriteModel<Stored>[] = [
    ...checkpoints.map((checkpoint) => {
      const filter = { _id: checkpoint._id, version: checkpoint.version - 1, epoch: checkpoint.epoch };
      const replacement: StoredCheckpoint = { ...checkpoint, session: session.id };
      return { name: 'replaceOne', namespace: within('checkpoints'), filter, replacement } as const;
    }),
    ...writes.map((write) => modelFor(within(write.collection), write)),
    ...outbox.map((document) => ({ name: 'insertOne', namespace: within('outbox'), document }) as const),
  ];
  const updates = checkpoints.length + writes.filter(({ kind }) => kind === 'replace' || kind === 'ensure').length;

  session.startTransaction(DURABLE);
  try {
    const { matchedCount, upsertedCount } = await client.bulkWrite<Record<string, Stored>>(models, { session });
    // A filter that matches nothing is no error to MongoDB.
    if (matchedCount + upsertedCount !== updates) throw new FenceLost('Another worker has taken over.');
  } catch (error) {
    await session.abortTransaction();
    throw explained(error);
  }
  await session.commitTransaction();
}

function modelFor(namespace: string, write: Write): AnyClientBulkWriteModel<Stored> {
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
  }
}

/** client.bulkWrite reports a server's error in any of three places, and its own message does not name it. */
function explained(error: unknown): unknown {
  if (!(error instanceof MongoError)) return error;
  const [writeError] = (error as Partial<MongoClientBulkWriteError>).writeErrors?.values() ?? [];
  const cause = error.cause instanceof MongoServerError ? error.cause : error;
  const code = writeError?.code ?? cause.code;
  if (code === DUPLICATE_KEY || code === WRITE_CONFLICT) return new Conflict('Another hold or writer has the key.');
  // The text of a write error may quote the document.
  return writeError ? new Error(`MongoDB refused a write with code ${code}.`, { cause }) : cause;
}
