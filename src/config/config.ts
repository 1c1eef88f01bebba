import { createSecureContext } from 'node:tls';
import { parseEnv } from 'node:util';
import type { SASLOptions } from 'kafkajs';
import { ActionNeeded, messageOf } from '../errors.js';
import { tokenSource } from '../kafka/oauth.js';
import { PREFIX, readNamedFile, SETTING_VARIABLES, valueIn, type Environment } from './environment.js';
import { platformsOf } from './platforms.js';
import { SETTINGS, type Settings } from './settings.js';
import { tokensOf } from './tokens.js';

export interface KafkaSettings {
  brokers: string[];
  tls: { ca?: string; cert?: string; key?: string; passphrase?: string } | null;
  sasl: SASLOptions | null;
}

export interface RegistrySettings {
  url: string;
  credentials: { username: string; password: string } | null;
}

/** All that is needed to use the public topics. */
export interface BrokerSettings {
  namespace: string | null;
  kafka: KafkaSettings;
  registry: RegistrySettings;
}

export type Config = ReturnType<typeof configFrom>;

/** The environment wins over the file that OUTBOUND_CONFIG names. Throws one error that lists every wrong setting. */
export function loadConfig(environment: Environment = process.env): Config {
  const file = environment.OUTBOUND_CONFIG;
  const fromFile = file ? (parseEnv(readNamedFile(`${PREFIX}CONFIG`, file).replace(/^\ufeff/, '')) as Environment) : {};
  const unknown = Object.keys(fromFile).filter((key) => !SETTING_VARIABLES.includes(key));
  if (unknown.length > 0) throw new ActionNeeded(`${file} has unknown settings: ${unknown.join(', ')}.`);

  const given = Object.keys(SETTINGS.shape).map((key) => [
    key,
    valueIn(environment, PREFIX + key) ?? valueIn(fromFile, PREFIX + key),
  ]);
  const { data, error } = SETTINGS.safeParse(Object.fromEntries(given));
  if (data) return configFrom(data);
  // The values stay out of the message, since some are secrets.
  throw new ActionNeeded(error.issues.map(({ path, message }) => `${PREFIX}${path.join('.')}: ${message}`).join('\n'));
}

function configFrom(settings: Settings) {
  const broker: BrokerSettings = {
    namespace: settings.NAMESPACE ?? null,
    kafka: {
      brokers: settings.KAFKA_BROKERS,
      tls: kafkaTlsOf(settings),
      sasl: saslOf(settings),
    },
    registry: {
      url: settings.REGISTRY_URL,
      credentials: credentialsOf('REGISTRY', settings.REGISTRY_USERNAME, settings.REGISTRY_PASSWORD),
    },
  };
  return {
    ...broker,
    logLevel: settings.LOG_LEVEL,
    sessionTimeoutMs: settings.KAFKA_SESSION_TIMEOUT,
    replication: {
      replicas: settings.KAFKA_REPLICATION_FACTOR ?? null,
      minInSync: settings.KAFKA_MIN_INSYNC_REPLICAS ?? null,
    },
    mongoUrl: settings.MONGO_URL,
    redis: { url: settings.REDIS_URL, cluster: settings.REDIS_CLUSTER },
    http: {
      host: settings.HTTP_HOST,
      port: settings.HTTP_PORT,
      maxCalls: settings.HTTP_MAX_CALLS,
      tokens: tokensOf(settings),
    },
    apiUrl: settings.API_URL ?? null,
    bridge: { host: settings.BRIDGE_HOST, port: settings.BRIDGE_PORT },
    subscribers: settings.SUBSCRIBERS,
    platforms: platformsOf(settings),
    calls: {
      timeoutMs: settings.PLATFORM_TIMEOUT,
      pollMs: settings.PLATFORM_POLL,
      concurrency: settings.PLATFORM_CONCURRENCY,
    },
    businessTypes: settings.BUSINESS_TYPES,
    defaultWarehouse: settings.DEFAULT_WAREHOUSE,
    grades: settings.GRADES,
    shopEans: settings.SHOP_EANS,
    searchKey: settings.SEARCH_KEY ?? null,
    longPauseMs: settings.LONG_PAUSE,
    eraseAfterMs: settings.ERASE_AFTER ?? null,
    purgeAfterMs: settings.PURGE_AFTER,
    levelSweepMs: settings.LEVEL_SWEEP,
  };
}

function saslOf(settings: Settings): SASLOptions | null {
  const { KAFKA_SASL_MECHANISM: mechanism, KAFKA_OAUTH_URL: url, KAFKA_OAUTH_SCOPE: scope } = settings;
  const login = credentialsOf('KAFKA', settings.KAFKA_USERNAME, settings.KAFKA_PASSWORD);
  if (mechanism !== 'oauthbearer' && !url) return login && { mechanism, ...login };
  if (mechanism === 'oauthbearer' && url && login)
    return { mechanism, oauthBearerProvider: tokenSource({ url, scope, ...login }) };
  const others = ['OAUTH_URL', 'USERNAME', 'PASSWORD'].map((name) => `${PREFIX}KAFKA_${name}`).join(', ');
  throw new ActionNeeded(`For OAuth, set ${PREFIX}KAFKA_SASL_MECHANISM=oauthbearer and all of ${others}.`);
}

function kafkaTlsOf(settings: Settings): KafkaSettings['tls'] {
  const [ca, cert, key] = (['KAFKA_CA_FILE', 'KAFKA_CERT_FILE', 'KAFKA_KEY_FILE'] as const).map(
    (name) => settings[name] && readNamedFile(PREFIX + name, settings[name]),
  );
  if (cert === undefined && key === undefined) return ca ? { ca } : settings.KAFKA_TLS ? {} : null;
  const files = `${PREFIX}KAFKA_CERT_FILE and ${PREFIX}KAFKA_KEY_FILE`;
  if (!cert || !key) throw new ActionNeeded(`Set both ${files} to PEM files, or neither.`);
  const tls = { ca, cert, key, passphrase: settings.KAFKA_KEY_PASSWORD };
  try {
    createSecureContext(tls);
  } catch (error) {
    const hint = `They must be a certificate and its key, with ${PREFIX}KAFKA_KEY_PASSWORD if that is encrypted.`;
    throw new ActionNeeded(`Cannot use ${files}: ${messageOf(error)}. ${hint}`);
  }
  return tls;
}

function credentialsOf(server: string, username: string | undefined, password: string | undefined) {
  if (username !== undefined && password !== undefined) return { username, password };
  if (username === undefined && password === undefined) return null;
  throw new ActionNeeded(`Set both ${PREFIX}${server}_USERNAME and ${PREFIX}${server}_PASSWORD, or neither.`);
}
