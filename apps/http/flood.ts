import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Problem } from './problem.js';

const MONITORING = new Set(['/healthz', '/readyz', '/metrics']);

/** Refuses a call, before its body is read, while so many are in flight. Monitoring is always answered. */
export function limitCalls(app: FastifyInstance, limit: number): void {
  const inFlight = new Set<FastifyRequest>();
  app.addHook('onRequest', (call, reply, done) => {
    if (MONITORING.has(call.routeOptions.url ?? '')) return done();
    if (inFlight.size >= limit) {
      throw new Problem(503, 'overloaded', `${limit} calls are in flight. Nothing of this one was sent.`);
    }
    inFlight.add(call);
    reply.raw.once('close', () => inFlight.delete(call));
    done();
  });
  // An answer that is queued behind another on a broken connection never closes.
  app.addHook('onSend', (call, _reply, _payload, done) => {
    inFlight.delete(call);
    done();
  });
}
