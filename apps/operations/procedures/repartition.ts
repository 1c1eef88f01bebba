import { range } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { isInbox, PROCESSORS, TOPICS } from '../../../src/contract/topics.js';
import { firstCheckpoint } from '../../../src/engine/checkpoint.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { STORAGE } from '../../worker/processors.js';
import { growTopics, partitionCounts } from '../setup/topics.js';
import { beginEpoch, messagesIn, prepareEpoch, readCheckpoints } from './epoch.js';
import { Offline } from './offline.js';
import { bar, finish, namesOf, onSite, type Progress, type Site } from './procedure.js';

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
      const handover = await prepareEpoch(site, partitions).catch(async (error: unknown) => {
        // Nothing has changed, and the way on may be another procedure.
        await finish(site);
        throw error;
      });
      messagesInFlight = messagesIn(handover);
      await beginEpoch(site, handover, Date.now());
    }
    // A message names the books of one old partition, so none may be left when they are shared out anew.
    await Offline.run(site, {}, async () => {
      for (const name of PROCESSORS) {
        progress(`Moving the state of ${name}`);
        await STORAGE[name].repartition(site.db, partitions);
      }
    });
    progress('Adding partitions to the topics');
    await growTopics(gateway.kafka, Object.values(namesOf(site)), partitions);
    await addCheckpoints(site, partitions);
    await layoutCollection(site.db).updateOne({ _id: 'layout' }, { $set: { partitions } });
    await finish(site);
    return { epoch: layout.epoch, partitions, changed: true, messagesInFlight };
  });
}

/** Returns the counts that the topics have. */
async function checkCount(site: Site, partitions: number): Promise<number[]> {
  const names = namesOf(site);
  const counts = await partitionCounts(site.gateway.kafka, Object.values(names));
  const missing = TOPICS.find((topic) => !isInbox(topic) && !counts.has(names[topic]));
  if (missing) throw new ActionNeeded(`Kafka has no topic ${names[missing]}. Run \`outbound setup\`.`);
  for (const [name, count] of [['The deployment', site.layout.partitions] as const, ...counts]) {
    if (count <= partitions) continue;
    throw new ActionNeeded(`${name} has ${count} partitions, and Kafka cannot remove any. Give ${count} or more.`);
  }
  return TOPICS.map((topic) => counts.get(names[topic]) ?? 0);
}

/** An ISBN's log sequence and level version must go on rising in its new partition, so all counters start level. */
async function addCheckpoints(site: Site, partitions: number): Promise<void> {
  const counter = Math.max(...(await readCheckpoints(site)).map((checkpoint) => checkpoint.counter));
  const updates = PROCESSORS.flatMap((processor) =>
    range(partitions).map((partition) => {
      const { _id, counter: _, ...first } = firstCheckpoint(processor, partition, site.layout.epoch);
      return { updateOne: { filter: { _id }, update: { $set: { counter }, $setOnInsert: first }, upsert: true } };
    }),
  );
  await site.db.collection<Checkpoint>('checkpoints').bulkWrite(updates);
}
