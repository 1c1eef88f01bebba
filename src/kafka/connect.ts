import { connect as connectPlain, isIP } from 'node:net';
import { connect as connectTls } from 'node:tls';
import kafkajs, { type Admin, type Cluster, type ISocketFactory, type Kafka } from 'kafkajs';
import type { Logger } from 'pino';
import { required } from '../collections.js';
import type { KafkaSettings } from '../config/config.js';
import { fixKafkajs } from './kafkajs-fixes.js';

const KEEP_ALIVE_MS = 30_000;

const socketFactory: ISocketFactory = ({ host, port, ssl, onConnect }) => {
  const servername = isIP(host) ? undefined : host;
  const socket = ssl
    ? connectTls({ host, port, servername, ...ssl }, onConnect)
    : connectPlain({ host, port }, onConnect);
  return socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true);
};

/** Callers retry for as long as an outage lasts, so kafkajs itself gives up soon. */
export function createKafka({ brokers, tls, sasl }: KafkaSettings, logger?: Logger): Kafka {
  fixKafkajs();
  const verbose = logger?.isLevelEnabled('debug') ?? false;
  return new kafkajs.Kafka({
    clientId: 'book-outbound',
    brokers,
    ssl: tls ?? false,
    sasl: sasl ?? undefined,
    socketFactory,
    connectionTimeout: 5_000,
    requestTimeout: 15_000,
    retry: { retries: 3, initialRetryTime: 50, maxRetryTime: 500 },
    // kafkajs logs each try of what we retry, and each step of a normal rebalance, as an error.
    logLevel: verbose ? kafkajs.logLevel.INFO : kafkajs.logLevel.NOTHING,
    logCreator: () => (entry) => logger?.debug({ error: entry.log.error as unknown }, `kafkajs: ${entry.log.message}`),
  });
}

/** Connections of their own to the brokers, without a consumer group. kafkajs types them, but keeps the factory private. */
export function openCluster(kafka: Kafka): Cluster {
  const method = Object.getOwnPropertySymbols(kafka).find((symbol) => symbol.description?.endsWith(':createCluster'));
  const create = (kafka as unknown as Record<symbol, (options: object) => Cluster>)[
    required(method, 'cluster factory')
  ];
  return required(
    create,
    'cluster factory',
  )({ metadataMaxAge: 10_000, allowAutoTopicCreation: false, isolationLevel: 1 });
}

export async function withAdmin<Result>(kafka: Kafka, work: (admin: Admin) => Promise<Result>): Promise<Result> {
  const admin = kafka.admin();
  try {
    await admin.connect();
    return await work(admin);
  } finally {
    await admin.disconnect();
  }
}
