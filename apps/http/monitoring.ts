import type { FastifyInstance, FastifyReply } from 'fastify';
import { Registry } from 'prom-client';
import { within } from '../../src/deadline.js';
import type { Deployment } from '../../src/deployment.js';
import type { ProcessorHealth } from '../../src/engine/runner.js';
import type { StepReport } from '../../src/engine/surroundings.js';
import { messageOf } from '../../src/errors.js';
import { shared } from '../operations/queries/freshness.js';
import type { PlatformReport } from '../operations/queries/platform-health.js';
import type { OnCall } from '../worker/platform-report.js';
import type { Role } from '../worker/roles.js';
import type { Worker } from '../worker/worker.js';
import { addDeploymentMetrics, addPlatformMetrics, addProcessMetrics } from './metrics.js';

const PATIENCE_MS = 2_000;

export interface Watched {
  deployment: Deployment;
  health: Worker['health'];
}

/** Adds /healthz, /readyz and /metrics. `onStep` must hear of every step of this process. */
export function addMonitoring(
  app: FastifyInstance,
  { deployment, health, platforms, roles }: Watched & { platforms: () => PlatformReport[]; roles: readonly Role[] },
): { onStep: (report: StepReport) => void; onCall: OnCall } {
  function probe(reply: FastifyReply, isGood: (status: ProcessorHealth['status']) => boolean, problem?: string) {
    const processors = health();
    const { ignore } = reply.request.query as { ignore?: unknown };
    const passes = ({ status }: ProcessorHealth) => isGood(status) || (status === 'stopped' && ignore === status);
    const ok = !problem && Object.values(processors).every(passes);
    // Another worker would do no better with a platform that fails, so it is only named.
    const failing = platforms().map(({ name, failing, feed }) => ({ name, cause: (failing ?? feed)?.cause }));
    return reply
      .code(ok ? 200 : 503)
      .header('cache-control', 'no-store')
      .send({ ok, processors, problem, ...(failing.length > 0 && { failingPlatforms: failing }) });
  }
  // A restart does not help a worker that waits for a server, so only readiness minds that.
  app.get('/healthz', (_request, reply) => probe(reply, (status) => status !== 'stopped'));
  // A processor that has partitions notices by itself that a server is away.
  const askServers = shared(() => whyUnready(deployment, roles));
  const hasPartitions = () => Object.values(health()).some(({ partitions }) => partitions.length > 0);
  app.get('/readyz', async (_request, reply) =>
    probe(reply, (status) => status === 'running', hasPartitions() ? undefined : await askServers()),
  );

  const registry = new Registry();
  const onStep = addProcessMetrics(registry, health);
  const refresh = addDeploymentMetrics(registry, deployment);
  app.get('/metrics', async (_request, reply) => {
    await refresh();
    return reply.type(registry.contentType).send(await registry.metrics());
  });
  return { onStep, onCall: addPlatformMetrics(registry, deployment.config.platforms) };
}

async function whyUnready({ gateway, db }: Deployment, roles: readonly Role[]): Promise<string | undefined> {
  const ask = (server: string, question: () => Promise<unknown>) =>
    within(PATIENCE_MS, question).then(
      () => undefined,
      (error: unknown) => `Waiting for ${server}: ${messageOf(error)}`,
    );
  const problems = await Promise.all([
    ask('Kafka', () => gateway.kafka.metadata([])),
    roles.includes('api') ? ask('MongoDB', () => db.command({ ping: 1 })) : undefined,
  ]);
  return problems.find(Boolean);
}
