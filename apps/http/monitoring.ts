import type { FastifyInstance, FastifyReply } from 'fastify';
import { Registry } from 'prom-client';
import type { Deployment } from '../../src/deployment.js';
import type { ProcessorHealth } from '../../src/engine/runner.js';
import type { StepReport } from '../../src/engine/surroundings.js';
import type { CallWatcher } from '../../src/platform/gate.js';
import type { Worker } from '../worker/worker.js';
import { addDeploymentMetrics, addPlatformMetrics, addProcessMetrics } from './metrics.js';

export interface Watched {
  deployment: Deployment;
  health: Worker['health'];
}

/** Adds /healthz, /readyz and /metrics. `onStep` must hear of every step of this process. */
export function addMonitoring(
  app: FastifyInstance,
  { deployment, health }: Watched,
): { onStep: (report: StepReport) => void; onCall: CallWatcher['onCall'] } {
  function probe(reply: FastifyReply, isGood: (status: ProcessorHealth['status']) => boolean) {
    const processors = health();
    const ok = Object.values(processors).every(({ status }) => isGood(status));
    return reply
      .code(ok ? 200 : 503)
      .header('cache-control', 'no-store')
      .send({ ok, processors });
  }
  // A restart does not help a worker that waits for a server, so only readiness minds that.
  app.get('/healthz', (_request, reply) => probe(reply, (status) => status !== 'stopped'));
  app.get('/readyz', (_request, reply) => probe(reply, (status) => status === 'running'));

  const registry = new Registry();
  const onStep = addProcessMetrics(registry, health);
  const refresh = addDeploymentMetrics(registry, deployment);
  app.get('/metrics', async (_request, reply) => {
    await refresh();
    return reply.type(registry.contentType).send(await registry.metrics());
  });
  return { onStep, onCall: addPlatformMetrics(registry) };
}
