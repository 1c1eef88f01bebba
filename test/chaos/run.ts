import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { openMongoStore } from '../../local/simulator/mongo-store.js';
import { installMongoTools } from '../../local/stack/mongo-tools.js';
import { scratchStack } from '../../local/stack/stack.js';
import { range } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { openDeployment } from '../../src/deployment.js';
import { messageOf } from '../../src/errors.js';
import { setUp } from '../../apps/operations/setup/setup.js';
import { diceFor } from './dice.js';
import { FAULT_KINDS, faultOrder, inflict, operate, REPLICATED_KINDS, type FaultKind } from './faults.js';
import { Fleet, PLATFORM_DATABASE } from './fleet.js';
import { totalsOf, type Report } from './report.js';
import { startShop, SUBSCRIBED_TYPES } from './shop.js';
import { supplier } from './supply.js';
import { Upstream } from './upstream.js';
import { audit, judgeAtRest } from './verdict.js';
import { Watch } from './watch.js';

const WORKERS = 3;
/** Upstream has stock for so long a fault. */
const SUPPLY_SECONDS = 120;
/** A broker that is back leads its share again at once, and not after five minutes. */
const PROMPT_LEADERS = { 'leader.imbalance.check.interval.seconds': 2 };
const VIOLATIONS_SHOWN = 30;

export interface Plan {
  /** Requests in the burst that measures the capacity. A quarter as many warm the workers up. */
  burst: number;
  /** In percent of that capacity. */
  load: number;
  /** The next fault does not wait for the backlog, which is not timed. For a machine that has other work. */
  isHurried?: boolean;
  faults: number;
  seed: number;
  /** On three brokers and three MongoDB members, with their faults too. */
  replicated?: boolean;
  /** Only these kinds of fault. */
  only?: FaultKind[];
}

type Progress = (line: string) => void;

/** Everything that goes wrong is in the report. The logs of the processes are kept only then. */
export async function runChaos(plan: Plan, progress: Progress = () => {}): Promise<Report> {
  const startedAt = performance.now();
  const logs = await mkdtemp(join(tmpdir(), 'outbound-chaos-'));
  const report: Report = {
    seed: plan.seed,
    seconds: 0,
    load: null,
    faults: [],
    totals: null,
    audit: null,
    failures: [],
    logs,
  };
  const cleanUps: (() => Promise<unknown>)[] = [];
  try {
    await run(plan, report, logs, cleanUps, progress);
  } catch (error) {
    if (!report.failures.includes(messageOf(error))) report.failures.push(messageOf(error));
  }
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
  const passed = report.failures.length === 0;
  if (passed) await rm(logs, { recursive: true });
  return { ...report, seconds: Math.round((performance.now() - startedAt) / 1_000), logs: passed ? null : logs };
}

async function run(plan: Plan, report: Report, logs: string, cleanUps: (() => Promise<unknown>)[], progress: Progress) {
  const broken = new AbortController();
  progress('Starting servers');
  await installMongoTools();
  const { replicated = false, only = replicated ? REPLICATED_KINDS : FAULT_KINDS } = plan;
  const stack = await scratchStack(replicated ? { replicated, kafkaProperties: () => PROMPT_LEADERS } : {});
  cleanUps.push(() => stack.remove());
  // A real platform shares neither the load nor the outages of the service's MongoDB.
  const platformStack = await scratchStack({ only: ['mongodb'] });
  cleanUps.push(() => platformStack.remove());
  const fleet = await Fleet.plan(stack, platformStack, logs, (problem) => {
    report.failures.push(problem);
    broken.abort(new Error(problem));
  });
  cleanUps.push(() => fleet.killAll());
  const shop = await startShop();
  cleanUps.push(shop.close);
  fleet.subscribe(shop.url, SUBSCRIBED_TYPES);
  const config = loadConfig(fleet.settings);
  await setUp(config);
  const deployment = await openDeployment(config);
  cleanUps.push(() => deployment.close());
  const { gateway, layout, client } = deployment;
  await Promise.all([fleet.startPlatform(), ...range(WORKERS).map(() => fleet.addWorker().untilJoined())]);

  const platformMongo = new MongoClient(platformStack.env().OUTBOUND_MONGO_URL);
  cleanUps.push(() => platformMongo.close());
  const platformDb = platformMongo.db(PLATFORM_DATABASE);
  const events = await gateway.tail('events', { from: 'start', follow: true });
  const codec = await gateway.registry.codecFor(['commands'], gateway.names);
  const upstream = new Upstream(gateway, config.registry.url, codec);
  const watch = new Watch(events, upstream, layout.partitions, broken.signal, plan.isHurried);
  cleanUps.push(() => Promise.all([upstream.stop(), watch.stop()]));
  const supply = supplier(plan.seed, upstream, gateway, platformDb);

  progress('Measuring the capacity');
  let capacity = 0;
  for (const burst of [plan.burst / 4, plan.burst]) {
    await supply(burst);
    capacity = await watch.measureCapacity();
  }
  const perSecond = (capacity * plan.load) / 100;
  await supply(perSecond * SUPPLY_SECONDS);
  upstream.pace = perSecond;
  const backup = join(logs, 'backup');
  await operate(fleet, 'backup', backup);
  report.load = { capacity, percent: plan.load, perSecond, calmMs: await watch.measureCalm() };
  progress(`Load: ${JSON.stringify(report.load)}`);

  const dice = diceFor(plan.seed, 'victims');
  const scene = {
    stack,
    fleet,
    upstream,
    watch,
    deployment,
    backup,
    mongo: client,
    kafka: gateway.kafka,
    dice,
    snapshots: [],
  };
  for (const [done, kind] of faultOrder(plan.seed, plan.faults, only).entries()) {
    try {
      await supply(perSecond * SUPPLY_SECONDS);
      await watch.untilDrained();
      const at = new Date().toISOString();
      const outcome = await inflict(kind, scene);
      report.faults.push({ kind, ...outcome });
      progress(`${at} ${done + 1}/${plan.faults} ${kind}: ${JSON.stringify(outcome)}`);
    } catch (error) {
      throw new Error(`Fault ${done + 1}, ${kind}: ${messageOf(error)}`, { cause: error });
    }
  }
  upstream.pace = 0;

  progress('Waiting for the work to end');
  const platform = await openMongoStore(platformDb);
  const { seen, violations } = await judgeAtRest({ gateway, platform, upstream, watch, heard: shop.heard }, progress);
  if (violations.length > 0) await writeFile(join(logs, 'observations.json'), JSON.stringify({ violations, ...seen }));
  report.totals = totalsOf(seen, violations);
  report.failures.push(...violations.slice(0, VIOLATIONS_SHOWN).map(({ check, detail }) => `${check}: ${detail}`));

  progress('Auditing');
  report.audit = await audit(fleet.settings);
  if (!report.audit.clean) report.failures.push(`The audit is not clean: ${JSON.stringify(report.audit.output)}`);
}
