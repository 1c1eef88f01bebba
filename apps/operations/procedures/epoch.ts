// Starts a new epoch: new inboxes, new Redis keys, and counters above all that was ever published.
import { sumOf } from '../../../src/collections.js';
import { PROCESSORS, topicNames } from '../../../src/contract/topics.js';
import { firstCheckpoint } from '../../../src/engine/checkpoint.js';
import { toOutboxEntries } from '../../../src/engine/outbox.js';
import type { Checkpoint, OutboxEntry, OutgoingRecord } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { listTopics } from '../../../src/kafka/admin.js';
import { applyBroker } from '../setup/setup.js';
import { gatherInFlight } from './in-flight.js';
import { fenceWorkers, namesOf, type MaintainedLayout, type Site } from './procedure.js';

/** All that a new epoch needs, found without changing any state. */
export interface Handover {
  epoch: number;
  /** Where the new epoch's counters start. Whoever numbers something before it begins raises this. */
  counter: number;
  checkpoints: Checkpoint[];
  inFlight: Map<string, OutgoingRecord[]>;
}

export function readCheckpoints({ db }: Site): Promise<Checkpoint[]> {
  return db.collection<Checkpoint>('checkpoints').find().toArray();
}

/** Fences any worker that is only paused, and makes the new inboxes with so many partitions. */
export async function prepareEpoch(site: Site, partitions: number): Promise<Handover> {
  const { config, gateway, layout } = site;
  site.progress('Looking for messages in flight');
  await fenceWorkers(site);
  const checkpoints = await readCheckpoints(site);
  const inFlight = await gatherInFlight(site, checkpoints, await gateway.registry.codecFor([], namesOf(site)));
  const epoch = await unusedEpoch(site);
  await applyBroker(config, { ...layout, epoch, partitions }, { created: [], drift: [] });
  return { epoch, counter: firstCheckpoint('matching', 0, epoch).counter, checkpoints, inFlight };
}

/** The messages in flight move to the front of their senders' outboxes, so the old inboxes are never read again. */
export async function beginEpoch(site: Site, handover: Handover, since: number): Promise<void> {
  const { epoch, counter, checkpoints, inFlight } = handover;
  const { client, db } = site;
  const carried = checkpoints.flatMap((sender) =>
    toOutboxEntries({ ...sender, version: 0 }, inFlight.get(sender._id) ?? [], Date.now()),
  );
  const replacements = checkpoints.map(({ _id, processor, partition, version, input, sent, seen }) => {
    const replacement = { ...firstCheckpoint(processor, partition, epoch), counter, version, input, sent, seen };
    return { replaceOne: { filter: { _id, version }, replacement } };
  });
  const changes = { epoch, begun: { since } };
  await client.withSession((session) =>
    session.withTransaction(async () => {
      const { matchedCount } = await db.collection<Checkpoint>('checkpoints').bulkWrite(replacements, { session });
      if (matchedCount < checkpoints.length) {
        throw new ActionNeeded('A worker or another procedure started meanwhile. Stop it and run this again.');
      }
      if (carried.length > 0) await db.collection<OutboxEntry>('outbox').insertMany(carried, { session });
      await db.collection<MaintainedLayout>('layout').updateOne({ _id: 'layout' }, { $set: changes }, { session });
    }),
  );
  Object.assign(site.layout, changes);
}

export function messagesIn({ inFlight }: Handover): number {
  return sumOf(inFlight.values(), (records) => records.length);
}

/** A restored database does not know the epochs that came after its backup, but their inboxes show them. */
async function unusedEpoch({ config, gateway, layout }: Site): Promise<number> {
  const existing = await listTopics(gateway.kafka);
  const epochs = existing.flatMap((topic) => {
    const epoch = Number(/\.(\d+)\.\w+$/.exec(topic)?.[1]);
    return PROCESSORS.some((name) => topicNames(config.namespace, epoch)[name] === topic) ? epoch : [];
  });
  return Math.max(layout.epoch, ...epochs) + 1;
}
