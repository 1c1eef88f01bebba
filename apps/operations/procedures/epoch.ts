// Starts a new epoch: new inboxes, new Redis keys, and counters above all that was ever published.
import { PROCESSORS, topicNames } from '../../../src/contract/topics.js';
import { firstCheckpoint } from '../../../src/engine/checkpoint.js';
import type { Checkpoint, OutboxEntry } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { listTopics } from '../../../src/kafka/admin.js';
import { recordsFrom } from '../../../src/kafka/reading.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { readCheckpoints } from '../../../src/mongo/store.js';
import { applyBroker } from '../setup/setup.js';
import { InFlight } from './in-flight.js';
import { commitStep, fenceWorkers, namesOf, type Site } from './procedure.js';

/** The newest records of the changelog are searched first, and then so many times as many. */
const [FIRST_SEARCH, WIDENING] = [100, 8];

/** All that a new epoch needs, found without changing any state. */
export interface Handover {
  epoch: number;
  /** Where the new epoch's counters start. */
  counter: number;
  checkpoints: Checkpoint[];
  inFlight: InFlight;
}

/** Fences any worker that is only paused, and makes the new inboxes with so many partitions. */
export async function prepareEpoch(site: Site, epoch: number, partitions: number, mayLose = false): Promise<Handover> {
  const { config, db, layout } = site;
  site.progress('Looking for messages in flight');
  await fenceWorkers(site);
  const checkpoints = await readCheckpoints(db);
  const inFlight = await gatherInFlight(site, checkpoints);
  if (inFlight.missing > 0 && !mayLose) {
    throw new ActionNeeded(
      `Neither the inboxes nor the changelog have ${inFlight.missing} of the messages in flight. ` +
        'See "Without the changelog" in docs/runbook.md.',
    );
  }
  await applyBroker(config, { ...layout, epoch, partitions }, { created: [], drift: [] });
  return { epoch, counter: firstCheckpoint('matching', 0, epoch).counter, checkpoints, inFlight };
}

export async function beginEpoch(site: Site, { epoch, inFlight }: Handover): Promise<undefined> {
  const stored = await layoutCollection(site.db).findOne({ _id: 'layout' });
  const document = { ...site.layout, ...stored, epoch, begun: true };
  const step = inFlight.handOver(epoch, await site.topic.offset('end'), Date.now());
  await commitStep(site, step, { kind: 'replace', collection: 'layout', document });
  Object.assign(site.layout, document);
}

/** A restored database does not know the epochs that came after its backup, but their inboxes show them. */
export async function unusedEpoch({ config, gateway, layout }: Site): Promise<number> {
  const existing = await listTopics(gateway.kafka);
  const epochs = existing.flatMap((topic) => {
    const epoch = Number(/\.(\d+)\.\w+$/.exec(topic)?.[1]);
    return PROCESSORS.some((name) => topicNames(config.namespace, epoch)[name] === topic) ? epoch : [];
  });
  return Math.max(layout.epoch, ...epochs) + 1;
}

async function gatherInFlight(site: Site, checkpoints: Checkpoint[]): Promise<InFlight> {
  const { db, gateway, topic: changelog } = site;
  const inFlight = new InFlight(checkpoints, await gateway.registry.codecFor([], namesOf(site)));
  await inFlight.searchOutbox(db.collection<OutboxEntry>('outbox').find());

  const existing = await listTopics(gateway.kafka);
  for (const { _id, processor, partition, inbox } of checkpoints) {
    if (processor === 'operators' || inFlight.missingFor(_id) === 0) continue;
    const topic = namesOf(site)[processor];
    if (!existing.includes(topic)) continue;
    // The numbers say whether anything was lost, so the topic is searched even if it was cut or recreated.
    const start = (await gateway.offsets(topic, 'start')).get(partition) ?? 0;
    const end = (await gateway.offsets(topic, 'end')).get(partition) ?? 0;
    for (const offset of inbox.offset > start && inbox.offset < end ? [inbox.offset, start] : [start])
      await inFlight.searchInbox(processor, partition, recordsFrom(gateway, topic, { partition, offset, stamp: null }));
  }

  const [start, end] = [await changelog.offset('start'), await changelog.offset('end')];
  for (let count = FIRST_SEARCH, from = end; inFlight.missing > 0 && from > start; count *= WIDENING)
    await inFlight.searchChangelog(changelog.read((from = Math.max(start, end - count))));
  return inFlight;
}
