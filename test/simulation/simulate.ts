import { Cluster, type Servers } from './cluster.js';
import { Disasters } from './disasters.js';
import { Operator } from './operator.js';
import { auditAtRest } from './oracle/audit.js';
import { History } from './oracle/history.js';
import { unfinishedWork } from './oracle/unfinished.js';
import { judgeAtRest } from './oracle/verdict.js';
import { Witness } from './oracle/witness.js';
import { Database } from './ports/database.js';
import { Broker } from './ports/log.js';
import { SimulatedPlatform } from './ports/platform.js';
import { RedisData } from './ports/redis.js';
import type { Counts } from './tally.js';
import { Upstream } from './upstream.js';
import { startStorm } from './weather.js';
import { policyFor, Workload, WORKLOAD_MS } from './workload.js';
import { World } from './world.js';

/** How long the system gets to finish its work once faults have stopped. */
const PATIENCE_SECONDS = 180;
const FORTNIGHT_MS = 14 * 86_400_000;

export interface Result {
  violations: string[];
  counts: Counts;
}

/** Everything of one run, with no worker started and nothing sent. */
export function assemble(seed: number, trace: ((line: string) => void) | null = null) {
  const world = new World(seed, trace);
  const policy = policyFor(world);
  const database = new Database(world.partitions);
  const broker = new Broker(world);
  const upstream = new Upstream(world, broker);
  const witness = new Witness(world, upstream, database, policy);
  const platform = new SimulatedPlatform(world, witness, witness.ledger, upstream.callBack);
  const servers: Servers = { database, broker, platform, redis: new RedisData() };
  const history = world.disastrous ? new History(world, broker, witness) : null;
  const onCommit = (history ?? witness).onCommit;
  return { ...servers, world, upstream, witness, history, cluster: new Cluster(world, servers, policy, onCommit) };
}

export type Run = ReturnType<typeof assemble>;

/** One run, decided wholly by its seed. */
export async function simulate(seed: number, trace: ((line: string) => void) | null = null): Promise<Result> {
  const run = assemble(seed, trace);
  const { world, cluster } = run;
  try {
    for (let workers = world.dice.between(1, 3); workers > 0; workers--) cluster.addWorker();
    cluster.coverAllRoles();
    await world.scheduler.runFor(1_500);
    if (!world.calm) startStorm(world, cluster, run.redis, world.dice.between(WORKLOAD_MS / 3, WORKLOAD_MS));
    new Workload(world, run.upstream, run.witness.ledger, run.witness.stories).plan();
    new Operator(run).plan();
    run.platform.keeper?.plan(run);
    const disasters = world.disastrous ? new Disasters(run) : null;
    await world.scheduler.runFor(WORKLOAD_MS);
    while (disasters && !disasters.areOver) await world.scheduler.runFor(1_000);
    await finish(run);
  } catch (error) {
    world.check('progress', false, () => (error as Error).stack!);
  }
  return { violations: world.violations, counts: world.counts };
}

/** Lets the work end, skips the fortnight in which waiting commands expire and levels are published again, and judges. */
export async function finish(run: Run): Promise<void> {
  if (!(await comesToRest(run))) return;
  // A send that arrives late or a paused worker may still be to come.
  await run.world.scheduler.runFor(5_000);
  run.world.scheduler.now += FORTNIGHT_MS;
  await run.world.scheduler.runFor(2_000);
  if (!(await comesToRest(run))) return;
  run.history?.compareWith(run.database);
  judgeAtRest(run);
  run.platform.keeper?.judge(run);
  await auditAtRest(run);
}

async function comesToRest(run: Run): Promise<boolean> {
  const { world, upstream } = run;
  for (let seconds = 0; seconds < PATIENCE_SECONDS; seconds++) {
    const refusals = run.witness.refusals;
    await world.scheduler.runFor(1_000);
    if (!unfinishedWork(run, upstream)) return true;
    // A platform that goes on refusing is not quiet, and is tried ever more slowly.
    if (run.witness.refusals > refusals) seconds = 0;
  }
  world.check('progress', false, () => `${unfinishedWork(run, upstream)} after ${PATIENCE_SECONDS} quiet seconds`);
  return false;
}
