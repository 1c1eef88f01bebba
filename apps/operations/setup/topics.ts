import { setTimeout as delay } from 'node:timers/promises';
import { range } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { DECLARED, DECLARED_TOPICS, topicNames, type DeclaredTopic } from '../../../src/contract/topics.js';
import { ActionNeeded, messageOf } from '../../../src/errors.js';
import { addPartitions, configOfTopic, createTopics, describeTopics } from '../../../src/kafka/admin.js';
import type { Cluster } from '../../../src/kafka/cluster.js';
import { isRefusal } from '../../../src/kafka/failure.js';
import { offsetsOf } from '../../../src/kafka/offsets.js';
import type { Replication, StoredLayout } from '../../../src/mongo/layout.js';
import { chooseReplication, countBrokers, noteOn, weaknessesOf } from './replication.js';
import { MIN_IN_SYNC, settingsOf } from './topic-settings.js';

export interface SetupReport {
  created: string[];
  /** The topic settings that a migration changed. Absent without a migration. */
  changed?: string[];
  /** What differs from its declaration, and what to do about it. */
  drift: string[];
  /** What an operator should know, though nothing is wrong. Absent when there is nothing. */
  notes?: string[];
}

export type TopicLayout = Pick<StoredLayout, 'epoch' | 'partitions' | 'replication'>;

const READY_MS = 30_000;
const POLL_MS = 100;

/** Resolves with the replication that it went by. */
export async function applyTopics(kafka: Cluster, config: Config, layout: TopicLayout, report: SetupReport) {
  const names = topicNames(config.namespace, layout.epoch);
  const brokers = await countBrokers(kafka, Object.values(names));
  const replication = chooseReplication(brokers, layout.replication, config.replication);
  const existing = await describeTopics(kafka, Object.values(names));

  const countOf = (topic: DeclaredTopic) => DECLARED.topics[topic].partitions ?? layout.partitions;

  const missing = DECLARED_TOPICS.filter((topic) => !existing.has(names[topic]));
  const topics = missing.map((topic) => ({
    topic: names[topic],
    numPartitions: countOf(topic),
    replicationFactor: replication.replicas,
    configEntries: [...settingsOf(topic), { name: MIN_IN_SYNC, value: String(replication.minInSync) }],
  }));
  if (topics.length > 0) await createTopics(kafka, topics).catch((error: unknown) => explain(error, replication));
  for (const { topic } of topics) await untilServed(kafka, topic);
  report.created.push(...topics.map(({ topic }) => `topic ${topic}`));
  const note = noteOn(replication, brokers, topics.length > 0);
  if (note) (report.notes ??= []).push(note);

  for (const topic of DECLARED_TOPICS) {
    const name = names[topic];
    const partitions = existing.get(name);
    if (!partitions) continue;
    // Only its first partition is used.
    if (topic !== 'changelog' && partitions.length !== layout.partitions) {
      report.drift.push(
        `Topic ${name} has ${partitions.length} partitions, not ${layout.partitions}. See \`outbound repartition\`.`,
      );
    }
    const actual = await configOfTopic(kafka, name);
    for (const { name: setting, value } of settingsOf(topic)) {
      // Redpanda has no unclean elections, and so no such setting.
      if ((actual.get(setting) ?? value) === value) continue;
      report.drift.push(`Topic ${name} has ${setting}=${actual.get(setting)}, and topics.yaml says ${value}.`);
    }
    const replicas = Math.min(...partitions.map((partition) => partition.replicas.length));
    // A broker that has no such setting, as Redpanda has none, always waits for a majority.
    const minInSync = Number(actual.get(MIN_IN_SYNC) ?? Infinity);
    report.drift.push(...weaknessesOf(name, { replicas, minInSync }, replication));
  }
  return replication;
}

/** Of those of these topics that exist. */
export async function partitionCounts(kafka: Cluster, names: string[]): Promise<Map<string, number>> {
  return new Map(Array.from(await describeTopics(kafka, names), ([name, { length }]) => [name, length]));
}

export async function growTopics(kafka: Cluster, names: string[], count: number): Promise<void> {
  await addPartitions(kafka, names, count);
  for (const name of names) await untilServed(kafka, name, range(count));
}

function explain(error: unknown, { replicas }: Replication): never {
  if (!isRefusal(error, 'INVALID_REPLICATION_FACTOR')) throw error;
  throw new ActionNeeded(
    `${error.message} Start the brokers that are down, or set OUTBOUND_KAFKA_REPLICATION_FACTOR below ${replicas}.`,
  );
}

/** Brokers hear of a new partition one by one, and the metadata names its leader before that has opened it. */
async function untilServed(kafka: Cluster, topic: string, partitions?: number[]): Promise<void> {
  for (const deadline = Date.now() + READY_MS; ; await delay(POLL_MS)) {
    try {
      await kafka.partitionsOf(topic, { fresh: true });
      await offsetsOf(kafka, topic, 'end', partitions);
      return;
    } catch (error) {
      if (Date.now() > deadline)
        throw new Error(`The topics did not become ready: ${messageOf(error)}`, { cause: error });
    }
  }
}
