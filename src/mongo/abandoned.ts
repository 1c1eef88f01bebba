// The open transaction of a killed or paused owner keeps its documents locked until MongoDB gives up on it, after a minute.
import type { Db, DropDatabaseOptions, Filter, ServerSessionId } from 'mongodb';
import { within } from '../deadline.js';
import type { Checkpoint } from '../engine/ports.js';

/** `session` is the owner's MongoDB session, by which its successor ends its transaction. */
export type StoredCheckpoint = Checkpoint & { session?: ServerSessionId };

const KILL_TIMEOUT_MS = 3_000;

/**
 * Ends the transactions of these checkpoints' owners. That only saves time, and some servers lack the command or refuse
 * it while a member is down, so a refusal is returned and not thrown.
 */
export async function endTransactions(db: Db, filter: Filter<StoredCheckpoint>): Promise<{ refusal?: unknown }> {
  // As a Buffer, a session's id would lose its type, UUID.
  const onlySession = { projection: { session: 1 }, promoteBuffers: false };
  const owners = await db.collection<StoredCheckpoint>('checkpoints').find(filter, onlySession).toArray();
  const killSessions = owners.flatMap(({ session }) => session ?? []);
  try {
    if (killSessions.length > 0) await within(KILL_TIMEOUT_MS, () => db.admin().command({ killSessions }));
    return {};
  } catch (refusal) {
    return { refusal };
  }
}

/** A killed worker has no successor to end its transaction, which would hold up the drop. */
export async function dropDatabase(db: Db, options?: DropDatabaseOptions): Promise<void> {
  await endTransactions(db, {});
  await db.dropDatabase(options);
}
