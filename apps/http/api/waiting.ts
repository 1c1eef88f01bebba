// The two waits of a call: for Kafka to take its records, and, if it asks, for their outcome.
import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { parseDuration } from '../../../src/config/settings.js';
import { TimedOut, within } from '../../../src/deadline.js';
import { BadInput, invalid } from '../../../src/input/bad-input.js';
import { read, record } from '../../../src/input/fields.js';
import { Problem } from '../problem.js';

const SEND_TIMEOUT_MS = 5_000;
const LONGEST_WAIT_MS = 60_000;
const PARAMETERS = record({ wait: z.unknown().optional() });

/** In milliseconds. Zero when the caller does not wait. */
export function readWait({ query }: FastifyRequest): number {
  const { wait = '0' } = read(PARAMETERS, query, 'the query');
  const milliseconds = typeof wait === 'string' ? parseDuration(/^\d+$/.test(wait) ? `${wait}s` : wait) : null;
  if (milliseconds === null || milliseconds > LONGEST_WAIT_MS) {
    throw invalid('wait', 'must be a duration such as 500ms or 10s, up to 60s');
  }
  return milliseconds;
}

export async function sendOr503<Result>(request: FastifyRequest, sending: Promise<Result>): Promise<Result> {
  try {
    return await within(SEND_TIMEOUT_MS, () => sending);
  } catch (err) {
    if (err instanceof BadInput) throw err;
    request.log.warn({ err }, 'could not send to Kafka');
    throw new Problem(503, 'unavailable', 'Kafka may not have stored this. Send it again with the same ids.');
  }
}

/** Gives null when the time is up or the server is stopping. */
export type Waiter = <Result>(
  reply: FastifyReply,
  milliseconds: number,
  outcome: (signal: AbortSignal) => Promise<Result>,
) => Promise<Result | null>;

export function createWaiter(app: FastifyInstance): Waiter {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  app.addHook('preClose', (done) => {
    stopping.abort();
    done();
  });
  return async (reply, milliseconds, outcome) => {
    try {
      return await within(milliseconds, outcome, stopping.signal);
    } catch (err) {
      // The records are in Kafka, so "accepted" is true whatever ended the wait.
      if (stopping.signal.aborted) reply.header('connection', 'close');
      else if (!(err instanceof TimedOut)) reply.log.warn({ err }, 'could not wait for an outcome');
      return null;
    }
  };
}
