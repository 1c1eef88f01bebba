import type { Cluster, Redis } from 'ioredis';
import type { Logger } from 'pino';
import { chunked } from '../../src/collections.js';
import { messageOf } from '../../src/errors.js';
import type { Candidates, SetRef } from './candidates.js';

/** A consumption set that nobody refills goes away by itself. */
const SET_LIFE_SECONDS = 3_600;
/** After a failure Redis is left alone this long, so that a hung server does not slow every step. */
const REST_MS = 1_000;
const POOLS_PER_CALL = 500;

// Arguments and results are JSON, which costs Node far less than thousands of protocol items.
const SCRIPTS = {
  // KEYS: the dedup set, then the consumption sets. ARGV: the time, the counts.
  takeCandidates: `
    local counts, result = cjson.decode(ARGV[2]), {}
    for index, count in ipairs(counts) do
      local taken = {}
      while #taken < count do
        local popped = redis.call('ZPOPMIN', KEYS[index + 1], count - #taken)
        if #popped == 0 then break end
        for at = 1, #popped, 2 do
          if redis.call('ZADD', KEYS[1], 'NX', ARGV[1], popped[at]) == 1 then taken[#taken + 1] = popped[at] end
        end
      end
      result[index] = table.concat(taken, '\\n')
    end
    return cjson.encode(result)`,
  // KEYS: pairs of the former and the present consumption set. ARGV: their life, the SNs of each.
  fillCandidates: `
    for index, sns in ipairs(cjson.decode(ARGV[2])) do
      local key, members = KEYS[2 * index], {}
      redis.call('DEL', KEYS[2 * index - 1], key)
      for rank, sn in ipairs(sns) do
        members[#members + 1] = rank
        members[#members + 1] = sn
        if #members == 2000 or rank == #sns then
          redis.call('ZADD', key, unpack(members))
          members = {}
        end
      end
      redis.call('EXPIRE', key, ARGV[1])
    end`,
  // KEYS: the dedup set. ARGV: the SNs.
  settleCandidates: `
    local sns = cjson.decode(ARGV[1])
    for from = 1, #sns, 2000 do redis.call('ZREM', KEYS[1], unpack(sns, from, math.min(from + 1999, #sns))) end`,
};

type Script = (keyCount: number, keys: string[], ...args: (string | number)[]) => Promise<string>;

/**
 * Each pool has a consumption set, a ZSET in order of age. Each partition has a dedup ZSET, scored by time,
 * which is also the delayed queue of the purge. A partition's keys share a hash tag, for Redis Cluster.
 */
export class RedisCandidates implements Candidates {
  private readonly scripts: Record<keyof typeof SCRIPTS, Script>;
  private restingUntil = 0;
  private failing = false;

  constructor(
    private readonly redis: Redis | Cluster,
    private readonly prefix: string,
    private readonly logger: Logger,
  ) {
    for (const [name, lua] of Object.entries(SCRIPTS)) redis.defineCommand(name, { lua });
    this.scripts = redis as unknown as typeof this.scripts;
  }

  async take(partition: number, wants: (SetRef & { count: number })[], now: number): Promise<string[][]> {
    const calls = chunked(wants, POOLS_PER_CALL).map(async (chunk) => {
      const keys = [this.dedupKey(partition), ...chunk.map((want) => this.consumptionSetKey(partition, want))];
      const counts = JSON.stringify(chunk.map((want) => want.count));
      const reply = await this.attempt(() => this.scripts.takeCandidates(keys.length, keys, now, counts));
      // Parsing makes a string for each pool. A piece that was split off the reply would keep all of it in memory.
      const byPool = reply === null ? chunk.map(() => '') : (JSON.parse(reply) as string[]);
      return byPool.map((sns) => (sns ? sns.split('\n') : []));
    });
    return (await Promise.all(calls)).flat();
  }

  fill(partition: number, sets: (SetRef & { sns: string[] })[]): void {
    for (const chunk of chunked(sets, POOLS_PER_CALL)) {
      const keys = chunk.flatMap(({ poolId, generation }) =>
        [generation - 1, generation].map((generation) => this.consumptionSetKey(partition, { poolId, generation })),
      );
      const sns = JSON.stringify(chunk.map((set) => set.sns));
      void this.attempt(() => this.scripts.fillCandidates(keys.length, keys, SET_LIFE_SECONDS, sns));
    }
  }

  settle(partition: number, sns: string[]): void {
    if (sns.length === 0) return;
    void this.attempt(() => this.scripts.settleCandidates(1, [this.dedupKey(partition)], JSON.stringify(sns)));
  }

  async purge(partition: number, before: number): Promise<number> {
    return (await this.attempt(() => this.redis.zremrangebyscore(this.dedupKey(partition), '-inf', before))) ?? 0;
  }

  private dedupKey(partition: number): string {
    return dedupKey(this.prefix, partition);
  }

  private consumptionSetKey(partition: number, set: SetRef): string {
    return consumptionSetKey(this.prefix, partition, set);
  }

  private async attempt<Result>(command: () => Promise<Result>): Promise<Result | null> {
    if (Date.now() < this.restingUntil) return null;
    try {
      const result = await command();
      if (this.failing) this.logger.info('Redis is back');
      this.failing = false;
      return result;
    } catch (error) {
      if (!this.failing) this.logger.warn({ cause: messageOf(error) }, 'Redis is away; matching goes on from MongoDB');
      this.failing = true;
      this.restingUntil = Date.now() + REST_MS;
      return null;
    }
  }
}

export function dedupKey(prefix: string, partition: number): string {
  return `${prefix}:{${partition}}:dedup`;
}

export function consumptionSetKey(prefix: string, partition: number, { poolId, generation }: SetRef): string {
  return `${prefix}:{${partition}}:pool:${generation}:${poolId}`;
}
