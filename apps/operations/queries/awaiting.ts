// Waits, from outside the workers, until commands have had their effect.
import { setTimeout as delay } from 'node:timers/promises';
import { MongoNetworkError, MongoServerSelectionError, type Db } from 'mongodb';
import { digestOfCommand, findAnswer } from '../../../processors/requests/rules/answers.js';
import { isAtRest, type Notice, type Request } from '../../../processors/requests/request.js';
import { chunked } from '../../../src/collections.js';
import type { Command } from '../../../src/input/command.js';
import type { Appended } from '../../../src/kafka/writer.js';
import { senderName } from '../../../src/engine/checkpoint.js';
import type { Checkpoint, Stored } from '../../../src/engine/ports.js';
import { requestCollection } from './request-view.js';

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 200;
const IDS_PER_QUERY = 5_000;

/** Rejects when the signal is aborted. MongoDB's outages are waited out. */
async function poll(isDone: () => Promise<boolean>, signal: AbortSignal | undefined): Promise<void> {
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

/** Until all the requests are at rest, and their events and log rows are in Kafka. */
export async function untilAtRest(
  db: Db,
  requestIds: string[],
  { signal, onProgress }: { signal?: AbortSignal; onProgress?: (atRest: number) => void } = {},
): Promise<void> {
  let moving = requestIds;
  await poll(async () => {
    moving = await stillMoving(db, moving);
    // One of them can set another in motion, by releasing what its backorder waits for.
    if (moving.length === 0) moving = await stillMoving(db, requestIds);
    onProgress?.(requestIds.length - moving.length);
    return moving.length === 0;
  }, signal);

  const outbox = db.collection<Stored>('outbox');
  let unpublished: string[] | undefined;
  await poll(async () => {
    unpublished = await outbox.distinct('_id', unpublished ? { _id: { $in: unpublished } } : {});
    return unpublished.length === 0;
  }, signal);
}

async function stillMoving(db: Db, requestIds: string[]): Promise<string[]> {
  const resting = new Set<string>();
  for (const ids of chunked(requestIds, IDS_PER_QUERY)) {
    const found = await requestCollection(db)
      .find({ _id: { $in: ids } }, { projection: { state: 1, ending: 1 } })
      .toArray();
    for (const request of found) if (isAtRest(request)) resting.add(request._id);
  }
  return requestIds.filter((id) => !resting.has(id));
}

/** The event that refused a command, or that said its cancel failed. Null when it was carried out or still waits. */
export function refusalOf(request: Request, command: Command): Notice | null {
  const { commandId, source } = command;
  const answer = findAnswer(request, { commandId, source, digest: digestOfCommand(command) });
  if (answer?.outcome === 'refused') return answer.notice;
  if (command.kind !== 'Cancel') return null;
  const isItsFailure = (notice: Notice) =>
    notice.type === 'cancel-failed' && notice.commandId === commandId && notice.attempt === command.attempt;
  return request.timeline.findLast(isItsFailure) ?? null;
}
