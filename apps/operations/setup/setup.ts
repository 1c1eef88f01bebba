import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Db } from 'mongodb';
import { groupBy } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import {
  DECLARED,
  PROCESSORS,
  releasesWriting,
  topicNames,
  TOPICS,
  type TopicNames,
} from '../../../src/contract/topics.js';
import { firstCheckpoints, FORMAT_VERSION } from '../../../src/engine/checkpoint.js';
import type { Checkpoint, Layout } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { listTopics } from '../../../src/kafka/admin.js';
import { KafkaChangelogTopic } from '../../../src/kafka/changelog-topic.js';
import { withCluster } from '../../../src/kafka/cluster.js';
import { Gateway } from '../../../src/kafka/gateway.js';
import { Registry } from '../../../src/kafka/registry.js';
import { connectMongo } from '../../../src/mongo/connect.js';
import { findLayout, layoutCollection, readLayout } from '../../../src/mongo/layout.js';
import { ENGINE_COLLECTIONS } from '../../../src/mongo/storage.js';
import { foldName, listWarehouses } from '../../../src/warehouses.js';
import { STORAGE } from '../../worker/processors.js';
import type { Progress } from '../procedures/procedure.js';
import { migrate, planMigrations, type MigrationReport } from './migrate.js';
import { chooseReplication, countBrokers } from './replication.js';
import { updateSettings } from './topic-settings.js';
import { applyTopics, type SetupReport, type TopicLayout } from './topics.js';

/** The wire version of MongoDB 8.0, which brought writes to several collections in one command. */
const LEAST_WIRE_VERSION = 25;

export interface SetupOptions {
  /** Changes nothing, and reports what it would do. */
  dryRun?: boolean;
  progress?: Progress;
}

/** Creates what is missing and migrates what is older. Only a migration changes topic settings; otherwise drift is reported. */
export async function setUp(
  config: Config,
  partitions: number | null = null,
  { dryRun = false, progress = () => {} }: SetupOptions = {},
): Promise<SetupReport & { migrations?: MigrationReport[] }> {
  const { client, db } = await connectMongo(config);
  try {
    await checkServer(db);
    const report: SetupReport = { created: [], drift: [] };
    const existing = await findLayout(db);
    const isOlder = existing !== null && existing.format < FORMAT_VERSION;
    if (existing && !isOlder) await readLayout(db);
    if (existing && partitions !== null && partitions !== existing.partitions) {
      throw new ActionNeeded(
        `The deployment has ${existing.partitions} partitions. \`outbound repartition\` raises that.`,
      );
    }
    const layout: Layout & TopicLayout = existing ?? {
      epoch: 1,
      eventEpoch: 1,
      partitions: partitions ?? DECLARED.partitions,
      token: randomBytes(4).toString('hex'),
    };
    const apply = async () => {
      await applyIndexes(db, config, report, { dryRun, progress });
      if (isOlder) await updateTopics(config, layout, report, dryRun);
      if (dryRun) return listMissing(config, layout, report);
      const replication = (layout.replication = await applyBroker(config, layout, report));
      await layoutCollection(db).updateOne({ _id: 'layout' }, { $set: { replication } });
    };
    if (isOlder) {
      const migrations = await planMigrations(db, existing);
      await (dryRun ? apply() : migrate(config, progress, apply));
      await noteTwins(db, report);
      return { ...report, migrations };
    }
    await apply();
    await noteTwins(db, report);
    // The layout comes last: workers take it as the sign that all the rest is there.
    if (!existing && !dryRun) await beginChangelog(config).then(() => storeLayout(db, layout));
    return report;
  } finally {
    await client.close();
  }
}

async function noteTwins(db: Db, report: SetupReport): Promise<void> {
  for (const twins of groupBy(await listWarehouses(db), ({ name }) => foldName(name)).values()) {
    const names = twins.map(({ name }) => JSON.stringify(name));
    if (twins.length > 1)
      (report.notes ??= []).push(
        `The warehouses ${names.join(' and ')} differ only in case or width, and stay apart. Any other spelling means ${names[0]}.`,
      );
  }
}

/** The topics and schemas of a layout. Resolves with the replication that new topics get. */
export async function applyBroker(config: Config, layout: TopicLayout, report: SetupReport) {
  const names = topicNames(config.namespace, layout.epoch);
  const replication = await withCluster(config.kafka, (kafka) => applyTopics(kafka, config, layout, report));
  await applySchemas(new Registry(config.registry), names, report);
  return replication;
}

async function updateTopics(config: Config, layout: TopicLayout, report: SetupReport, dryRun: boolean): Promise<void> {
  const names = topicNames(config.namespace, layout.epoch);
  const { changed, refusals } = await withCluster(config.kafka, async (kafka) => {
    const brokers = await countBrokers(kafka, Object.values(names));
    return updateSettings(kafka, names, chooseReplication(brokers, layout.replication, config.replication), dryRun);
  });
  report.changed = changed;
  if (refusals.length > 0) (report.notes ??= []).push(...refusals);
}

async function listMissing(config: Config, layout: Layout, report: SetupReport): Promise<void> {
  const names = topicNames(config.namespace, layout.epoch);
  const existing = await withCluster(config.kafka, listTopics);
  for (const name of Object.values(names)) if (!existing.includes(name)) report.created.push(`topic ${name}`);
  await applySchemas(new Registry(config.registry), names, report, true);
}

async function checkServer(db: Db): Promise<void> {
  const hello = (await db.admin().command({ hello: 1 })) as { setName?: string; msg?: string; maxWireVersion: number };
  if (hello.maxWireVersion < LEAST_WIRE_VERSION) throw new ActionNeeded('MongoDB 8.0 or later is needed.');
  if (!hello.setName && hello.msg !== 'isdbgrid')
    throw new ActionNeeded('MongoDB must run as a replica set, for transactions.');
}

export async function applyIndexes(
  db: Db,
  config: Config,
  report: SetupReport,
  { dryRun, progress }: Required<SetupOptions>,
): Promise<void> {
  const existing = new Set((await db.listCollections({}, { nameOnly: true }).toArray()).map(({ name }) => name));
  const declared = [ENGINE_COLLECTIONS, ...PROCESSORS.map((name) => STORAGE[name].collections)];
  const configured = PROCESSORS.map((name) => STORAGE[name].indexesFor?.(config) ?? {});
  const collections = declared
    .flatMap((some) => Object.entries(some))
    .map(async ([name, indexes]) => {
      if (!existing.has(name)) {
        if (!dryRun) await db.createCollection(name);
        report.created.push(`collection ${name}`);
      }
      const found = existing.has(name) ? await db.collection(name).indexes() : [];
      for (const index of [...indexes, ...configured.flatMap((some) => some[name] ?? [])]) {
        const actual = found.find((other) => other.name === index.name);
        if (!actual) {
          if (!dryRun && existing.has(name))
            progress(`Building index ${name}.${index.name}, which reads all of ${name}`);
          if (!dryRun) await db.collection(name).createIndexes([index]);
          report.created.push(`index ${name}.${index.name}`);
        } else if (
          (['key', 'unique', 'partialFilterExpression'] as const).some(
            (field) => !isDeepStrictEqual(actual[field], index[field]),
          )
        ) {
          report.drift.push(`Index ${name}.${index.name} differs from its declaration. Drop it and run setup again.`);
        }
      }
    });
  await Promise.all(collections);
}

async function applySchemas(registry: Registry, names: TopicNames, report: SetupReport, dryRun = false): Promise<void> {
  for (const topic of TOPICS) {
    if ((await registry.idOf(topic, names)) !== null) continue;
    for (const release of dryRun ? [] : [...releasesWriting(topic), undefined]) {
      if ((await registry.idOf(topic, names, release)) === null) await registry.register(topic, names, release);
    }
    report.created.push(`schema ${names[topic]}-value`);
  }
}

/** Records that are there already are of a database that was lost, and will keep workers from this empty one. */
async function beginChangelog(config: Config): Promise<void> {
  const gateway = new Gateway(config);
  try {
    const topic = new KafkaChangelogTopic(gateway);
    if ((await topic.offset('end')) === 0) await topic.begin();
  } finally {
    await gateway.close();
  }
}

async function storeLayout(db: Db, layout: Layout): Promise<void> {
  const checkpoints = firstCheckpoints(layout).map((it) => ({ ...it, logged: 1 }));
  // Upserts, so that two setups at once, or one after an interrupted one, end the same.
  await db.collection<Checkpoint>('checkpoints').bulkWrite(
    checkpoints.map(({ _id, ...fields }) => ({
      updateOne: { filter: { _id }, update: { $setOnInsert: fields }, upsert: true },
    })),
  );
  const fields = { ...layout, format: FORMAT_VERSION, unfinished: null };
  await layoutCollection(db).updateOne({ _id: 'layout' }, { $setOnInsert: fields }, { upsert: true });
}
