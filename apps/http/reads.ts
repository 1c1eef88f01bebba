// Keeps callers' reads from taking MongoDB away from the processors.
import type { FastifyInstance, RouteHandlerMethod } from 'fastify';
import pLimit from 'p-limit';
import type { Deployment } from '../../src/deployment.js';
import { DEADLINE_MS, withDeadline } from '../../src/mongo/deadline.js';
import { Problem } from './problem.js';

const AT_ONCE = 4;
const GONE = new Problem(499, 'hung-up', 'The caller has hung up.');

declare module 'fastify' {
  interface FastifyRequest {
    /** Of a read: the deployment, whose queries end at a deadline or when the caller hangs up. */
    site: Deployment;
  }
  interface FastifyContextConfig {
    /** Its callers share one read, so their number does not count. */
    isShared?: boolean;
  }
}

/** Each route that is added later gets a queue of its own. */
export function boundReads(app: FastifyInstance, deployment: Deployment): void {
  app.decorateRequest('site');
  app.addHook('onRoute', (route) => {
    if ((route.method !== 'GET' && route.method !== 'HEAD') || route.config?.isShared) return;
    const [limit, handler] = [pLimit(AT_ONCE), route.handler];
    const queued: RouteHandlerMethod = function (call, reply) {
      const giveUpAt = performance.now() + DEADLINE_MS;
      return limit(() => {
        if (call.raw.socket.destroyed || performance.now() > giveUpAt)
          throw new Problem(503, 'overloaded', 'Too many such reads are waiting.');
        const hungUp = new AbortController();
        reply.raw.once('close', () => reply.raw.writableEnded || hungUp.abort(GONE));
        call.site = { ...deployment, db: withDeadline(deployment.db, hungUp.signal) };
        return handler.call(this, call, reply);
      });
    };
    route.handler = queued;
  });
}
