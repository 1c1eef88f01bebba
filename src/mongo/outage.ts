import { setTimeout as sleep } from 'node:timers/promises';
import { MongoNetworkError, MongoServerError, MongoServerSelectionError } from 'mongodb';

/** With MongoDB's default timing, a primary that fails is replaced in about 11 s if it died, and 21 s if it hangs. */
export const ELECTION_MS = 40_000;
const PAUSE_MS = 100;

/** What a member says as it steps down or shuts down, and mongos of a member that it cannot reach. */
const AWAY =
  /^(NotWritablePrimary|NotPrimary|PrimarySteppedDown|InterruptedDueToReplStateChange|InterruptedAtShutdown|ShutdownInProgress|HostUnreachable|FailedToSatisfyReadPreference)/;

/** Whether the call failed only for want of a primary. */
export function isOutage(error: unknown): boolean {
  if (error instanceof MongoServerError) return AWAY.test(error.codeName ?? '');
  return error instanceof MongoNetworkError || error instanceof MongoServerSelectionError;
}

/** For what a process does once, at its start. The work must be safe to repeat. */
export async function throughElection<Result>(work: () => Promise<Result>): Promise<Result> {
  const giveUpAt = performance.now() + ELECTION_MS;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error) || performance.now() + PAUSE_MS > giveUpAt) throw error;
    }
    await sleep(PAUSE_MS);
  }
}
