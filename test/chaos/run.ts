import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { openMongoStore } from '../../local/simulator/mongo-store.js';
import { scratchStack } from '../../local/stack/stack.js';
import { chunked, range } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { openDeployment } from '../../src/deployment.js';
import { messageOf } from '../../src/errors.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import { setUp } from '../../apps/operations/setup/setup.js';
import { diceFor } from './dice.js';
import { FAULT_KINDS, faultOrder, inflict, REPLICATED_KINDS, type FaultKind, type Scene } from './faults.js';
import { Fleet, PLATFORM_DATABASE } from './fleet.js';
import { totalsOf, type Report } from './report.js';
import { Upstream } from './upstream.js';
import { audit, judgeAtRest } from './verdict.js';
import { Watch } from './watch.js';
import { isLoose, openingStock, storyOf } from './workload.js';

const WORKERS = 3;
const CALM_MS = 1_000;
/** A first guess at the time that one fault takes, for spreading the load. */
const USUAL_FAULT_MS = 15_000;
const USUAL_FAILOVER_MS = 40_000;
/** A broker that is back leads its share again at once, and not after five minutes. */
const PROMPT_LEADERS = { 'leader.imbalance.check.interval.seconds': 2 };
const STOCKING_LIMIT_MS = 300_000;
const VIOLATIONS_SHOWN = 30;

export interface Plan {
  requests: number;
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
  const report: Report = { seed: plan.seed, seconds: 0, faults: [], totals: null, audit: null, failures: [], logs };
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
  const config = loadConfig(fleet.settings);
  await setUp(config);
  const deployment = await openDeployment(config);
  cleanUps.push(() => deployment.close());
  const { gateway, layout, client } = deployment;
  await Promise.all([fleet.startPlatform(), ...range(WORKERS).map(() => fleet.addWorker().untilJoined())]);

  const stories = range(plan.requests).map((number) => storyOf(plan.seed, number));
  const stock = openingStock(stories);
  const platformMongo = new MongoClient(platformStack.env().OUTBOUND_MONGO_URL);
  cleanUps.push(() => platformMongo.close());
  const platformDb = platformMongo.db(PLATFORM_DATABASE);
  const loose = stock.filter(isLoose);
  const shelf = loose.map(({ sn, ...copy }) => ({ _id: sn, ...copy, condition: 'good', writtenOff: false }));
  if (shelf.length > 0) await platformDb.collection<{ _id: string }>('copies').insertMany(shelf);
  progress(`Receiving ${stock.length} copies`);
  const operations = stock.map((copy) => parseStockOperation({ ...copy, operationId: 'opening' }));
  await applyStock(gateway, chunked(operations, 1_000), () => {}, AbortSignal.timeout(STOCKING_LIMIT_MS));

  const events = await gateway.tail('events', { from: 'start', follow: true });
  const codec = await gateway.registry.codecFor(['commands'], gateway.names);
  const upstream = new Upstream(gateway, config.registry.url, codec, stories);
  const watch = new Watch(events, upstream, layout.partitions, broken.signal);
  cleanUps.push(() => Promise.all([upstream.stop(), watch.stop()]));
  for (const copy of stock) upstream.copies.push(copy);

  const { sessionTimeoutMs } = config;
  const dice = diceFor(plan.seed, 'victims');
  const scene = {
    stack,
    fleet,
    upstream,
    watch,
    mongo: client,
    kafka: gateway.kafka,
    dice,
    sessionTimeoutMs,
    snapshots: [],
  };
  await inflictAll(faultOrder(plan.seed, plan.faults, only), scene, report, progress);

  progress('Waiting for the work to end');
  const platform = await openMongoStore(platformDb);
  const { seen, violations } = await judgeAtRest({ gateway, platform, upstream, watch }, progress);
  if (violations.length > 0) await writeFile(join(logs, 'observations.json'), JSON.stringify({ violations, ...seen }));
  report.totals = totalsOf(seen, violations);
  report.failures.push(...violations.slice(0, VIOLATIONS_SHOWN).map(({ check, detail }) => `${check}: ${detail}`));

  progress('Auditing');
  report.audit = await audit(fleet.settings);
  if (!report.audit.clean) report.failures.push(`The audit is not clean: ${JSON.stringify(report.audit.output)}`);
}

async function inflictAll(kinds: FaultKind[], scene: Scene, report: Report, progress: Progress): Promise<void> {
  const { upstream, watch, stack } = scene;
  const usualMs = stack.replicated ? USUAL_FAILOVER_MS : USUAL_FAULT_MS;
  upstream.spreadOver((kinds.length + 1) * usualMs);
  await watch.untilMoving();
  const startedAt = performance.now();
  for (const [done, kind] of kinds.entries()) {
    const meanMs = (performance.now() - startedAt + 3 * usualMs) / (done + 3);
    upstream.spreadOver((kinds.length - done) * meanMs);
    await sleep(CALM_MS);
    const at = new Date().toISOString();
    const outcome = await inflict(kind, scene).catch((error: unknown) => {
      throw new Error(`Fault ${done + 1}, ${kind}: ${messageOf(error)}`);
    });
    report.faults.push({ kind, ...outcome });
    progress(`${at} ${done + 1}/${kinds.length} ${kind}: moving after ${outcome.recoveryMs} ms`);
  }
  upstream.spreadOver(2 * CALM_MS);
}
