// Backs the database up while steps run, loses it once or twice, and recovers it. A repartition may come between.
import { InFlight } from '../../apps/operations/procedures/in-flight.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import { Changelog } from '../../src/engine/changelog.js';
import { Offline } from '../../src/engine/offline.js';
import type { Checkpoint, OutboxEntry, Stored } from '../../src/engine/ports.js';
import { fenced, Replay } from '../../src/engine/replay.js';
import { encodeRecord } from '../../src/engine/step-record.js';
import { codec, TOKEN } from './cluster.js';
import { Host } from './host.js';
import { clone } from './ports/database.js';
import { MemoryLog } from './ports/log.js';
import { MemoryReplica, shareOut } from './ports/replica.js';
import { MemoryStore } from './ports/store.js';
import type { Run } from './simulate.js';

type Backup = Map<string, Map<string, Stored>>;

export class Disasters {
  areOver = false;
  private readonly operator: Host;

  constructor(private readonly run: Run) {
    const { world } = run;
    this.operator = new Host(world, 'operator', () => {});
    this.play()
      .catch((error: Error) => world.check('restore', false, () => error.stack!))
      .finally(() => (this.areOver = true));
  }

  private async play(): Promise<void> {
    const { world } = this.run;
    const { dice } = world;
    await this.wait(0, 6_000);
    const backup = await this.backUp();
    if (dice.chance(0.35)) await this.wait(0, 2_000).then(() => this.repartition());
    await this.wait(0, 4_000);
    await this.loseAndRecover(backup);
    if (!dice.chance(0.5)) return;
    await this.wait(300, 4_000);
    await this.loseAndRecover(backup);
    world.count('database lost twice with one backup');
  }

  private wait(least: number, most: number): Promise<void> {
    const { scheduler, dice } = this.run.world;
    return new Promise((resolve) => scheduler.after(dice.between(least, most), resolve));
  }

  /** As `outbound backup` does: the checkpoints, then a few documents at a time, and last what is not logged yet. */
  private async backUp(): Promise<Backup> {
    const { world, database } = this.run;
    const checkpoints = database.all<Checkpoint>('checkpoints');
    const backup: Backup = new Map([['checkpoints', new Map(checkpoints.map((it) => [it._id, fenced(it)]))]]);
    for (const name of world.dice.shuffled([...database.collections.keys()])) {
      if (name === 'checkpoints' || name === 'steps') continue;
      const copy = new Map<string, Stored>();
      backup.set(name, copy);
      for (const id of [...database.collection(name).keys()].sort()) {
        if (world.dice.chance(0.15)) await this.wait(0, 150);
        const document = database.collection(name).get(id);
        if (document) copy.set(id, document);
      }
    }
    if (checkpoints.some(({ _id, step }) => database.collection('checkpoints').get(_id).step > step))
      world.count('torn backup');
    for (const { value } of database.all('steps').sort((one, other) => (one._id < other._id ? -1 : 1)))
      this.run.broker.append({ topic: 'changelog', partition: 0, key: '', value });
    return backup;
  }

  /** Some workers are only paused, and wake during the procedure or after it. */
  private async stopWorkers(): Promise<void> {
    const { world, cluster } = this.run;
    for (const { host } of cluster.bar()) {
      if (host.state === 'running' && world.dice.chance(0.6)) host.pause(world.dice.between(1_200, 6_000));
      else if (host.state !== 'paused') host.kill();
    }
    await this.wait(1_100, 1_500);
    world.isMaintained = true;
  }

  private startWorkers(): void {
    const { world, cluster } = this.run;
    world.isMaintained = cluster.isBarred = false;
    cluster.addWorker();
    cluster.coverAllRoles();
  }

  private async loseAndRecover(backup: Backup): Promise<void> {
    const { world, database, history, broker } = this.run;
    // The worst moment is one at which a step is committed and not logged.
    for (let tries = world.dice.pick([0, 300]); tries > 0 && !this.hasUnlogged(); tries--) await this.wait(2, 2);
    world.count('database lost');
    database.isLost = true;
    await this.stopWorkers();
    database.load(backup);

    const topic = this.log().changelog;
    const recover = async (patience?: number) =>
      (await Replay.begin(new MemoryReplica(world, database, patience), TOKEN)).catchUp(topic, broker.epoch + 1);
    if (world.dice.chance(0.4)) {
      await recover(world.dice.between(0, 60)).catch((error: Error) => {
        if (!error.message.includes('Injected')) throw error;
        world.count('recovery killed half-way');
      });
    }
    const epoch = await recover();
    database.index();
    history!.compareWith(database);
    if (this.hasUnlogged()) world.count('unheard step lost');
    await this.beginEpoch(epoch);
    for (const record of database.all('partitions'))
      database.collection('partitions').set(record._id, { ...record, sweepAt: world.now, after: '' });
    database.isLost = false;
    this.startWorkers();
  }

  private hasUnlogged(): boolean {
    const { history, broker } = this.run;
    return [...history!.unlogged.values()].some(([{ checkpoints }]) => checkpoints[0]!.layout.epoch === broker.epoch);
  }

  private async repartition(): Promise<void> {
    const { world, database, history, broker, cluster } = this.run;
    await this.stopWorkers();
    database.isLost = true;
    for (const { value } of database.all('steps').sort((one, other) => (one._id < other._id ? -1 : 1)))
      broker.append({ topic: 'changelog', partition: 0, key: '', value });
    database.collection('steps').clear();
    await this.beginEpoch(broker.epoch + 1);
    database.isLost = false;

    const { epoch } = broker;
    const [log, clock] = [this.log(), this.operator];
    const store = new MemoryStore(world, clock, database, history!.onCommit, epoch);
    const changelog = new Changelog({ topic: log.changelog, store, clock, token: TOKEN });
    const processors = Object.fromEntries(
      PROCESSORS.map((name) => [name, cluster.processor(name, clock, store, true)]),
    );
    const layout = { epoch, eventEpoch: 1, partitions: world.partitions, token: TOKEN };
    await Offline.run({ store, changelog, log, clock, codec, layout, processors }, async () => {});
    const partitions = world.partitions + world.dice.between(1, 2);
    for (const it of [database, history!.database]) await shareOut(it, partitions);
    world.partitions = partitions;
    await log.changelog.append([encodeRecord({ kind: 'repartitioned', token: TOKEN, epoch, partitions })]);
    this.startWorkers();
  }

  /** The inboxes count as lost, so the messages in flight come from the outbox and the changelog. */
  private async beginEpoch(epoch: number): Promise<void> {
    const { world, database, broker } = this.run;
    const topic = this.log().changelog;
    const inFlight = new InFlight(clone(database.all<Checkpoint>('checkpoints')), codec);
    await inFlight.searchOutbox(database.all<OutboxEntry>('outbox'));
    await inFlight.searchChangelog(topic.read(0));
    world.check('restore', inFlight.missing === 0, () => `${inFlight.missing} messages in flight were not found`);
    const end = broker.topic('changelog').partitions[0]!.length;
    const changelog = new Changelog({ topic, store: null, clock: this.operator, token: TOKEN });
    await changelog.commit(
      inFlight.handOver(epoch, end, world.now),
      async (step) => database.commit(clone(step)),
      true,
    );
    await changelog.flush();
    database.collection('steps').clear();
    broker.epoch = epoch;
  }

  private log(): MemoryLog {
    return new MemoryLog(this.run.world, this.operator, this.run.broker, () => false);
  }
}
