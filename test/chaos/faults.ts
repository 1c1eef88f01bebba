import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { MongoClient } from 'mongodb';
import { restoreFrom } from '../../local/stack/mongo-tools.js';
import { BROKERS, MEMBERS, type ServerName, type Stack } from '../../local/stack/stack.js';
import { range } from '../../src/collections.js';
import { groupName, PROCESSORS } from '../../src/contract/topics.js';
import type { Deployment } from '../../src/deployment.js';
import { membersOf } from '../../src/kafka/admin.js';
import type { Cluster } from '../../src/kafka/cluster.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import type { Dice } from '../simulation/dice.js';
import { spawnCli } from '../support/system.js';
import { until } from '../support/until.js';
import { diceFor } from './dice.js';
import { FAILOVERS } from './failovers.js';
import type { Fleet, Worker } from './fleet.js';
import { freezeInTransaction, openTransactions } from './freeze.js';
import type { Upstream } from './upstream.js';
import type { Watch } from './watch.js';

export interface Scene {
  stack: Stack;
  fleet: Fleet;
  upstream: Upstream;
  watch: Watch;
  mongo: MongoClient;
  kafka: Cluster;
  dice: Dice;
  deployment: Deployment;
  /** The folder of a backup from before the first fault. */
  backup: string;
  /** Of Redis, one from before each fault so far. */
  snapshots: Buffer[];
}

export interface Outcome {
  /** Until work moved on every partition: from the blow, or for a server that has no peer from when it was ready again. */
  resumeMs: number;
  /** From then until the backlog was worked off. */
  backlogMs: number;
  /** Of a worker that died, paused or was cut off: from the blow until the others had taken its partitions over. */
  takeoverMs?: number;
  /** Of a server: from the kill until it was ready again. */
  downMs?: number;
  /** Requests that were both sent and reserved while a server was down. */
  reservedWhileDown?: number;
}

const SNAPSHOTS_KEPT = 3;
const LEAST_OUTAGE_MS = 1_000;

/** Each leaves the system whole again, but for one worker more or fewer. */
export const FAULTS = {
  async 'kill-worker'({ fleet, dice, watch }) {
    const worker = dice.pick(fleet.workers);
    const since = performance.now();
    await fleet.endWorker(worker, 'SIGKILL');
    return replaceWorker(worker, fleet, watch, since);
  },

  async 'kill-worker-in-transaction'({ fleet, dice, watch, mongo, upstream }) {
    const worker = dice.pick(fleet.workers);
    const since = await freezeInTransaction(mongo, worker, () => upstream.probe());
    await fleet.endWorker(worker, 'SIGKILL');
    if ((await openTransactions(mongo, worker)) === 0) throw new Error(`${worker.name} left no open transaction.`);
    return replaceWorker(worker, fleet, watch, since);
  },

  /** It wakes with writes to commit, when the others have long taken its partitions. */
  async 'pause-worker'({ fleet, dice, watch, mongo, upstream, deployment }) {
    const worker = dice.pick(fleet.workers);
    const since = await freezeInTransaction(mongo, worker, () => upstream.probe());
    const outcome = await takeover(worker, fleet, watch, since);
    await sleep(Math.max(0, deployment.config.sessionTimeoutMs - outcome.resumeMs) + 500);
    const resumedAt = performance.now();
    worker.signal('SIGCONT');
    await worker.untilJoined(resumedAt);
    return outcome;
  },

  async 'add-worker'({ fleet, watch }) {
    const worker = fleet.addWorker();
    await worker.untilStarted();
    const since = performance.now();
    await worker.untilJoined();
    return watch.recovery(since);
  },

  async 'remove-worker'({ fleet, dice, watch }) {
    const worker = dice.pick(fleet.workers);
    const since = performance.now();
    const code = await fleet.endWorker(worker, 'SIGTERM');
    if (code !== 0) throw new Error(`${worker.name} answered SIGTERM with exit code ${code}.`);
    return watch.recovery(since);
  },

  'cut-from-kafka': (scene) => cutOff(scene, BROKERS),

  'cut-from-mongodb': (scene) => cutOff(scene, MEMBERS),

  /** The worker keeps its partitions, and does without. */
  async 'cut-from-redis'({ stack, fleet, dice, watch }) {
    const worker = dice.pick(fleet.workers);
    worker.cutOff([stack.ports.redis]);
    return watch.recovery().finally(() => worker.cutOff([]));
  },

  /** It goes while the workers are at work, and an operator follows the runbook. */
  'lose-database'({ fleet, watch, deployment, backup }) {
    const workers = [...fleet.workers];
    for (const worker of workers) worker.mayHalt = true;
    return outage(
      watch,
      () => dropDatabase(deployment.db),
      async () => {
        await Promise.all(workers.map((worker) => fleet.endWorker(worker, 'SIGTERM')));
        await restoreFrom(deployment, backup);
        await untilGroupsAreEmpty(deployment);
        await operate(fleet, 'recover');
      },
      async () => void (await Promise.all(workers.map(() => fleet.addWorker().untilJoined()))),
    );
  },

  async 'flush-redis'({ stack, watch }) {
    await withRedis(stack, (redis) => redis.flushall());
    return watch.recovery();
  },

  'restore-redis': (scene) =>
    restart(scene, 'redis', () => writeFile(snapshotFile(scene.stack), scene.dice.pick(scene.snapshots))),

  /** Redis stays down until every partition has done without it. */
  'kill-redis': (scene) => restart(scene, 'redis', () => scene.watch.untilMoving()),

  'kill-kafka': (scene) => restart(scene, 'kafka'),

  'kill-mongodb': (scene) => restart(scene, 'mongodb'),

  /** Workers remember schemas, so upstream starts on one that they must ask for. */
  async 'kill-registry'(scene) {
    return restart(scene, 'registry', await scene.upstream.prepareNewSchema());
  },

  'kill-platform': ({ fleet, watch }) =>
    outage(
      watch,
      () => fleet.killPlatform(),
      () => watch.untilMoving(['requests', 'matching', 'packing']),
      () => fleet.startPlatform(),
    ),
} satisfies Record<string, (scene: Scene) => Promise<Outcome>>;

const ALL_FAULTS: Record<string, (scene: Scene) => Promise<Outcome>> = { ...FAULTS, ...FAILOVERS };

export type FaultKind = string;
export const ALL_KINDS = Object.keys(ALL_FAULTS);
export const FAULT_KINDS = Object.keys(FAULTS);
export const REPLICATED_KINDS = ALL_KINDS.filter((kind) => kind !== 'kill-kafka' && kind !== 'kill-mongodb');

/** Every kind comes once before any comes again, which also keeps the workers between two and four. */
export function faultOrder(seed: number, count: number, kinds = FAULT_KINDS): FaultKind[] {
  const dice = diceFor(seed, 'fault order');
  const rounds = range(Math.ceil(count / kinds.length));
  return rounds.flatMap(() => dice.shuffled(kinds)).slice(0, count);
}

export async function inflict(kind: FaultKind, scene: Scene): Promise<Outcome> {
  const { stack, snapshots } = scene;
  await withRedis(stack, (redis) => redis.save());
  snapshots.push(await readFile(snapshotFile(stack)));
  // The newest is not old yet.
  return ALL_FAULTS[kind]!({
    ...scene,
    snapshots: snapshots.slice(-1 - SNAPSHOTS_KEPT, Math.max(1, snapshots.length - 1)),
  });
}

async function takeover(lost: Worker, fleet: Fleet, watch: Watch, since: number): Promise<Outcome> {
  const { partitions } = lost;
  const outcome = await watch.recovery(since);
  const others = fleet.workers.filter((worker) => worker !== lost);
  const times = partitions.map(({ processor, partition }) =>
    Math.min(...others.map((worker) => worker.tookOverAt(processor, partition, since))),
  );
  return { ...outcome, takeoverMs: Math.round(Math.max(...times) - since) };
}

/** The cut lasts until the others do its work. */
async function cutOff({ stack, fleet, dice, watch }: Scene, servers: readonly ServerName[]): Promise<Outcome> {
  const worker = dice.pick(fleet.workers);
  worker.cutOff(servers.map((name) => stack.ports[name]));
  const outcome = await takeover(worker, fleet, watch, performance.now());
  const mendedAt = performance.now();
  worker.cutOff([]);
  await worker.untilJoined(mendedAt);
  return outcome;
}

/** A worker that could not say goodbye stays a member until its session times out. */
async function untilGroupsAreEmpty({ gateway }: Deployment): Promise<void> {
  for (const name of PROCESSORS)
    await until(
      `${name} has no member`,
      async () => (await membersOf(gateway.kafka, groupName(null, name))).length === 0,
    );
}

export async function operate({ settings }: Fleet, ...args: string[]): Promise<void> {
  const { code, stderr } = await spawnCli(args, settings).finished;
  if (code !== 0) throw new Error(`outbound ${args[0]} exited with ${code}: ${stderr}`);
}

/** A supervisor starts another at once. */
async function replaceWorker(lost: Worker, fleet: Fleet, watch: Watch, since: number): Promise<Outcome> {
  const successor = fleet.addWorker();
  const outcome = await takeover(lost, fleet, watch, since);
  await successor.untilJoined();
  return outcome;
}

function restart({ stack, watch }: Scene, server: ServerName, meanwhile: () => unknown = () => {}): Promise<Outcome> {
  return outage(
    watch,
    () => stack.kill(server),
    meanwhile,
    () => stack.start(server),
  );
}

async function outage(watch: Watch, kill: () => Promise<void>, meanwhile: () => unknown, start: () => Promise<void>) {
  await kill();
  const killedAt = performance.now();
  await Promise.all([meanwhile(), sleep(LEAST_OUTAGE_MS)]);
  const reservedWhileDown = watch.reservedSince(killedAt);
  await start();
  const downMs = Math.round(performance.now() - killedAt);
  return { ...(await watch.recovery()), downMs, reservedWhileDown };
}

function snapshotFile(stack: Stack): string {
  return join(stack.dataDir('redis'), 'dump.rdb');
}

async function withRedis(stack: Stack, work: (redis: Redis) => Promise<unknown>): Promise<void> {
  const redis = new Redis(stack.env().OUTBOUND_REDIS_URL);
  try {
    await work(redis);
  } finally {
    redis.disconnect();
  }
}
