import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { BadInput } from '../../src/input/bad-input.js';
import { isOverdue } from '../../src/mongo/deadline.js';
import { NotLogged } from '../../src/mongo/logged.js';
import { isOutage } from '../../src/mongo/outage.js';

const RETRY_AFTER_SECONDS = 5;

/** Thrown by a route or a hook to answer with a problem. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    detail: string,
    /** More members of the answer. */
    readonly more: object = {},
  ) {
    super(detail);
  }
}

/** Answers with an RFC 9457 problem. `reason` is a fixed code for programs, `detail` an explanation for people. */
export function sendProblem(
  reply: FastifyReply,
  status: number,
  reason: string,
  detail: string,
  more: object = {},
): FastifyReply {
  if (status === 503) reply.header('retry-after', RETRY_AFTER_SECONDS);
  return reply
    .code(status)
    .type('application/problem+json')
    .send({ title: STATUS_CODES[status], status, reason, detail, ...more });
}

/** Makes Fastify's own refusals problems too. */
export function answerErrorsAsProblems(app: FastifyInstance): void {
  app.setNotFoundHandler((_request, reply) => sendProblem(reply, 404, 'no-such-route', 'No such method and path.'));
  app.setErrorHandler(answerError);
}

/** The cause of a 500 goes to the log, not to the caller. */
export function answerError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const { status, reason, message, more } = problemFor(error, request);
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 500) request.log.error({ err: error }, 'an HTTP call failed');
  sendProblem(reply, status, reason, message, more);
}

function problemFor(error: Error & { statusCode?: number }, request: FastifyRequest): Problem {
  const status = error.statusCode ?? 500;
  if (error instanceof Problem) return error;
  if (error instanceof BadInput) return new Problem(400, error.reason, error.message);
  if (isOutage(error)) return new Problem(503, 'unavailable', 'MongoDB cannot be reached.');
  if (isOverdue(error)) return new Problem(503, 'overloaded', 'MongoDB took too long over this read.');
  if (error instanceof NotLogged) return new Problem(503, 'unavailable', error.message);
  if (status === 413) return new Problem(413, 'too-large', `The body exceeds ${request.routeOptions.bodyLimit} bytes.`);
  if (status >= 400 && status < 500) return new Problem(status, 'bad-request', error.message);
  return new Problem(500, 'internal-error', 'The call failed. The log has the cause.');
}
