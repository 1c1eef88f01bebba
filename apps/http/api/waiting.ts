// The two waits of a call: for Kafka to take its records, and, if it asks, for their outcome.
import { z } from 'zod';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { parseDuration } from '../../../src/config/settings.js';
import type { Goal } from '../../../src/contract/goals.js';
import { TimedOut, within } from '../../../src/deadline.js';
import { BadInput, invalid } from '../../../src/input/bad-input.js';
import { readGoal } from '../../../src/input/command.js';
import { read, record } from '../../../src/input/fields.js';
import { Problem } from '../problem.js';

const SEND_TIMEOUT_MS = 5_000;
const LONGEST_WAIT_MS = 60_000;
const WAIT_FOR_A_GOAL = '30s';
const given = z.unknown().optional();
const PARAMETERS = record({ wait: given });
const COMMAND_PARAMETERS = record({ wait: given, until: given });

/** In milliseconds. Zero when the caller does not wait. */
export function readWait({ query }: FastifyRequest): number {
  return durationOf(read(PARAMETERS, query, 'the query').wait ?? '0');
}

export function readWaitAndGoal({ query }: FastifyRequest): { wait: number; until: Goal | null } {
  const { wait, until } = read(COMMAND_PARAMETERS, query, 'the query');
  if (until === undefined) return { wait: durationOf(wait ?? '0'), until: null };
  return { wait: durationOf(wait ?? WAIT_FOR_A_GOAL), until: readGoal(until, 'until') };
}

export function durationOf(wait: unknown): number {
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

/** Gives null when the time is up, the caller has hung up or the server is stopping. */
export type Waiter = <Result>(
  reply: FastifyReply,
  milliseconds: number,
  outcome: (signal: AbortSignal) => Promise<Result>,
) => Promise<Result | null>;

export function createWaiter(app: FastifyInstance): Waiter {
  // Not listeners of one signal, which takes longer to add one the more it has.
  const waits = new Set<() => void>();
  let isStopping = false;
  app.addHook('preClose', (done) => {
    isStopping = true;
    for (const end of waits) end();
    done();
  });
  // A connection that is kept alive would hold the stop up.
  app.addHook('onSend', (_call, reply, _payload, done) => {
    if (isStopping) reply.header('connection', 'close');
    done();
  });
  return async (reply, milliseconds, outcome) => {
    const ended = new AbortController();
    const end = () => ended.abort();
    waits.add(end);
    reply.raw.once('close', end);
    if (isStopping || reply.raw.destroyed) end();
    try {
      return await within(milliseconds, outcome, ended.signal);
    } catch (err) {
      // The records are in Kafka, so "accepted" is true whatever ended the wait.
      if (!ended.signal.aborted && !(err instanceof TimedOut)) reply.log.warn({ err }, 'could not wait for an outcome');
      return null;
    } finally {
      waits.delete(end);
      reply.raw.off('close', end);
    }
  };
}
