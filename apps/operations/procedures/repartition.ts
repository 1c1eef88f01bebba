import type { Config } from '../../../src/config/config.js';
import { isInbox, PROCESSORS, TOPICS } from '../../../src/contract/topics.js';
import { firstCheckpoints } from '../../../src/engine/checkpoint.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { encodeRecord } from '../../../src/engine/step-record.js';
import { ActionNeeded } from '../../../src/errors.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { readCheckpoints } from '../../../src/mongo/store.js';
import { STORAGE } from '../../worker/processors.js';
import { growTopics, partitionCounts } from '../setup/topics.js';
import { beginEpoch, prepareEpoch, unusedEpoch } from './epoch.js';
import { bar, finish, namesOf, offline, onSite, type Progress, type Site } from './procedure.js';

export interface RepartitionReport {
  epoch: number;
  partitions: number;
  /** False when the deployment and all its topics had that count already. */
  changed: boolean;
  messagesInFlight: number;
}

export function repartition(config: Config, partitions: number, progress: Progress): Promise<RepartitionReport> {
  return onSite(config, progress, async (site) => {
    const { layout, gateway } = site;
    const counts = await checkCount(site, partitions);
    if (!layout.unfinished && [layout.partitions, ...counts].every((count) => count === partitions)) {
      return { epoch: layout.epoch, partitions, changed: false, messagesInFlight: 0 };
    }

    await bar(site, `repartition ${partitions}`);
    let messagesInFlight = 0;
    if (!layout.begun) {
      const handover = await prepareEpoch(site, await unusedEpoch(site), partitions).catch(async (error: unknown) => {
        // Nothing has changed, and the way on may be another procedure.
        await finish(site);
        throw error;
      });
      messagesInFlight = handover.inFlight.found;
      await beginEpoch(site, handover);
    }
    // A message names the books of one old partition, so none may be left when they are shared out anew.
    await offline(site, async () => {});
    await shareOut(site, partitions);
    await site.topic.append([
      encodeRecord({ kind: 'repartitioned', token: layout.token, epoch: layout.epoch, partitions }),
    ]);
    progress('Adding partitions to the topics');
    await growTopics(
      gateway.kafka,
      TOPICS.map((topic) => namesOf(site)[topic]),
      partitions,
    );
    await finish(site);
    return { epoch: layout.epoch, partitions, changed: true, messagesInFlight };
  });
}

/** Returns the counts that the topics have. */
async function checkCount(site: Site, partitions: number): Promise<number[]> {
  const names = namesOf(site);
  const counts = await partitionCounts(
    site.gateway.kafka,
    TOPICS.map((topic) => names[topic]),
  );
  const missing = TOPICS.find((topic) => !isInbox(topic) && !counts.has(names[topic]));
  if (missing) throw new ActionNeeded(`Kafka has no topic ${names[missing]}. Run \`outbound setup\`.`);
  for (const [name, count] of [['The deployment', site.layout.partitions] as const, ...counts]) {
    if (count <= partitions) continue;
    throw new ActionNeeded(`${name} has ${count} partitions, and Kafka cannot remove any. Give ${count} or more.`);
  }
  return TOPICS.map((topic) => counts.get(names[topic]) ?? 0);
}

/** This is no step, so a replay runs it again. It can be run twice. */
export async function shareOut(site: Site, partitions: number): Promise<void> {
  const { db, client, layout, progress } = site;
  for (const name of PROCESSORS) {
    progress(`Moving the state of ${name}`);
    await STORAGE[name].repartition(db, partitions);
  }
  // An ISBN's log sequence and level version must go on rising in its new partition, so all counters start level.
  const counter = Math.max(...(await readCheckpoints(db)).map((checkpoint) => checkpoint.counter));
  const updates = firstCheckpoints({ epoch: layout.epoch, partitions }).map(({ _id, counter: _, ...first }) => ({
    updateOne: { filter: { _id }, update: { $set: { counter }, $setOnInsert: first }, upsert: true },
  }));
  await client.withSession((session) =>
    session.withTransaction(async () => {
      await db.collection<Checkpoint>('checkpoints').bulkWrite(updates, { session });
      await layoutCollection(db).updateOne({ _id: 'layout' }, { $set: { partitions } }, { session });
    }),
  );
  layout.partitions = partitions;
}
