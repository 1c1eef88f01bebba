// Every setting, by its name in the environment less "OUTBOUND_". docs/configuration.md describes them.
import { z } from 'zod';
import { DEFAULT_BUSINESS_TYPES, DEFAULT_GRADES, PURCHASE, type BusinessType } from '../business-types.js';
import { LIMITS } from '../contract/limits.js';
import { id } from '../input/fields.js';

const UNITS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Null unless the text is a whole number and a unit. */
export function parseDuration(text: string): number | null {
  const [, count, unit = ''] = /^(\d{1,12}) ?(ms|s|m|h|d)$/.exec(text) ?? [];
  return count === undefined ? null : Number(count) * (UNITS[unit] ?? NaN);
}

const DURATION = 'must be a duration such as 500ms, 30s, 6m, 2h or 14d';
const duration = (least = 1, mostDays = 366) =>
  z
    .string(DURATION)
    .transform(parseDuration)
    .pipe(
      z
        .number(DURATION)
        .min(least, `must be at least ${least}ms`)
        .max(mostDays * 86_400_000, `must be at most ${mostDays}d`),
    );
const count = (least: number, most: number) => {
  const message = `must be a whole number from ${least} to ${most}`;
  return z.coerce.number(message).int(message).min(least, message).max(most, message);
};
const flag = z.stringbool('must be true or false');
const list = z.string().transform((text) => text.split(',').map((item) => item.trim()));
const url = (...protocols: string[]) =>
  z.string().refine((text) => URL.canParse(text) && protocols.includes(new URL(text).protocol.slice(0, -1)), {
    error: `must be a URL that begins with ${protocols.map((protocol) => `${protocol}://`).join(' or ')}`,
  });
const endpoint = url('http', 'https').refine(
  (text) => !/^[^/]*\/\/[^/]*@/.test(text),
  'must not contain credentials, which have settings of their own',
);
const httpUrl = endpoint.transform((text) => text.replace(/\/+$/, ''));
const name = z
  .string()
  .normalize('NFC')
  .regex(/^\P{Cc}{1,40}$/u, 'must have 1 to 40 characters');
const token = z.string().regex(/^[\x21-\x7e]{16,}$/, 'must have at least 16 characters, and no spaces');

const businessType = z.strictObject({
  condition: z.enum(['good', 'defective']).optional(),
  hold: duration().optional(),
  longestHold: duration().optional(),
  backorder: duration().optional(),
  packingWindow: duration(0).optional(),
  packageSize: count(1, LIMITS.copiesPerPackage).optional(),
});

const json = (example: string) =>
  z.string().transform((text, context): unknown => {
    try {
      return JSON.parse(text);
    } catch {
      context.addIssue(`must be JSON, such as ${example}`);
      return z.NEVER;
    }
  });

const namedToken = z.strictObject({
  token: list.pipe(z.array(token)),
  readOnly: z.boolean().optional(),
  source: id.optional(),
});

const platformOptions = z.record(z.string(), z.unknown());
const platform = z.strictObject({
  adapter: z.string().default('http'),
  url: httpUrl.optional(),
  token: z.string().optional(),
  webhookSecret: list.default([]),
  options: platformOptions.default({}),
});

const subscriber = z.strictObject({
  url: url('http', 'https'),
  secret: list,
  source: id.optional(),
  types: z.array(z.string()).min(1, 'must name a type, or be left out').optional(),
});

const businessTypes = json('{"purchase":{"hold":"15m"}}')
  .pipe(z.record(name, businessType))
  .transform((given) => {
    const types = new Map(DEFAULT_BUSINESS_TYPES);
    for (const [key, { condition, hold, longestHold, backorder, packingWindow, packageSize }] of Object.entries(
      given,
    )) {
      const base = types.get(key) ?? PURCHASE;
      types.set(key, {
        condition: condition ?? base.condition,
        holdMs: hold ?? base.holdMs,
        longestHoldMs: longestHold ?? Math.max(hold ?? 0, base.longestHoldMs),
        backorderMs: backorder ?? base.backorderMs,
        packingWindowMs: packingWindow ?? base.packingWindowMs,
        packageSize: packageSize ?? base.packageSize,
      });
    }
    return types as ReadonlyMap<string, BusinessType>;
  });

export const SETTINGS = z.object({
  NAMESPACE: z
    .string()
    .regex(/^[A-Za-z0-9][\w-]{0,47}$/, 'must have 1 to 48 letters, digits, "-" or "_"')
    .optional(),
  LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),

  KAFKA_BROKERS: list
    .pipe(z.array(z.string().regex(/^[^\s/:]+:\d+$/, 'must be host:port, with commas between several')))
    .default(['127.0.0.1:19092']),
  KAFKA_TLS: flag.default(false),
  KAFKA_CA_FILE: z.string().optional(),
  KAFKA_CERT_FILE: z.string().optional(),
  KAFKA_KEY_FILE: z.string().optional(),
  KAFKA_KEY_PASSWORD: z.string().optional(),
  KAFKA_SASL_MECHANISM: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer']))
    .default('scram-sha-512'),
  KAFKA_OAUTH_URL: endpoint.optional(),
  KAFKA_OAUTH_SCOPE: z.string().optional(),
  KAFKA_USERNAME: z.string().optional(),
  KAFKA_PASSWORD: z.string().optional(),
  KAFKA_SESSION_TIMEOUT: duration(6_000).default(8_000),
  KAFKA_REPLICATION_FACTOR: count(1, 100).optional(),
  KAFKA_MIN_INSYNC_REPLICAS: count(1, 100).optional(),
  REGISTRY_URL: httpUrl.default('http://127.0.0.1:18081/apis/ccompat/v6'),
  REGISTRY_USERNAME: z.string().optional(),
  REGISTRY_PASSWORD: z.string().optional(),
  MONGO_URL: z
    .string()
    .regex(/^mongodb(\+srv)?:\/\//, 'must begin with mongodb:// or mongodb+srv://')
    .default('mongodb://127.0.0.1:17017/?directConnection=true'),
  REDIS_URL: url('redis', 'rediss').default('redis://127.0.0.1:16479'),
  REDIS_CLUSTER: flag.default(false),

  HTTP_HOST: z.string().default('127.0.0.1'),
  HTTP_PORT: count(0, 65_535).default(7400),
  HTTP_MAX_CALLS: count(1, 1_000_000).default(10_000),
  API_TOKEN: list.pipe(z.array(token)).default([]),
  API_READ_TOKEN: list.pipe(z.array(token)).default([]),
  API_URL: httpUrl.optional(),
  NAMED_TOKENS: json('{"shop":{"token":"…","source":"shop"}}')
    .pipe(z.record(name.pipe(id), namedToken))
    .default({}),
  BRIDGE_HOST: z.string().default('127.0.0.1'),
  BRIDGE_PORT: count(0, 65_535).default(7401),
  WEBHOOK_SECRET: list.default([]),
  SUBSCRIBERS: json('{"shop":{"url":"https://shop.example.com/hooks","secret":"whsec_…"}}')
    .pipe(z.record(name, subscriber))
    .default({}),

  PLATFORM: z.string().default('http'),
  PLATFORM_URL: httpUrl.optional(),
  PLATFORM_TOKEN: z.string().optional(),
  PLATFORM_OPTIONS: json('{"defectiveLocations":["DMG"]}').pipe(platformOptions).default({}),
  PLATFORMS: json('{"south":{"url":"https://wms.example.com"}}').pipe(z.record(name, platform)).default({}),
  PLATFORM_TIMEOUT: duration().default(10_000),
  PLATFORM_POLL: duration().default(30_000),
  PLATFORM_CONCURRENCY: count(1, 1_000).default(64),

  BUSINESS_TYPES: businessTypes.default(DEFAULT_BUSINESS_TYPES),
  DEFAULT_WAREHOUSE: name.default('main'),
  GRADES: list
    .pipe(
      z
        .array(name.regex(/^[^/]*$/, 'must not contain "/"'))
        .max(LIMITS.grades, `must have at most ${LIMITS.grades} names`),
    )
    .refine((grades) => new Set(grades).size === grades.length, 'must not have a name twice')
    .default(DEFAULT_GRADES),
  SHOP_EANS: flag.default(false),
  SEARCH_KEY: z
    .string()
    .regex(/^[^\p{Cc}=]{1,128}$/u, 'must be a metadata key without "="')
    .optional(),
  LONG_PAUSE: duration().default(86_400_000),
  ERASE_AFTER: duration(1_000, 7_320).optional(),
  PURGE_AFTER: duration().default(6 * 60_000),
  LEVEL_SWEEP: duration().default(10 * 60_000),
});

export type Settings = z.infer<typeof SETTINGS>;
