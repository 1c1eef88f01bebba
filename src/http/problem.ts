import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyInstance, FastifyReply } from 'fastify';

/** Answers with an RFC 9457 problem. `reason` is a fixed code for programs, `detail` an explanation for people. */
export function sendProblem(reply: FastifyReply, status: number, reason: string, detail: string): FastifyReply {
  return reply
    .code(status)
    .type('application/problem+json')
    .send({ title: STATUS_CODES[status], status, reason, detail });
}

/** Makes Fastify's own refusals problems too. The cause of a 500 goes to the log, not to the caller. */
export function answerErrorsAsProblems(app: FastifyInstance): void {
  app.setNotFoundHandler((_request, reply) => sendProblem(reply, 404, 'no-such-route', 'No such method and path.'));
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const status = error.statusCode ?? 500;
    if (status === 413) {
      return sendProblem(reply, 413, 'too-large', `The body exceeds ${request.routeOptions.bodyLimit} bytes.`);
    }
    if (status >= 400 && status < 500) return sendProblem(reply, status, 'bad-request', error.message);
    request.log.error({ err: error }, 'an HTTP call failed');
    return sendProblem(reply, 500, 'internal-error', 'The call failed. The log has the cause.');
  });
}
