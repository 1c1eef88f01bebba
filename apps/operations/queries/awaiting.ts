// Waits, from outside the workers, until commands have had their effect.
import { setTimeout as delay } from 'node:timers/promises';
import { MongoNetworkError, MongoServerSelectionError, type Db } from 'mongodb';
import { loadRequests, stillMoving, viewOf } from '../../../processors/requests/index.js';
import type { Watch } from '../../../src/client/watcher.js';
import { chunked } from '../../../src/collections.js';
import { senderName } from '../../../src/engine/checkpoint.js';
import type { Checkpoint, Stored } from '../../../src/engine/ports.js';
import type { Appended } from '../../../src/kafka/writer.js';
import type { CommandWait } from './command-wait.js';

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 200;
export const REQUESTS_PER_READ = 200;

/** Rejects when the signal is aborted. MongoDB's outages are waited out. */
async function poll(isDone: () => boolean | Promise<boolean>, signal: AbortSignal | undefined): Promise<void> {
  for (let wait = FIRST_POLL_MS; ; wait = Math.min(2 * wait, LONGEST_POLL_MS)) {
    try {
      if (await isDone()) return;
    } catch (error) {
      if (!(error instanceof MongoNetworkError || error instanceof MongoServerSelectionError)) throw error;
    }
    await delay(wait, undefined, { signal });
  }
}

/** Until the requests processor has passed these records of outbound.commands. */
export async function untilHandled(db: Db, appended: Appended[], signal?: AbortSignal): Promise<void> {
  await poll(async () => {
    const _id = { $in: [...new Set(appended.map(({ partition }) => senderName('requests', partition)))] };
    const checkpoints = await db.collection<Checkpoint>('checkpoints').find({ _id }).toArray();
    const passed = new Map(checkpoints.map(({ partition, input }) => [partition, input.offset]));
    return appended.every(({ partition, offset }) => (passed.get(partition) ?? 0) > offset);
  }, signal);
}

function listenerOf({ listener, failure }: Watch<CommandWait>): CommandWait {
  if (failure) throw failure;
  return listener;
}

/** Until the events that answer these handled commands have come. A confirm that was accepted may get none. */
export function untilAnswered(watches: Watch<CommandWait>[], signal?: AbortSignal): Promise<void> {
  const isAnswered = ({ command, evidence }: CommandWait) => evidence.isAnswered || command.kind === 'Confirm';
  return poll(() => watches.map(listenerOf).every(isAnswered), signal);
}

interface WaitOptions {
  signal?: AbortSignal;
  onProgress?: (finished: number) => void;
}

/** Until all the requests are at rest, and their events and log rows are in Kafka. */
export function untilAtRest(db: Db, requestIds: string[], options: WaitOptions = {}): Promise<void> {
  return untilNone(db, requestIds, (ids) => stillMoving(db, ids), options);
}

/** The same for the outcomes of handled commands, which are given by request. */
export function untilOver(db: Db, watches: Map<string, Watch<CommandWait>[]>, options: WaitOptions): Promise<void> {
  const waitsOf = (requestId: string) => watches.get(requestId)?.map(listenerOf) ?? [];
  async function stillAwaited(ids: string[]): Promise<string[]> {
    const awaited = new Set(ids);
    const due = ids.filter((id) => waitsOf(id).every((wait) => wait.mayBeOver));
    for (const some of chunked(due, REQUESTS_PER_READ)) {
      for (const [id, request] of await loadRequests(db, some)) {
        const view = viewOf(request);
        if (waitsOf(id).every((wait) => wait.isOverAt(view))) awaited.delete(id);
      }
    }
    return [...awaited];
  }
  return untilNone(db, [...watches.keys()], stillAwaited, options);
}

async function untilNone(
  db: Db,
  requestIds: string[],
  unfinishedOf: (requestIds: string[]) => Promise<string[]>,
  { signal, onProgress }: WaitOptions,
): Promise<void> {
  let unfinished = requestIds;
  await poll(async () => {
    unfinished = await unfinishedOf(unfinished);
    // One of them can set another in motion, by releasing what its backorder waits for.
    if (unfinished.length === 0) unfinished = await unfinishedOf(requestIds);
    onProgress?.(requestIds.length - unfinished.length);
    return unfinished.length === 0;
  }, signal);

  const outbox = db.collection<Stored>('outbox');
  let unpublished: string[] | undefined;
  await poll(async () => {
    unpublished = await outbox.distinct('_id', unpublished ? { _id: { $in: unpublished } } : {});
    return unpublished.length === 0;
  }, signal);
}
