import type { Logger } from 'pino';
import { dispatchProcessor } from '../../processors/dispatch/processor.js';
import { matchingProcessor } from '../../processors/matching/processor.js';
import type { Copy } from '../../processors/matching/records.js';
import { packingProcessor } from '../../processors/packing/index.js';
import { requestsProcessor } from '../../processors/requests/processor.js';
import type { Policy } from '../../processors/requests/rules/context.js';
import { Codec } from '../../src/contract/codec.js';
import { PROCESSORS, topicNames, TOPICS, type ProcessorName } from '../../src/contract/topics.js';
import { Changelog } from '../../src/engine/changelog.js';
import type { Processor } from '../../src/engine/processor.js';
import { Runner } from '../../src/engine/runner.js';
import type { Neighbour } from '../../src/engine/chain.js';
import type { Envelope } from '../../src/engine/step.js';
import { Warehouses } from '../../src/warehouses.js';

import { Host } from './host.js';
import type { Database } from './ports/database.js';
import { Group, Member } from './ports/group.js';
import { MemoryLog, type Broker } from './ports/log.js';
import { PLATFORM_TIMEOUT_MS, type SimulatedPlatform } from './ports/platform.js';
import { MemoryDedupSet, type RedisData } from './ports/redis.js';
import { MemoryStore, type OnCommit } from './ports/store.js';
import type { World } from './world.js';

const SESSION_TIMEOUT_MS = 1_000;
export const TOKEN = 'SIM';
const TOPIC_NAMES = topicNames(null);

export const codec = new Codec(Object.fromEntries(TOPICS.map((topic, id) => [topic, id])), async () => null);

export interface Servers {
  database: Database;
  broker: Broker;
  redis: RedisData;
  platform: SimulatedPlatform;
}

/** Counts which way each message between processors is offered to its receiver. */
class CountingNeighbours extends Map<ProcessorName, Neighbour & { receive(envelope: Envelope): boolean }> {
  constructor(private readonly world: World) {
    super();
  }

  override get(name: ProcessorName) {
    this.world.count(this.has(name) ? 'message offered to a neighbour' : 'message through the log alone');
    return super.get(name);
  }
}

interface Worker {
  host: Host;
  roles: ProcessorName[];
  stop(): void;
}

/** The workers, each with the production runners of some roles, and the supervisor that replaces them. */
export class Cluster {
  readonly workers = new Set<Worker>();
  readonly groups: Record<ProcessorName, Group>;
  isBarred = false;
  private started = 0;

  constructor(
    private readonly world: World,
    private readonly servers: Servers,
    private readonly policy: Policy,
    private readonly onCommit: OnCommit,
  ) {
    this.groups = Object.fromEntries(PROCESSORS.map((name) => [name, new Group(world)])) as typeof this.groups;
  }

  addWorker(): void {
    if (this.isBarred) return;
    const roles = PROCESSORS.filter(() => this.world.dice.chance(0.6));
    this.start(roles.length > 0 ? roles : [...PROCESSORS]);
  }

  /** Only a role that nobody runs is replaced, so a death need not be followed by a rebalance. */
  coverAllRoles(): void {
    const missing = PROCESSORS.filter((name) => ![...this.workers].some(({ roles }) => roles.includes(name)));
    if (missing.length > 0 && !this.isBarred) this.start(missing);
  }

  /** The workers of an epoch that ends are forgotten, also those that are only paused. */
  bar(): Worker[] {
    const workers = [...this.workers];
    this.isBarred = true;
    this.workers.clear();
    for (const name of PROCESSORS) this.groups[name] = new Group(this.world);
    return workers;
  }

  start(roles: ProcessorName[]): Worker {
    const { world, servers } = this;
    const leaveGroups = () => members.forEach((member) => member.group.leave(member));
    let changes = 0;
    const host = new Host(world, `worker-${++this.started}`, (state) => {
      const change = ++changes;
      if (state === 'running') for (const member of members) member.atNextHeartbeat(() => member.group.join(member));
      else world.scheduler.after(SESSION_TIMEOUT_MS, () => change === changes && leaveGroups());
      if (state !== 'dead') return;
      this.workers.delete(worker);
      world.scheduler.after(world.dice.between(100, 2_000), () => this.coverAllRoles());
    });
    world.say(() => `${host.name} starts with ${roles.join()}`);
    const members = roles.map((name) => new Member(world, host, this.groups[name]));
    const store = new MemoryStore(world, host, servers.database, this.onCommit, servers.broker.epoch);
    const neighbours = new CountingNeighbours(world);
    const layout = { epoch: servers.broker.epoch, eventEpoch: 1, partitions: world.partitions, token: TOKEN };
    const topic = new MemoryLog(world, host, servers.broker, () => false).changelog;
    const changelog = new Changelog({ topic, store, clock: host, token: TOKEN, confirm: store.confirm });
    const shared = { store, changelog, clock: host, codec, layout, topics: TOPIC_NAMES, neighbours, onStep() {} };

    const runners = roles.map((name, index) => {
      const isFormerOwner = () => store.isFormerOwner(name);
      // A chained step fails for both of its tasks.
      const partner = ({ requests: 'matching', matching: 'requests' } as const)[name];
      const mayFail = () => isFormerOwner() || store.isFormerOwner(partner);
      const log = new MemoryLog(world, host, servers.broker, isFormerOwner);
      const logger = this.loggerFor(`${host.name} ${name}`, mayFail);
      this.groups[name].join(members[index]!);
      return new Runner(store.watch(this.processor(name, host, store)), members[index]!, { ...shared, log, logger });
    });
    Promise.all(runners.map((runner) => runner.run())).then(
      () => {
        leaveGroups();
        host.kill();
      },
      (error: Error) => world.check('progress', false, () => `${host.name} halted: ${error.message}`),
    );
    const worker = { host, roles, stop: () => void host.after(0, () => runners.forEach((runner) => runner.stop())) };
    this.workers.add(worker);
    return worker;
  }

  processor(name: ProcessorName, host: Host, store: MemoryStore, isOffline = false): Processor<unknown, unknown> {
    const { world, servers, policy } = this;
    switch (name) {
      case 'requests':
        return requestsProcessor(store, policy);
      case 'matching': {
        // Pages of two copies, and room for no book, a few or all.
        const sizes = {
          pageSize: world.dice.pick([2, 2, 256]),
          bookCacheBytes: world.dice.pick([1, 4_000, 12_000, 1e7]),
        };
        const settings = { ...policy, ...sizes, purgeAfterMs: 24_000, levelSweepMs: 9_000 };
        return matchingProcessor({ dedup: new MemoryDedupSet(world, host, servers.redis), stock: store }, settings);
      }
      case 'packing':
        return packingProcessor;
      case 'dispatch': {
        const settings = { timeoutMs: PLATFORM_TIMEOUT_MS, pollMs: 3_000, concurrency: world.dice.pick([2, 64]) };
        const connections = new Map(isOffline ? [] : [['default', { platform: servers.platform.connect(host) }]]);
        return dispatchProcessor(
          connections,
          { ...policy, ...settings, layout: { partitions: world.partitions } },
          {
            async findBooks(sns) {
              const copies = await store.find<Copy>('copies', sns);
              await store.untilLogged(sns);
              return new Map(copies.map((copy) => [copy._id, copy]));
            },
            readWarehouses: async () => new Warehouses(await store.listWarehouses(), policy.defaultWarehouse),
          },
        );
      }
    }
  }

  /** A runner gets over any failed step, which would hide a bug. Only a former owner may fail for its own reasons. */
  private loggerFor(name: string, isFormerOwner: () => boolean): Logger {
    const { world } = this;
    const logger = {
      child: () => logger,
      info() {},
      debug({ stack }: { stack?: string }) {
        if (!stack || /Injected|Another worker is picking|warehouses has .* already/.test(stack) || isFormerOwner())
          return;
        world.check('progress', false, () => `a step of ${name} failed: ${stack.split('\n', 5).join('\n')}`);
      },
      // An error that nothing threw tells of an outage.
      error({ err, cause }: { err?: Error; cause: string }, message: string) {
        if (err) world.check('progress', isFormerOwner(), () => `a rule of ${name} failed: ${err.stack}`);
        else logger.warn({ cause }, message);
      },
      warn: ({ cause }: { cause: string }, message: string) => world.say(() => `${name}: ${message} (${cause})`),
    };
    return logger as unknown as Logger;
  }
}
