// A namespace that exists for one run of the demo.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { pino } from 'pino';
import { setUp } from '../../apps/operations/setup/setup.js';
import { ROLES } from '../../apps/worker/roles.js';
import { startService, type Service } from '../../apps/worker/service.js';
import { required } from '../../src/collections.js';
import { loadConfig, type Config } from '../../src/config/config.js';
import { groupName, PROCESSORS, topicNames } from '../../src/contract/topics.js';
import type { Deployment } from '../../src/deployment.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { deleteGroup, deleteTopics, listTopics } from '../../src/kafka/admin.js';
import { withCluster } from '../../src/kafka/cluster.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import { connectMongo } from '../../src/mongo/connect.js';
import { connectRedis } from '../../src/redis/connect.js';
import { startSimulator, type Simulator } from '../simulator/simulator.js';
import { hasCode } from '../stack/errors.js';
import { isListening } from '../stack/ports.js';
import { supplier } from './catalogue.js';
import { openTrytonWarehouse, simulatedWarehouse, type Warehouse } from './warehouse.js';

const DEMO_DATABASE = /^(demo-[0-9a-f]{8})_outbound$/;

/** Only a namespace with this mark is ever removed. */
interface Mark {
  host: string;
  pid: number;
}

export type DemoPlatform = 'simulator' | 'tryton';

export interface Sandbox {
  deployment: Deployment;
  warehouse: Warehouse;
  /** Null when the platform is a real one. */
  simulator: Simulator | null;
  url: string;
  newCopies: ReturnType<typeof supplier>;
  /** Sends commands as an upstream service writes them. */
  send(...commands: object[]): Promise<void>;
}

/** Of the user's settings it takes only how to reach the servers and where to listen. */
export async function withSandbox<Result>(
  given: Config,
  platform: DemoPlatform,
  work: (sandbox: Sandbox) => Promise<Result>,
): Promise<Result> {
  const { kafka, registry, mongoUrl, redis, http } = given;
  const own = loadConfig({ OUTBOUND_NAMESPACE: `demo-${randomBytes(4).toString('hex')}`, OUTBOUND_BRIDGE_PORT: '0' });
  // A worker or another demo may have the usual port.
  const port = http.port === own.http.port && (await isListening(http.port)) ? 0 : http.port;
  const config = { ...own, kafka, registry, mongoUrl, redis, http: { ...http, port } };

  // Another demo may be removing the same one.
  for (const namespace of await markAndFindAbandoned(config)) await remove({ ...config, namespace }).catch(() => {});
  let result: Result;
  try {
    await setUp(config);
    result = await withService(
      config,
      platform,
      work,
      pino({ level: given.logLevel === 'debug' ? 'debug' : 'silent' }, process.stderr),
    );
  } catch (error) {
    // The first failure is the one to report, and the next run removes what is left.
    await remove(config).catch(() => {});
    throw error;
  }
  await remove(config);
  return result;
}

async function withService<Result>(
  config: Config,
  platform: DemoPlatform,
  work: (sandbox: Sandbox) => Promise<Result>,
  logger: pino.Logger,
) {
  const tryton = platform === 'tryton' ? await openTrytonWarehouse(logger) : null;
  let service: Service<Simulator> | undefined;
  try {
    const { platforms, calls } = tryton ? loadConfig(tryton.settings) : config;
    service = await startService(
      { ...config, platforms, calls },
      {
        roles: ROLES,
        simulator: tryton ? undefined : startSimulator,
        logger,
      },
    );
    const { deployment, simulator, url } = service;
    return await work({
      deployment,
      warehouse: tryton?.warehouseOf(deployment) ?? simulatedWarehouse(required(simulator, 'simulator'), deployment),
      simulator,
      url,
      newCopies: supplier(),
      async send(...commands) {
        await deployment.gateway.send(
          'commands',
          commands.map((command) => toCommandRecord(parseCommand(command))),
        );
      },
    });
  } finally {
    await service?.stop();
    await tryton?.close();
  }
}

/** Marks this run's namespace, and lists those of demos on this machine that were killed before they could clear up. */
async function markAndFindAbandoned(config: Config): Promise<string[]> {
  const { client, db } = await connectMongo(config);
  try {
    await db.collection<Mark>('demo').insertOne({ host: hostname(), pid: process.pid });
    const abandoned: string[] = [];
    for (const { name } of (await db.admin().listDatabases({ nameOnly: true })).databases) {
      const namespace = DEMO_DATABASE.exec(name)?.[1];
      const mark =
        namespace &&
        (await client
          .db(name)
          .collection<Mark>('demo')
          .findOne({ host: hostname() })
          .catch(() => null));
      if (mark && !isAlive(mark.pid)) abandoned.push(namespace);
    }
    return abandoned;
  } finally {
    await client.close();
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}

async function remove(config: Config): Promise<void> {
  await Promise.all([removeTopics(config), removeSubjects(config), removeKeys(config)]);
  // The mark goes last.
  await removeDatabase(config);
}

async function removeDatabase(config: Config): Promise<void> {
  const mongo = await connectMongo(config);
  try {
    await dropDatabase(mongo.db);
  } finally {
    await mongo.client.close();
  }
}

function removeTopics({ kafka, namespace }: Config): Promise<void> {
  return withCluster(kafka, async (cluster) => {
    // Kafka refuses a group that never formed, and expires an empty one by itself.
    await Promise.allSettled(PROCESSORS.map((name) => deleteGroup(cluster, groupName(namespace, name))));
    const topics = (await listTopics(cluster)).filter((topic) => topic.startsWith(`${namespace}.`));
    if (topics.length > 0) await deleteTopics(cluster, topics);
  });
}

/** A registry may forbid deleting, and a subject is small, so its answers do not matter. */
async function removeSubjects({ registry: { url, credentials }, namespace }: Config): Promise<void> {
  const login = credentials && Buffer.from(`${credentials.username}:${credentials.password}`).toString('base64');
  const headers: Record<string, string> = login ? { authorization: `Basic ${login}` } : {};
  for (const topic of Object.values(topicNames(namespace))) {
    const signal = AbortSignal.timeout(10_000);
    await (await fetch(`${url}/subjects/${topic}-value`, { method: 'DELETE', headers, signal })).body?.cancel();
  }
}

async function removeKeys({ redis: settings, namespace }: Config): Promise<void> {
  const redis = await connectRedis(settings);
  try {
    // The demo runs without Redis too.
    if (redis.status !== 'ready') return;
    for (const node of 'nodes' in redis ? redis.nodes('master') : [redis]) {
      for await (const keys of node.scanStream({ match: `${namespace}:*`, count: 1_000 })) {
        await Promise.all((keys as string[]).map((key) => redis.unlink(key)));
      }
    }
  } finally {
    redis.disconnect();
  }
}
