import type { FastifyInstance, FastifyReply } from 'fastify';
import { Registry } from 'prom-client';
import type { Deployment } from '../../src/deployment.js';
import type { ProcessorHealth } from '../../src/engine/runner.js';
import type { StepReport } from '../../src/engine/surroundings.js';
import type { PlatformReport } from '../operations/queries/platform-health.js';
import type { OnCall } from '../worker/platform-report.js';
import type { Worker } from '../worker/worker.js';
import { addDeploymentMetrics, addPlatformMetrics, addProcessMetrics } from './metrics.js';

export interface Watched {
  deployment: Deployment;
  health: Worker['health'];
}

/** Adds /healthz, /readyz and /metrics. `onStep` must hear of every step of this process. */
export function addMonitoring(
  app: FastifyInstance,
  { deployment, health, platforms }: Watched & { platforms: () => PlatformReport[] },
): { onStep: (report: StepReport) => void; onCall: OnCall } {
  function probe(reply: FastifyReply, isGood: (status: ProcessorHealth['status']) => boolean) {
    const processors = health();
    const ok = Object.values(processors).every(({ status }) => isGood(status));
    // Another worker would do no better with a platform that fails, so it is only named.
    const failing = platforms().map(({ name, failing, feed }) => ({ name, cause: (failing ?? feed)?.cause }));
    return reply
      .code(ok ? 200 : 503)
      .header('cache-control', 'no-store')
      .send({ ok, processors, ...(failing.length > 0 && { failingPlatforms: failing }) });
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
  return { onStep, onCall: addPlatformMetrics(registry, deployment.config.platforms) };
}
