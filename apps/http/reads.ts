// Keeps callers' reads from taking MongoDB away from the processors.
import type { FastifyInstance, RouteHandlerMethod } from 'fastify';
import pLimit from 'p-limit';
import type { Deployment } from '../../src/deployment.js';
import { withDeadline } from '../../src/mongo/deadline.js';
import { Problem } from './problem.js';

const AT_ONCE = 4;
const DEADLINE_MS = 8_000;

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Its callers share one read, so their number does not count. */
    isShared?: boolean;
  }
}

/** Each route that is added later gets a queue of its own. MongoDB ends the queries of the returned `db` at a deadline. */
export function boundReads(app: FastifyInstance, deployment: Deployment): Deployment {
  app.addHook('onRoute', (route) => {
    if ((route.method !== 'GET' && route.method !== 'HEAD') || route.config?.isShared) return;
    const [limit, handler] = [pLimit(AT_ONCE), route.handler];
    const queued: RouteHandlerMethod = function (call, reply) {
      const giveUpAt = performance.now() + DEADLINE_MS;
      return limit(() => {
        if (call.raw.socket.destroyed || performance.now() > giveUpAt)
          throw new Problem(503, 'overloaded', 'Too many such reads are waiting.');
        return handler.call(this, call, reply);
      });
    };
    route.handler = queued;
  });
  return { ...deployment, db: withDeadline(deployment.db, DEADLINE_MS) };
}
