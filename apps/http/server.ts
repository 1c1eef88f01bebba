import { maxHeaderSize } from 'node:http';
import { fastify, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import type { Config } from '../../src/config/config.js';
import { parseJson } from '../../src/input/json.js';
import { fastifyOptions } from './fastify-options.js';
import { limitCalls } from './flood.js';
import { addGuard } from './guard.js';
import { answerError, answerErrorsAsProblems } from './problem.js';

/** The guarded server that monitoring, the API and the console add their routes to. */
export function createServer(http: Config['http'], logger: Logger): FastifyInstance {
  const app = fastify({
    ...fastifyOptions(logger),
    // The route, not the router, says that an id is too long.
    routerOptions: { maxParamLength: maxHeaderSize },
    frameworkErrors: answerError,
  });
  answerErrorsAsProblems(app);
  addGuard(app, http);
  limitCalls(app, http.maxCalls);
  // The same parser as for Kafka's records, whose errors never quote the body.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request: unknown, body: Buffer) =>
    Promise.resolve(body).then((bytes) => (bytes.length === 0 ? undefined : parseJson(bytes))),
  );
  return app;
}
