import type { Cluster, Redis } from 'ioredis';
import type { Logger } from 'pino';
import { messageOf } from '../../src/errors.js';

/**
 * The SNs that are picked and not yet committed, which keeps an old and a new owner off the same copy. MongoDB alone
 * decides who holds a copy, so no method rejects, and an outage looks like an empty set.
 */
export interface DedupSet {
  /** Adds SNs, and resolves with those that were there already. */
  enter(sns: string[], now: number): Promise<string[]>;
  leave(sns: string[]): void;
  /** Removes what has been there since before a time, and resolves with the rest. */
  purge(before: number): Promise<string[]>;
}

export const NO_DEDUP: DedupSet = { enter: () => Promise.resolve([]), leave() {}, purge: () => Promise.resolve([]) };

/** After a failure Redis is left alone this long, so that a hung server does not slow every step. */
const REST_MS = 1_000;

// The SNs come as JSON, which costs Node far less than thousands of protocol items.
const SCRIPTS = {
  enterDedup: `
    local sns, refused = cjson.decode(ARGV[1]), {}
    for from = 1, #sns, 2000 do
      local members = {}
      for at, score in ipairs(redis.call('ZMSCORE', KEYS[1], unpack(sns, from, math.min(from + 1999, #sns)))) do
        if score then refused[#refused + 1] = sns[from + at - 1] end
        members[2 * at - 1], members[2 * at] = ARGV[2], sns[from + at - 1]
      end
      redis.call('ZADD', KEYS[1], 'NX', unpack(members))
    end
    return refused`,
  leaveDedup: `
    local sns = cjson.decode(ARGV[1])
    for from = 1, #sns, 2000 do redis.call('ZREM', KEYS[1], unpack(sns, from, math.min(from + 1999, #sns))) end`,
  purgeDedup: `
    redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[1])
    return redis.call('ZRANGE', KEYS[1], 0, -1)`,
};

export const dedupKey = (prefix: string) => `${prefix}:dedup`;

/** One ZSET, scored by time, which is also the delayed queue of the purge. */
export class RedisDedupSet implements DedupSet {
  private restingUntil = 0;
  private failing = false;

  constructor(
    private readonly redis: Redis | Cluster,
    private readonly prefix: string,
    private readonly logger: Logger,
  ) {
    for (const [name, lua] of Object.entries(SCRIPTS)) redis.defineCommand(name, { lua, numberOfKeys: 1 });
  }

  async enter(sns: string[], now: number): Promise<string[]> {
    return sns.length > 0 ? this.run('enterDedup', JSON.stringify(sns), now) : [];
  }

  leave(sns: string[]): void {
    if (sns.length > 0) void this.run('leaveDedup', JSON.stringify(sns));
  }

  purge(before: number): Promise<string[]> {
    return this.run('purgeDedup', before);
  }

  private async run(script: keyof typeof SCRIPTS, ...args: (string | number)[]): Promise<string[]> {
    if (Date.now() < this.restingUntil) return [];
    const scripts = this.redis as unknown as Record<typeof script, (...all: unknown[]) => Promise<string[]>>;
    try {
      const result = await scripts[script](dedupKey(this.prefix), ...args);
      if (this.failing) this.logger.info('Redis is back');
      this.failing = false;
      return result;
    } catch (error) {
      if (!this.failing) this.logger.warn({ cause: messageOf(error) }, 'Redis is away; matching goes on without it');
      this.failing = true;
      this.restingUntil = Date.now() + REST_MS;
      return [];
    }
  }
}
