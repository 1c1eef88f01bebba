import { LogController, type FastifyBaseLogger } from 'fastify';
import { LIMITS } from '../../src/contract/limits.js';

const RECEIVE_TIMEOUT_MS = 30_000;

/** What the server and the bridge have in common. */
export const fastifyOptions = (logger: FastifyBaseLogger) => ({
  loggerInstance: logger,
  logController: new LogController({ disableRequestLogging: true }),
  bodyLimit: LIMITS.recordBytes,
  requestTimeout: RECEIVE_TIMEOUT_MS,
});
