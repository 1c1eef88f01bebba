import type { Candidates, SetRef } from '../../../processors/matching/candidates.js';
import type { Host } from '../host.js';
import type { World } from '../world.js';

/** Redis's keys, with no network. Values are replaced and never changed, so a snapshot is a shallow copy. */
export class RedisData {
  sets = new Map<string, string[]>();
  /** When each SN was taken, under its partition and the SN. */
  dedup = new Map<string, number>();

  /** Returns a function that rolls back to now. */
  snapshot(): () => void {
    const [sets, dedup] = [new Map(this.sets), new Map(this.dedup)];
    return () => Object.assign(this, { sets: new Map(sets), dedup: new Map(dedup) });
  }
}

const keyOf = ({ poolId, generation }: SetRef) => `${generation}:${poolId}`;

/** One worker's connection to Redis. Its commands run in order. */
export class MemoryCandidates implements Candidates {
  private readonly sent: (() => void)[] = [];

  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly data: RedisData,
  ) {}

  async take(partition: number, wants: (SetRef & { count: number })[], now: number): Promise<string[][]> {
    const taken = await this.command(({ sets, dedup }) =>
      wants.map((want) => {
        const offered = [...(sets.get(keyOf(want)) ?? [])];
        const sns: string[] = [];
        while (sns.length < want.count && offered.length > 0) {
          const sn = offered.shift()!;
          if (dedup.has(`${partition}/${sn}`)) continue;
          dedup.set(`${partition}/${sn}`, now);
          sns.push(sn);
        }
        // A failover just now would leave the copies on offer.
        if (!this.world.strikes('Redis write lost', 0.25)) sets.set(keyOf(want), offered);
        if (sns.length > 0) this.world.count('candidates from Redis', sns.join());
        return sns;
      }),
    );
    await this.host.pass('while loading');
    return !taken || this.world.strikes('Redis answer lost', 0.05) ? wants.map(() => []) : taken;
  }

  fill(_partition: number, fills: (SetRef & { sns: string[] })[]): void {
    void this.command(({ sets }) => {
      for (const { poolId, generation, sns } of fills) {
        sets.delete(keyOf({ poolId, generation: generation - 1 }));
        sets.set(keyOf({ poolId, generation }), [...sns]);
      }
    });
  }

  settle(partition: number, sns: string[]): void {
    void this.command(({ dedup }) => sns.forEach((sn) => dedup.delete(`${partition}/${sn}`)));
  }

  async purge(partition: number, before: number): Promise<number> {
    const purged = await this.command(({ dedup }) => {
      const old = [...dedup].filter(([key, at]) => key.startsWith(`${partition}/`) && at <= before);
      for (const [key] of old) dedup.delete(key);
      return old.length;
    });
    if (purged) this.world.count('dedup set purged');
    return purged ?? 0;
  }

  private command<Result>(run: (data: RedisData) => Result): Promise<Result | null> {
    return new Promise((resolve) => {
      this.sent.push(() => resolve(this.world.isDown('Redis') ? null : run(this.data)));
      this.host.after(this.world.latency(), () => this.sent.shift()!());
    });
  }
}
