import { setTimeout as delay } from 'node:timers/promises';
import kafkajs, { type Admin, type ITopicMetadata, type Kafka } from 'kafkajs';
import { DECLARED, TOPICS, type Topic, type TopicNames } from '../../../src/contract/topics.js';
import { messageOf } from '../../../src/errors.js';
import { withAdmin } from '../../../src/kafka/connect.js';

export interface SetupReport {
  created: string[];
  /** What differs from its declaration, and what to do about it. */
  drift: string[];
}

const READY_MS = 30_000;
const POLL_MS = 100;

export async function applyTopics(
  kafka: Kafka,
  names: TopicNames,
  partitions: number,
  report: SetupReport,
): Promise<void> {
  await withAdmin(kafka, async (admin) => {
    const existing = new Set(await admin.listTopics());
    const missing = TOPICS.filter((topic) => !existing.has(names[topic]));
    const topics = missing.map((topic) => ({
      topic: names[topic],
      numPartitions: partitions,
      // The broker's default.
      replicationFactor: -1,
      configEntries: configOf(topic),
    }));
    // kafkajs's own wait for leaders can fail on KRaft.
    if (topics.length > 0) await admin.createTopics({ topics, waitForLeaders: false });
    report.created.push(...topics.map(({ topic }) => `topic ${topic}`));

    for (const { name, partitions: found } of await metadataWithLeaders(admin, Object.values(names))) {
      if (found.length === partitions) continue;
      report.drift.push(
        `Topic ${name} has ${found.length} partitions, not ${partitions}. See \`outbound repartition\`.`,
      );
    }
    await untilServed(
      admin,
      topics.map(({ topic }) => topic),
    );
    const old = TOPICS.filter((topic) => !missing.includes(topic));
    report.drift.push(...(await configDrift(admin, names, old)));
  });
}

/** Of those of these topics that exist. */
export async function partitionCounts(admin: Admin, names: string[]): Promise<Map<string, number>> {
  const existing = (await admin.listTopics()).filter((name) => names.includes(name));
  const metadata = existing.length > 0 ? await metadataWithLeaders(admin, existing) : [];
  return new Map(metadata.map(({ name, partitions }) => [name, partitions.length]));
}

export async function growTopics(admin: Admin, names: string[], count: number): Promise<void> {
  const smaller = [...(await partitionCounts(admin, names))].flatMap(([name, found]) => (found < count ? name : []));
  if (smaller.length > 0) await admin.createPartitions({ topicPartitions: smaller.map((topic) => ({ topic, count })) });
  await metadataWithLeaders(admin, names, count);
  await untilServed(admin, smaller);
}

function configOf(topic: Topic): { name: string; value: string }[] {
  const config = { 'cleanup.policy': 'delete', ...DECLARED.topics[topic].config };
  return Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
}

function metadataWithLeaders(admin: Admin, topics: string[], least = 1): Promise<ITopicMetadata[]> {
  const isReady = ({ partitions }: ITopicMetadata) =>
    partitions.length >= least && partitions.every((partition) => partition.leader >= 0);
  return untilReady(async () => {
    const metadata = (await admin.fetchTopicMetadata({ topics })).topics;
    if (!metadata.every(isReady)) throw new Error('a partition has no leader');
    return metadata;
  });
}

/** The metadata names the leader of a new partition before that broker has opened it. */
async function untilServed(admin: Admin, topics: string[]): Promise<void> {
  for (const topic of topics) await untilReady(() => admin.fetchTopicOffsets(topic));
}

async function untilReady<Result>(attempt: () => Promise<Result>): Promise<Result> {
  for (const deadline = Date.now() + READY_MS; ; await delay(POLL_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline)
        throw new Error(`The topics did not become ready: ${messageOf(error)}`, { cause: error });
    }
  }
}

async function configDrift(admin: Admin, names: TopicNames, topics: Topic[]): Promise<string[]> {
  if (topics.length === 0) return [];
  const { resources } = await admin.describeConfigs({
    includeSynonyms: false,
    resources: topics.map((topic) => ({ type: kafkajs.ConfigResourceTypes.TOPIC, name: names[topic] })),
  });
  return topics.flatMap((topic) => {
    const entries = resources.find((resource) => resource.resourceName === names[topic])?.configEntries;
    return configOf(topic).flatMap(({ name, value }) => {
      const actual = entries?.find((entry) => entry.configName === name)?.configValue;
      return actual === value ? [] : `Topic ${names[topic]} has ${name}=${actual}, and topics.yaml says ${value}.`;
    });
  });
}
