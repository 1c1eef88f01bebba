// Looks at what a site keeps in MongoDB and Kafka, and holds work up there.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import kafkajs from 'kafkajs';
import { sumOf } from '../../src/collections.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { withAdmin } from '../support/kafka-admin.js';
import { until } from '../support/until.js';
import type { Site } from './site.js';

export const PROCESSORS = ['requests', 'matching', 'packing', 'dispatch'];
const INPUTS = { requests: 'outbound.commands', matching: 'stock.received', dispatch: 'platform.callbacks' };

export const inboxOf = (processor: string) => `outbound.internal.1.${processor}`;

const checkpointsOf = ({ db }: Site) => db.collection('checkpoints').find().toArray();

/** How many records of each inbox and public input are not committed yet. */
export async function unread(site: Site): Promise<Record<string, number>> {
  const checkpoints = await checkpointsOf(site);
  const sources = [
    ...PROCESSORS.map((processor) => [processor, 'inbox', inboxOf(processor)]),
    ...Object.entries(INPUTS).map(([processor, topic]) => [processor, 'input', topic]),
  ];
  const counts = sources.map(async ([processor, source, topic]) => {
    const ends = await site.gateway.offsets(`${site.namespace}.${topic}`, 'end');
    const own = checkpoints.filter((checkpoint) => checkpoint.processor === processor);
    return [topic, sumOf(own, (checkpoint) => ends.get(checkpoint.partition) - checkpoint[source].offset)];
  });
  return Object.fromEntries(await Promise.all(counts));
}

/** Each "sender to receiver" with a message that is committed by the one and not yet by the other. */
export async function underWay(site: Site): Promise<string[]> {
  const checkpoints = await checkpointsOf(site);
  const pairs = checkpoints.flatMap((from) =>
    checkpoints
      .filter((to) => from.sent[to._id] !== to.seen[from._id])
      .map((to) => `${from.processor} to ${to.processor}`),
  );
  return [...new Set(pairs)].sort();
}

/** The processors that have outbox entries. */
export async function unpublished({ db }: Site): Promise<string[]> {
  const ids = await db.collection<{ _id: string }>('outbox').distinct('_id');
  return [...new Set(ids.map((id) => id.split(':')[0]))].sort();
}

export function caughtUp(site: Site) {
  return until('the workers have caught up', async () => {
    const behind = Object.entries(await unread(site)).filter(([, count]) => count > 0);
    const left = [...behind.map(([topic]) => topic), ...(await underWay(site)), ...(await unpublished(site))];
    if (left.length > 0) throw new Error(`still behind: ${left.join(', ')}`);
    return true;
  });
}

/** Every document and index, topic and schema version of the site. */
export async function everything({ db, gateway, namespace, env }: Site) {
  const collections = (await db.collections()).map(async (it) => [
    it.collectionName,
    { documents: await it.find().sort({ _id: 1 }).toArray(), indexes: await it.indexes() },
  ]);
  const all = await withAdmin(gateway.kafka, (admin) => admin.listTopics());
  const topics = all
    .filter((topic) => topic.startsWith(`${namespace}.`))
    .map(async (topic) => {
      const versions = await fetch(`${env.OUTBOUND_REGISTRY_URL}/subjects/${topic}-value/versions`);
      return [topic, { ends: await gateway.offsets(topic, 'end'), versions: await versions.json() }];
    });
  return Object.fromEntries(await Promise.all([...collections, ...topics]));
}

/** Makes Kafka refuse every record for a topic, so that they stay in their outbox. Returns what ends that. */
export function refuseRecords({ gateway, namespace }: Site, topic: string) {
  const LIMIT = 'max.message.bytes';
  const resource = { type: kafkajs.ConfigResourceTypes.TOPIC, name: `${namespace}.${topic}` };
  const read = async (admin) => {
    const { resources } = await admin.describeConfigs({ resources: [resource], includeSynonyms: false });
    return Object.fromEntries(
      resources[0].configEntries
        .filter(({ configSource }) => configSource === kafkajs.ConfigSource.TOPIC_CONFIG)
        .map(({ configName, configValue }) => [configName, configValue]),
    );
  };
  const write = async (admin, config) => {
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
    await admin.alterConfigs({ validateOnly: false, resources: [{ ...resource, configEntries }] });
    await until(`${topic} has its new limit`, async () => (await read(admin))[LIMIT] === config[LIMIT]);
  };
  return withAdmin(gateway.kafka, async (admin) => {
    const declared = await read(admin);
    await write(admin, { ...declared, [LIMIT]: '1' });
    return () => withAdmin(gateway.kafka, (admin) => write(admin, declared));
  });
}

/** Runs `work` while an open transaction keeps everyone else from writing these documents. */
export function whileLocked<Result>(
  { db }: Site,
  collection: string,
  filter,
  work: () => Promise<Result>,
): Promise<Result> {
  return db.client.withSession(async (session) => {
    // A worker's own transaction may have one of them just now.
    await until(`the ${collection} are locked`, async () => {
      if (session.inTransaction()) await session.abortTransaction();
      session.startTransaction();
      return db.collection(collection).updateMany(filter, { $set: { locked: true } }, { session });
    });
    return work().finally(() => session.abortTransaction());
  });
}

/** MongoDB would go on with the write of a killed program once the lock that it waits for is gone. */
export function endWrites({ db }: Site) {
  return until('no write to the requests is under way', async () => {
    const { inprog } = await db.admin().command({ currentOp: 1, ns: `${db.databaseName}.requests`, op: 'update' });
    for (const { opid } of inprog) await db.admin().command({ killOp: 1, op: opid });
    return inprog.length === 0;
  });
}

/** All records of an output, as a consumer sees them that has only the release's schema. */
export async function readAsRelease(site: Site, name: string, schemaFile: string) {
  const topic = `${site.namespace}.${name}`;
  const type = avro.Type.forSchema(JSON.parse(readFileSync(join(site.releaseFolder, 'schemas', schemaFile), 'utf8')));
  const resolvers = new Map();
  async function decode(bytes: Buffer) {
    const id = bytes.readInt32BE(1);
    if (!resolvers.has(id)) {
      const { schema } = await (await fetch(`${site.env.OUTBOUND_REGISTRY_URL}/schemas/ids/${id}`)).json();
      resolvers.set(id, type.createResolver(avro.Type.forSchema(JSON.parse(schema))));
    }
    return JSON.parse(JSON.stringify(type.fromBuffer(bytes.subarray(5), resolvers.get(id))));
  }

  const ends = new Map([...(await site.gateway.offsets(topic, 'end'))].filter(([, end]) => end > 0));
  const cursors = Array.from(ends.keys(), (partition) => ({ partition, offset: 0, stamp: null }));
  const reader = new TopicReader(site.gateway.kafka, topic, cursors);
  const values = [];
  try {
    while (ends.size > 0) {
      for (const { partition, records, next } of await reader.read()) {
        for (const { value } of records) if (value) values.push(await decode(value));
        if (next.offset >= ends.get(partition)) ends.delete(partition);
      }
    }
  } finally {
    await reader.close();
  }
  return values;
}
