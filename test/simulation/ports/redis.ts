import type { DedupSet } from '../../../processors/matching/dedup.js';
import type { Host } from '../host.js';
import type { World } from '../world.js';

/** Redis's one key, with no network. */
export class RedisData {
  /** When each SN was picked. */
  dedup = new Map<string, number>();

  /** Returns a function that rolls back to now. */
  snapshot(): () => void {
    const dedup = new Map(this.dedup);
    return () => void (this.dedup = new Map(dedup));
  }
}

/** One worker's connection to Redis. Its commands run in order. */
export class MemoryDedupSet implements DedupSet {
  private readonly sent: (() => void)[] = [];

  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly data: RedisData,
  ) {}

  async enter(sns: string[], now: number): Promise<string[]> {
    if (sns.length === 0) return [];
    const refused = await this.command(({ dedup }) => {
      const there = sns.filter((sn) => dedup.has(sn));
      if (!this.world.strikes('Redis write lost', 0.25)) for (const sn of sns) dedup.set(sn, dedup.get(sn) ?? now);
      return there;
    });
    await this.host.pass('before the commit');
    if (refused?.length) this.world.count('SN refused by Redis', refused.join());
    return !refused || this.world.strikes('Redis answer lost', 0.05) ? [] : refused;
  }

  leave(sns: string[]): void {
    if (sns.length > 0) void this.command(({ dedup }) => sns.forEach((sn) => dedup.delete(sn)));
  }

  async purge(before: number): Promise<string[]> {
    const left = await this.command(({ dedup }) => {
      const old = [...dedup].filter(([, at]) => at <= before);
      for (const [sn] of old) dedup.delete(sn);
      if (old.length > 0) this.world.count('dedup set purged');
      return [...dedup.keys()];
    });
    return left ?? [];
  }

  private command<Result>(run: (data: RedisData) => Result): Promise<Result | null> {
    return new Promise((resolve) => {
      this.sent.push(() => resolve(this.world.isDown('Redis') ? null : run(this.data)));
      this.host.after(this.world.latency(), () => this.sent.shift()!());
    });
  }
}
