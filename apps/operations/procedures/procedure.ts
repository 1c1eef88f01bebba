// What every operator procedure does before and after its own work.
import { range } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { groupName, PROCESSORS, topicNames } from '../../../src/contract/topics.js';
import { ActionNeeded } from '../../../src/errors.js';
import { membersOf } from '../../../src/kafka/admin.js';
import { Gateway } from '../../../src/kafka/gateway.js';
import { connectMongo, type Mongo } from '../../../src/mongo/connect.js';
import {
  findLayout,
  layoutCollection,
  readLayout,
  refuseOlderFormat,
  type StoredLayout,
} from '../../../src/mongo/layout.js';
import { MongoStore } from '../../../src/mongo/store.js';

export interface MaintainedLayout extends StoredLayout {
  /** There from the moment a procedure has raised the epoch until it ends. It is what a second run must know. */
  begun?: { since: number };
}

/** A deployment in which no worker runs. */
export interface Site extends Mongo {
  config: Config;
  gateway: Gateway;
  layout: MaintainedLayout;
  progress: Progress;
}

/** Is told each stage as it starts. */
export type Progress = (stage: string) => void;

export async function onSite<Result>(
  config: Config,
  progress: Progress,
  work: (site: Site) => Promise<Result>,
  { migrates = false } = {},
): Promise<Result> {
  const mongo = await connectMongo(config);
  const gateway = new Gateway(config);
  try {
    const layout = (await findLayout(mongo.db)) ?? (await readLayout(mongo.db));
    if (!migrates) refuseOlderFormat(layout);
    const site = { ...mongo, config, gateway, layout, progress };
    await refuseWorkers(site);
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

export async function finish({ db }: Site): Promise<void> {
  await layoutCollection(db).updateOne({ _id: 'layout' }, { $set: { unfinished: null }, $unset: { begun: true } });
}

/** A worker that is only paused is in no group. After this, the step that it was in cannot commit. */
export async function fenceWorkers(site: Site): Promise<void> {
  const { partitions, epoch } = site.layout;
  for (const processor of PROCESSORS)
    await (await new MongoStore(site).takeOver(processor, range(partitions), epoch)).end();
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
