// What every operator procedure does before and after its own work.
import { range } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { groupName, PROCESSORS, topicNames, TOPICS } from '../../../src/contract/topics.js';
import { Changelog } from '../../../src/engine/changelog.js';
import { systemClock } from '../../../src/engine/clock.js';
import { Offline } from '../../../src/engine/offline.js';
import type { Checkpoint, OutgoingRecord, Transaction, Write } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { refuseIfBehind } from '../../../src/guarded-store.js';
import { membersOf } from '../../../src/kafka/admin.js';
import { KafkaChangelogTopic } from '../../../src/kafka/changelog-topic.js';
import { Gateway } from '../../../src/kafka/gateway.js';
import { Writer } from '../../../src/kafka/writer.js';
import { connectMongo, type Mongo } from '../../../src/mongo/connect.js';
import {
  findLayout,
  layoutCollection,
  readLayout,
  refuseOlderFormat,
  type StoredLayout,
} from '../../../src/mongo/layout.js';
import { MongoStore } from '../../../src/mongo/store.js';
import { createProcessors } from '../../worker/processors.js';

/** With what a second run of a procedure must know. It is there until the procedure ends. */
export interface MaintainedLayout extends StoredLayout {
  /** It has raised the epoch. */
  begun?: boolean;
  /** What a lost changelog had: a time, the log's sequences by partition, and the inputs after these checkpoints. */
  gap?: { since: number; after: number[]; before: number; inputs: Checkpoint[] };
}

/** A deployment in which no worker runs. */
export interface Site extends Mongo {
  config: Config;
  gateway: Gateway;
  layout: MaintainedLayout;
  store: MongoStore;
  topic: KafkaChangelogTopic;
  changelog: Changelog;
  progress: Progress;
}

/** Is told each stage as it starts. */
export type Progress = (stage: string) => void;

export async function onSite<Result>(
  config: Config,
  progress: Progress,
  work: (site: Site) => Promise<Result>,
  /** What the database may be, that is refused otherwise. */
  mayBe?: 'older' | 'behind',
): Promise<Result> {
  const mongo = await connectMongo(config);
  const gateway = new Gateway(config);
  try {
    const layout = (await findLayout(mongo.db)) ?? (await readLayout(mongo.db));
    if (mayBe !== 'older') refuseOlderFormat(layout);
    const [store, topic] = [new MongoStore(mongo), new KafkaChangelogTopic(gateway)];
    const changelog = new Changelog({ topic, store, clock: systemClock, token: layout.token });
    const site = { ...mongo, config, gateway, layout, store, topic, changelog, progress };
    await refuseWorkers(site);
    if (!mayBe) await (layout.unfinished?.startsWith('recover') ? readLayout(mongo.db) : refuseIfBehind(site));
    return await work(site);
  } finally {
    await Promise.all([gateway.close(), mongo.client.close()]);
  }
}

/** Keeps workers from starting until `finish`. `command` is what the operator typed after "outbound". */
export async function bar(site: Site, command: string): Promise<void> {
  const { unfinished } = site.layout;
  if (unfinished && unfinished.split(' ')[0] !== command.split(' ')[0]) {
    throw new ActionNeeded(`\`outbound ${unfinished}\` did not finish. Run it again first.`);
  }
  await layoutCollection(site.db).updateOne({ _id: 'layout' }, { $set: { unfinished: command } });
}

export async function note({ db, layout }: Site, fields: Partial<MaintainedLayout>): Promise<void> {
  await layoutCollection(db).updateOne({ _id: 'layout' }, { $set: fields });
  Object.assign(layout, fields);
}

export async function finish(site: Site): Promise<void> {
  // It notes how far the changelog has come, in case no worker starts until those records have expired.
  await refuseIfBehind(site);
  const update = { $set: { unfinished: null }, $unset: { begun: true, gap: true } } as const;
  await layoutCollection(site.db).updateOne({ _id: 'layout' }, update);
}

/** A worker that is only paused is in no group. After this, the step that it was in cannot commit. */
export async function fenceWorkers({ store, layout: { partitions, epoch } }: Site): Promise<void> {
  for (const processor of PROCESSORS) await (await store.takeOver(processor, range(partitions), epoch)).end();
}

/** Commits and logs a change of checkpoints. The other writes are not logged. */
export async function commitStep({ store, changelog, layout }: Site, step: Transaction, ...others: Write[]) {
  const lease = await store.takeOver('operators', [], layout.epoch);
  try {
    await changelog.inherit();
    await changelog.flush();
    await changelog.commit(step, (whole) => lease.commit({ ...whole, writes: whole.writes.concat(others) }), true);
    await changelog.flush();
    await changelog.clear();
  } finally {
    await lease.end();
  }
}

/** Finishes the messages in flight, and lets `work` give the rules more. */
export async function offline(site: Site, work: (rules: Offline) => Promise<void>): Promise<void> {
  const { gateway, store, changelog, layout } = site;
  const names = namesOf(site);
  const writer = new Writer(gateway.kafka);
  const log = {
    send: async (records: OutgoingRecord[]) =>
      void (await writer.send(records.map((record) => ({ ...record, topic: names[record.topic] })))),
  };
  const codec = await gateway.registry.codecFor(TOPICS, names);
  site.progress('Finishing the messages in flight');
  return Offline.run(
    { store, changelog, layout, log, codec, clock: systemClock, processors: createProcessors(site) },
    work,
  );
}

export function namesOf({ config, layout }: Site) {
  return topicNames(config.namespace, layout.epoch);
}

async function refuseWorkers({ config, gateway }: Site): Promise<void> {
  const groupIds = PROCESSORS.map((processor) => groupName(config.namespace, processor));
  const members = await Promise.all(groupIds.map((groupId) => membersOf(gateway.kafka, groupId)));
  const busy = groupIds.filter((_, index) => members[index]?.length);
  if (busy.length === 0) return;
  const hosts = new Set(members.flat());
  throw new ActionNeeded(
    `Workers on ${[...hosts].join(', ')} are in ${busy.join(', ')}. Stop them first. ` +
      'One that was killed leaves when its session times out.',
  );
}
