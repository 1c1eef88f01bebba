import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { Kafka, logLevel } from 'kafkajs';
import { type Db, MongoClient } from 'mongodb';
import { condaPackages } from './conda.js';
import { javaBinary, kafkaClasspath, registryJar } from './java.js';
import { HOST, type Ports } from './ports.js';
import { type Command, runToEnd } from './processes.js';

export const SERVER_NAMES = ['kafka', 'registry', 'mongodb', 'redis'] as const;

export type ServerName = (typeof SERVER_NAMES)[number];

export type KafkaProperties = Record<string, string | number | boolean>;

/** A server runs in its own folder and keeps its data in this one below it. Being relative, it needs no escaping. */
export const DATA = 'data';

export interface Site {
  folder: string;
  log: string;
  ports: Ports;
  kafkaProperties: (defaults: KafkaProperties) => KafkaProperties;
}

interface Server {
  listensOn: (keyof Ports)[];
  address(ports: Ports): string;
  /** Installs and configures what is missing, and returns the command that runs the server. */
  prepare(site: Site): Promise<Command>;
  /** Repeated with `probe` while a server of ours starts. */
  initialise?(address: string): Promise<void>;
  /** Resolves only if this kind of server is at the address and ready for work. */
  probe(address: string): Promise<unknown>;
}

const PROBE_TIMEOUT_MS = 3000;
const JVM = ['-Djava.net.preferIPv4Stack=true', '-XX:+UseSerialGC', '-XX:-UsePerfData', '-XX:+ExitOnOutOfMemoryError'];
// For a JVM that does little, the optimising compiler costs more than it saves.
const LIGHT_JVM = [...JVM, '-XX:TieredStopAtLevel=1', '-Xmx256m'];

const databases = () => condaPackages('mongodb=8.3.7', 'redis-server=8.8.0');

const kafka: Server = {
  listensOn: ['kafka', 'kafkaController'],
  address: (ports) => `${HOST}:${ports.kafka}`,
  async prepare({ folder, log, ports, kafkaProperties }) {
    const classpath = ['-cp', await kafkaClasspath()];
    const java = await javaBinary();
    const defaults = singleNodeKafka(ports);
    const lines = Object.entries({ ...defaults, ...kafkaProperties(defaults) }).map((pair) => `${pair.join('=')}\n`);
    await writeFile(join(folder, 'server.properties'), lines.join(''));
    if (!existsSync(join(folder, DATA, 'meta.properties'))) {
      const format = ['format', `--cluster-id=${randomBytes(16).toString('base64url')}`, '--config=server.properties'];
      await runToEnd([java, ...LIGHT_JVM, ...classpath, 'kafka.tools.StorageTool', ...format], { cwd: folder, log });
    }
    const logging = ['defaultLogLevel=warn', 'showDateTime=true', 'dateTimeFormat=yyyy-MM-dd HH:mm:ss.SSS'].map(
      (setting) => `-Dorg.slf4j.simpleLogger.${setting}`,
    );
    return [java, ...JVM, '-Xms512m', '-Xmx1g', ...logging, ...classpath, 'kafka.Kafka', 'server.properties'];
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
      if ((await admin.describeCluster()).brokers.length === 0) throw new Error('No broker has joined yet');
    } finally {
      await admin.disconnect();
    }
  },
};

function singleNodeKafka(ports: Ports): KafkaProperties {
  return {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@${HOST}:${ports.kafkaController}`,
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'PLAINTEXT',
    listeners: `PLAINTEXT://${HOST}:${ports.kafka},CONTROLLER://${HOST}:${ports.kafkaController}`,
    'advertised.listeners': `PLAINTEXT://${HOST}:${ports.kafka}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'log.dirs': DATA,
    'auto.create.topics.enable': false,
    'group.initial.rebalance.delay.ms': 0,
    'offsets.topic.num.partitions': 1,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'share.coordinator.state.topic.replication.factor': 1,
    'share.coordinator.state.topic.min.isr': 1,
    // A killed broker cannot rejoin until its old session has expired, which takes nine seconds by default.
    'broker.session.timeout.ms': 4000,
    'broker.heartbeat.interval.ms': 500,
    'num.network.threads': 2,
    'num.io.threads': 2,
    'log.cleaner.dedupe.buffer.size': 16 * 2 ** 20,
  };
}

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

const mongodb: Server = {
  listensOn: ['mongodb'],
  // A direct connection also reaches a member in a container, which knows itself by another name.
  address: (ports) => `mongodb://${HOST}:${ports.mongodb}/?directConnection=true`,
  prepare: async ({ ports }) => [
    join(await databases(), 'bin/mongod'),
    '--replSet=rs0',
    `--bind_ip=${HOST}`,
    `--port=${ports.mongodb}`,
    `--dbpath=${DATA}`,
    '--nounixsocket',
    '--quiet',
    '--wiredTigerCacheSizeGB=1',
    '--oplogSize=1024',
    // There is no other member to hand over to.
    '--setParameter=shutdownTimeoutMillisForSignaledShutdown=0',
  ],
  initialise: (address) =>
    withMongoAdmin(address, async (admin) => {
      if ((await admin.command({ hello: 1 })).setName) return;
      await admin.command({ replSetInitiate: { _id: 'rs0', members: [{ _id: 0, host: new URL(address).host }] } });
    }),
  probe: (address) =>
    withMongoAdmin(address, async (admin) => {
      const hello = await admin.command({ hello: 1 });
      if (!hello.setName || !hello.isWritablePrimary) throw new Error('Not the primary of a replica set');
    }),
};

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

export const SERVERS: Record<ServerName, Server> = { kafka, registry, mongodb, redis };
