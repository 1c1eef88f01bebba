import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Redis } from 'ioredis';
import { Kafka, logLevel } from 'kafkajs';
import { type Db, MongoClient } from 'mongodb';
import { condaPackages } from './conda.js';
import { javaBinary, kafkaClasspath, registryJar } from './java.js';
import { HOST, type Ports } from './ports.js';
import { type Command, runToEnd } from './processes.js';

export const SERVER_NAMES = ['kafka', 'registry', 'mongodb', 'redis'] as const;

/** Those of a replicated stack. Any other has only the first of each. */
export const BROKERS = ['kafka', 'kafka2', 'kafka3'] as const;
export const MEMBERS = ['mongodb', 'mongodb2', 'mongodb3'] as const;
export const REPLICATED_NAMES = [...BROKERS, 'registry', ...MEMBERS, 'redis'] as const;

export type ServerName = (typeof REPLICATED_NAMES)[number];
type BrokerName = (typeof BROKERS)[number];

export type KafkaProperties = Record<string, string | number | boolean>;

/** A server runs in its own folder and keeps its data in this one below it. Being relative, it needs no escaping. */
export const DATA = 'data';

export interface Site {
  folder: string;
  log: string;
  ports: Ports;
  replicated: boolean;
  kafkaProperties: (defaults: KafkaProperties) => KafkaProperties;
}

interface Server {
  listensOn: (keyof Ports)[];
  address(ports: Ports): string;
  /** Installs and configures what is missing, and returns the command that runs the server. */
  prepare(site: Site): Promise<Command>;
  /** Repeated with `probe` while a server of ours starts. */
  initialise?(site: Site): Promise<void>;
  /** Resolves only if this kind of server is at the address and ready for work. */
  probe(address: string): Promise<unknown>;
}

const PROBE_TIMEOUT_MS = 3000;
const JVM = ['-Djava.net.preferIPv4Stack=true', '-XX:+UseSerialGC', '-XX:-UsePerfData', '-XX:+ExitOnOutOfMemoryError'];
// For a JVM that does little, the optimising compiler costs more than it saves.
const LIGHT_JVM = [...JVM, '-XX:TieredStopAtLevel=1', '-Xmx256m'];

const databases = () => condaPackages('mongodb=8.3.7', 'redis-server=8.8.0');

const kafka = (name: BrokerName): Server => ({
  listensOn: [name, `${name}Controller`],
  address: (ports) => `${HOST}:${ports[name]}`,
  async prepare({ folder, log, ports, replicated, kafkaProperties }) {
    const classpath = ['-cp', await kafkaClasspath()];
    const java = await javaBinary();
    const defaults = {
      ...brokerProperties(name, replicated ? BROKERS : [name], ports),
      ...(replicated ? REPLICATED : ALONE),
    };
    const lines = Object.entries({ ...defaults, ...kafkaProperties(defaults) }).map((pair) => `${pair.join('=')}\n`);
    await writeFile(join(folder, 'server.properties'), lines.join(''));
    if (!existsSync(join(folder, DATA, 'meta.properties'))) {
      // The brokers of one home must come to the same id.
      const clusterId = createHash('sha256').update(dirname(folder)).digest().toString('base64url', 0, 16);
      const format = ['format', `--cluster-id=${clusterId}`, '--config=server.properties'];
      await runToEnd([java, ...LIGHT_JVM, ...classpath, 'kafka.tools.StorageTool', ...format], { cwd: folder, log });
    }
    const logging = ['defaultLogLevel=warn', 'showDateTime=true', 'dateTimeFormat=yyyy-MM-dd HH:mm:ss.SSS'].map(
      (setting) => `-Dorg.slf4j.simpleLogger.${setting}`,
    );
    const jvm = replicated ? [...LIGHT_JVM, '-Xmx512m'] : [...JVM, '-Xms512m', '-Xmx1g'];
    return [java, ...jvm, ...logging, ...classpath, 'kafka.Kafka', 'server.properties'];
  },
  async probe(address) {
    const admin = new Kafka({
      brokers: [address],
      logLevel: logLevel.NOTHING,
      requestTimeout: PROBE_TIMEOUT_MS,
      retry: { retries: 0 },
    }).admin();
    try {
      await admin.connect();
      const { brokers } = await admin.describeCluster();
      if (!brokers.some(({ port }) => address.endsWith(`:${port}`))) throw new Error('It has not joined yet');
    } finally {
      await admin.disconnect();
    }
  },
});

function brokerProperties(name: BrokerName, all: readonly BrokerName[], ports: Ports): KafkaProperties {
  const controller = (broker: BrokerName) => `${HOST}:${ports[`${broker}Controller`]}`;
  return {
    'process.roles': 'broker,controller',
    'node.id': all.indexOf(name) + 1,
    'controller.quorum.voters': all.map((broker, index) => `${index + 1}@${controller(broker)}`).join(),
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'PLAINTEXT',
    listeners: `PLAINTEXT://${HOST}:${ports[name]},CONTROLLER://${controller(name)}`,
    'advertised.listeners': `PLAINTEXT://${HOST}:${ports[name]}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'log.dirs': DATA,
    'auto.create.topics.enable': false,
    'group.initial.rebalance.delay.ms': 0,
    'transaction.state.log.num.partitions': 1,
    'num.network.threads': 2,
    'num.io.threads': 2,
    'log.cleaner.dedupe.buffer.size': 16 * 2 ** 20,
  };
}

const ALONE: KafkaProperties = {
  'offsets.topic.num.partitions': 1,
  'offsets.topic.replication.factor': 1,
  'transaction.state.log.replication.factor': 1,
  'transaction.state.log.min.isr': 1,
  'share.coordinator.state.topic.replication.factor': 1,
  'share.coordinator.state.topic.min.isr': 1,
  // A killed broker cannot rejoin until its old session has expired, which takes nine seconds by default.
  'broker.session.timeout.ms': 4000,
  'broker.heartbeat.interval.ms': 500,
};

/** The timing is Kafka's own, so that a failover takes as long as it does elsewhere. */
const REPLICATED: KafkaProperties = { 'offsets.topic.num.partitions': 6, 'min.insync.replicas': 2 };

const registry: Server = {
  listensOn: ['registry'],
  address: (ports) => `http://${HOST}:${ports.registry}/apis/ccompat/v6`,
  async prepare({ ports }) {
    const jar = await registryJar();
    return [
      await javaBinary(),
      ...LIGHT_JVM,
      `-Dquarkus.http.host=${HOST}`,
      `-Dquarkus.http.port=${ports.registry}`,
      // Records in Kafka name their schema by id, so the ids must be on disk before they are handed out.
      `-Dquarkus.datasource.jdbc.url=jdbc:h2:file:./${DATA}/registry;WRITE_DELAY=0`,
      '-Dregistry.rules.global.compatibility=BACKWARD',
      '-Dregistry.rules.global.validity=FULL',
      '-jar',
      jar,
    ];
  },
  async probe(address) {
    const response = await fetch(`${address}/subjects`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    if (!Array.isArray(await response.json())) throw new Error(`The registry answered ${response.status}`);
  },
};

// A direct connection also reaches a member in a container, which knows itself by another name.
const directUrl = (port: number) => `mongodb://${HOST}:${port}/?directConnection=true`;

const mongodb = (name: (typeof MEMBERS)[number]): Server => ({
  listensOn: [name],
  address: (ports) => directUrl(ports[name]),
  prepare: async ({ ports, replicated }) => [
    join(await databases(), 'bin/mongod'),
    '--replSet=rs0',
    `--bind_ip=${HOST}`,
    `--port=${ports[name]}`,
    `--dbpath=${DATA}`,
    '--nounixsocket',
    '--quiet',
    `--wiredTigerCacheSizeGB=${replicated ? 0.5 : 1}`,
    '--oplogSize=1024',
    // The whole stack stops at once, so there is no other member to hand over to.
    '--setParameter=shutdownTimeoutMillisForSignaledShutdown=0',
  ],
  initialise: ({ ports, replicated }) =>
    withMongoAdmin(directUrl(ports[name]), async (admin) => {
      if (name !== MEMBERS[0] || (await admin.command({ hello: 1 })).setName) return;
      const members = (replicated ? MEMBERS : [name]).map((member, _id) => ({ _id, host: `${HOST}:${ports[member]}` }));
      // As the runbook advises. The defaults double the time that a hung primary costs.
      const settings = { catchUpTimeoutMillis: 2_000, heartbeatIntervalMillis: 500 };
      await admin.command({ replSetInitiate: { _id: 'rs0', members, settings } });
    }),
  probe: (address) =>
    withMongoAdmin(address, async (admin) => {
      const hello = await admin.command({ hello: 1 });
      const follows = Boolean(hello.secondary && hello.primary && hello.primary !== hello.me);
      if (!hello.setName || !(hello.isWritablePrimary || follows)) throw new Error('Not in a set that has a primary');
    }),
});

async function withMongoAdmin(address: string, work: (admin: Db) => Promise<void>): Promise<void> {
  const client = new MongoClient(address, { serverSelectionTimeoutMS: PROBE_TIMEOUT_MS });
  try {
    await work(client.db('admin'));
  } finally {
    await client.close();
  }
}

const redis: Server = {
  listensOn: ['redis'],
  address: (ports) => `redis://${HOST}:${ports.redis}`,
  async prepare({ ports }) {
    return [join(await databases(), 'bin/redis-server'), '--bind', HOST, '--port', `${ports.redis}`, '--dir', DATA];
  },
  async probe(address) {
    const client = new Redis(address, { retryStrategy: null, commandTimeout: PROBE_TIMEOUT_MS });
    // The same error rejects the ping.
    client.on('error', () => {});
    try {
      await client.ping();
    } finally {
      client.disconnect();
    }
  },
};

export const SERVERS: Record<ServerName, Server> = {
  kafka: kafka('kafka'),
  kafka2: kafka('kafka2'),
  kafka3: kafka('kafka3'),
  registry,
  mongodb: mongodb('mongodb'),
  mongodb2: mongodb('mongodb2'),
  mongodb3: mongodb('mongodb3'),
  redis,
};
