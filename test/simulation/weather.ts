// The faults that come by the clock. Those that strike at a point of the step are in host.ts and ports/.
import { PROCESSORS } from '../../src/contract/topics.js';
import type { Cluster } from './cluster.js';
import { RedisData } from './ports/redis.js';
import type { World } from './world.js';

const TICK_MS = 250;

export function startStorm(world: World, cluster: Cluster, redis: RedisData, lastsMs: number): void {
  const { dice, scheduler } = world;
  const snapshots: (() => void)[] = [];
  const tick = () => {
    if (world.storm === 0) return;
    snapshots.push(redis.snapshot());
    if (world.strikes('Redis rolled back', 0.15)) dice.pick(snapshots.slice(-12))();
    if (world.strikes('Redis emptied', 0.02)) Object.assign(redis, new RedisData());
    for (const server of ['store', 'log', 'Redis'] as const) {
      if (world.strikes(`${server} down`, 0.008)) world.downUntil[server] = world.now + dice.between(100, 4_000);
    }
    if (world.strikes('rebalance', 0.03)) cluster.groups[dice.pick(PROCESSORS)].rebalance();
    if (cluster.workers.size < 4 && world.strikes('worker added', 0.02)) cluster.addWorker();
    if (cluster.workers.size > 0 && world.strikes('worker stopped', 0.01)) dice.pick([...cluster.workers]).stop();
    scheduler.after(TICK_MS, tick);
  };
  world.storm = dice.pick([0.3, 1, 1, 2]);
  scheduler.after(lastsMs, () => (world.storm = 0));
  tick();
}
