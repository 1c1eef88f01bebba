import { Cluster, Redis } from 'ioredis';
import type { Config } from '../config/config.js';

const TIMEOUT_MS = 2_000;

const OPTIONS = {
  // Matching can do without Redis, so a command fails at once rather than wait for it.
  enableOfflineQueue: false,
  maxRetriesPerRequest: 0,
  connectTimeout: TIMEOUT_MS,
  commandTimeout: TIMEOUT_MS,
  // A silent connection is given up, or it would keep every unanswered command and never find the server's successor.
  socketTimeout: TIMEOUT_MS,
  // SNs that were entered again would be refused as somebody else's.
  autoResendUnfulfilledCommands: false,
};

const reconnectAfter = (tries: number) => Math.min(tries * 100, 1_000);

/** Resolves when Redis is ready or has failed once. It keeps reconnecting either way. */
export async function connectRedis({ url, cluster }: Config['redis']): Promise<Redis | Cluster> {
  const redis = cluster
    ? clusterAt(new URL(url))
    : new Redis(url, { ...OPTIONS, lazyConnect: true, retryStrategy: reconnectAfter });
  // Failures show where commands are used.
  redis.on('error', () => {});
  await redis.connect().catch(() => {});
  return redis;
}

function clusterAt({ hostname, port, protocol, username, password }: URL): Cluster {
  const { enableOfflineQueue, ...perNode } = OPTIONS;
  return new Cluster([{ host: hostname, port: Number(port || 6379) }], {
    enableOfflineQueue,
    lazyConnect: true,
    clusterRetryStrategy: reconnectAfter,
    // A certificate names the host, not its address.
    dnsLookup: (host, done) => done(null, host),
    redisOptions: {
      ...perNode,
      tls: protocol === 'rediss:' ? {} : undefined,
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
    },
  });
}

/** A new epoch, or a database that was set up afresh, never sees the keys of the one before. */
export function redisPrefix(namespace: string | null, { token, epoch }: { token: string; epoch: number }): string {
  return `${namespace ? `${namespace}:` : ''}outbound:${token}.${epoch}`;
}
