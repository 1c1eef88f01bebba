import type { Logger } from 'pino';
import type { Connection } from '../../processors/dispatch/index.js';
import { RedisDedupSet } from '../../processors/matching/index.js';
import { groupName, TOPICS, type ProcessorName } from '../../src/contract/topics.js';
import { within } from '../../src/deadline.js';
import type { Deployment } from '../../src/deployment.js';
import { systemClock } from '../../src/engine/clock.js';
import { Runner, type ProcessorHealth } from '../../src/engine/runner.js';
import type { StepReport, Surroundings } from '../../src/engine/surroundings.js';
import { GuardedStore, refuseIfBehind } from '../../src/guarded-store.js';
import { THROTTLED } from '../../src/kafka/cluster.js';
import { GroupMembership } from '../../src/kafka/membership.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer } from '../../src/kafka/writer.js';
import { CommitProbe } from '../../src/mongo/probe.js';
import { connectRedis, redisPrefix } from '../../src/redis/connect.js';
import { createProcessors } from './processors.js';

const LAST_LOOK_MS = 1_000;

export interface WorkerOptions {
  processors: ProcessorName[];
  /** Needed by dispatch only. */
  platforms: ReadonlyMap<string, Connection>;
  logger: Logger;
  onStep: (report: StepReport) => void;
  /** A processor has stopped and needs a person. The others go on. */
  onHalt: (processor: ProcessorName, error: unknown) => void;
}

export interface Worker {
  health(): Partial<Record<ProcessorName, ProcessorHealth>>;
  /** Finishes the steps under way, publishes their outboxes and leaves the groups. */
  stop(): Promise<void>;
}

/** Runs processors on the real servers. */
export async function startWorker(deployment: Deployment, options: WorkerOptions): Promise<Worker> {
  const { config, layout, topics, gateway } = deployment;
  const { logger, platforms, onStep, onHalt } = options;
  const codec = await gateway.registry.codecFor(TOPICS, topics);
  const redis = options.processors.includes('matching') ? await connectRedis(config.redis) : null;
  const store = new GuardedStore(deployment);
  const probe = options.processors.length > 0 ? await CommitProbe.start(deployment, logger) : null;
  const shared = {
    store,
    changelog: store.changelog,
    clock: probe?.clock ?? systemClock,
    codec,
    layout,
    topics,
    logger,
    onStep,
  };
  const dedup = redis ? new RedisDedupSet(redis, redisPrefix(config.namespace, layout), logger) : undefined;
  const processors = createProcessors(deployment, { dedup, platforms });
  const neighbours: Surroundings['neighbours'] = new Map();

  const running = options.processors.map((name) => {
    // A broker answers a connection's requests one at a time, so each processor has its own.
    const writer = new Writer(gateway.kafka);
    const log: Surroundings['log'] = {
      reader: (topic, cursors) => new TopicReader(gateway.kafka, topics[topic], cursors, layout.partitions),
      send: async (records) =>
        void (await writer.send(
          records.map(({ topic, partition, key, value }) => ({ topic: topics[topic], partition, key, value })),
        )),
    };
    const group = {
      groupId: groupName(config.namespace, name),
      inbox: name,
      topics,
      sessionTimeoutMs: config.sessionTimeoutMs,
      fitness: () => probe?.fitness ?? 'fit',
    };
    const membership = new GroupMembership(gateway.kafka, group, logger.child({ processor: name }));
    const runner = new Runner(processors[name], membership, {
      ...shared,
      log,
      neighbours,
    });
    const finished = runner
      .run()
      .catch((error: unknown) => onHalt(name, error))
      .then(() => Promise.allSettled([membership.close(), writer.close()]));
    return { name, runner, finished };
  });

  function healthOf({ health }: Runner<unknown>): ProcessorHealth {
    if (health.status === 'stopped') return health;
    if (probe?.problem) return { ...health, status: 'waiting', problem: probe.problem };
    const isSlowed =
      gateway.kafka.isThrottled && health.partitions.length > 0 && health.problem?.includes('Kafka: No answer');
    return isSlowed ? { ...health, status: 'running', problem: THROTTLED } : health;
  }

  return {
    health: () => Object.fromEntries(running.map(({ name, runner }) => [name, healthOf(runner)])),
    async stop() {
      probe?.stop();
      for (const { runner } of running) runner.stop();
      await Promise.allSettled(running.map((one) => one.finished));
      await store.topic.close();
      // The database then vouches for the whole changelog, however long the workers stay stopped.
      if (running.length > 0) await within(LAST_LOOK_MS, () => refuseIfBehind(deployment)).catch(() => {});
      redis?.disconnect();
    },
  };
}
