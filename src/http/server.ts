import { maxHeaderSize } from 'node:http';
import { fastify, LogController, type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import type { Config } from '../config/config.js';
import { LIMITS } from '../contract/limits.js';
import { parseJson } from '../input/json.js';
import { addGuard } from './guard.js';
import { answerError, answerErrorsAsProblems } from './problem.js';

const RECEIVE_TIMEOUT_MS = 30_000;

/** The guarded server that monitoring, the API and the console add their routes to. */
export function createServer(http: Config['http'], logger: Logger): FastifyInstance {
  const loggerInstance: FastifyBaseLogger = logger;
  const app = fastify({
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: LIMITS.recordBytes,
    requestTimeout: RECEIVE_TIMEOUT_MS,
    // The route, not the router, says that an id is too long.
    routerOptions: { maxParamLength: maxHeaderSize },
    frameworkErrors: answerError,
  });
  answerErrorsAsProblems(app);
  addGuard(app, http);
  // The same parser as for Kafka's records, whose errors never quote the body.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request: unknown, body: Buffer) =>
    Promise.resolve(body).then((bytes) => (bytes.length === 0 ? undefined : parseJson(bytes))),
  );
  return app;
}
