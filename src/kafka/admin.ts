// Questions about topics and groups, and changes to them. Each outlasts a failover.
import kafkajs from 'kafkajs';
import { addressOf, partitionsIn, type Cluster, type Partition } from './cluster.js';
import { isRefusal, KafkaFailure, refusal } from './failure.js';
import type { Answers, Api } from './kafkajs.js';

/** A broker passes a change to the controller that it last knew. If that one hangs, it tries the next after 30 s. */
const CHANGE_TIMEOUT_MS = 45_000;
const SET_ON_TOPIC = 1;
const UNKNOWN_TOPIC = 3;
const TOPIC_ALREADY_EXISTS = 36;

export interface NewTopic {
  topic: string;
  numPartitions: number;
  replicationFactor: number;
  configEntries: { name: string; value: string }[];
}

/** The state of other people's topics does not matter. */
export async function listTopics(kafka: Cluster): Promise<string[]> {
  return (await kafka.retrying(() => kafka.metadata('all'))).topicMetadata.map(({ topic }) => topic);
}

/** The partitions of those of these topics that exist. */
export function describeTopics(kafka: Cluster, names: string[]): Promise<Map<string, Partition[]>> {
  return kafka.retrying(async () => {
    const answer = await kafka.metadata(names);
    const unknown = answer.topicMetadata.flatMap((one) => (one.topicErrorCode === UNKNOWN_TOPIC ? one.topic : []));
    return new Map(names.filter((name) => !unknown.includes(name)).map((name) => [name, partitionsIn(answer, name)]));
  });
}

async function configEntriesOf(kafka: Cluster, name: string) {
  const fields = { resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name }], includeSynonyms: false };
  const { resources } = await kafka.retrying(() => kafka.askAny('DescribeConfigs', fields));
  return resources[0]?.configEntries ?? [];
}

export async function configOfTopic(kafka: Cluster, name: string): Promise<Map<string, string>> {
  return new Map((await configEntriesOf(kafka, name)).map(({ configName, configValue }) => [configName, configValue]));
}

/** The settings that do not follow the broker's defaults. */
export async function ownConfigOfTopic(kafka: Cluster, name: string): Promise<NewTopic['configEntries']> {
  return (await configEntriesOf(kafka, name))
    .filter(({ configSource }) => configSource === SET_ON_TOPIC)
    .map(({ configName, configValue }) => ({ name: configName, value: configValue }));
}

/** Leaves the topic's other settings as they are, and resolves when a broker shows the new ones. */
export async function changeTopicConfig(
  kafka: Cluster,
  name: string,
  changes: NewTopic['configEntries'],
  { validateOnly = false } = {},
): Promise<void> {
  // The only call that kafkajs has resets each setting that it is not given.
  const kept = (await ownConfigOfTopic(kafka, name)).filter(
    (entry) => !changes.some((change) => change.name === entry.name),
  );
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries: [...kept, ...changes] }];
  const { address } = await kafka.retrying(() => askController(kafka, 'AlterConfigs', { resources, validateOnly }));
  if (validateOnly) return;
  await kafka.retrying(async () => {
    const shown = await configOfTopic(kafka, name);
    if (changes.some((change) => shown.get(change.name) !== change.value))
      throw new KafkaFailure(address, `it does not show the new settings of ${name}`);
  });
}

/** A topic that exists is left as it is. */
export function createTopics(kafka: Cluster, topics: NewTopic[], { validateOnly = false } = {}): Promise<void> {
  return kafka.retrying(async () => {
    const { address, topicErrors } = await askController(kafka, 'CreateTopics', { topics, validateOnly });
    const refused = topicErrors.find(({ errorCode }) => errorCode !== 0 && errorCode !== TOPIC_ALREADY_EXISTS);
    if (refused) throw refusal(address, refused.errorCode, `it did not create ${refused.topic}`, refused.errorMessage);
  });
}

/** Brings those of the topics that have fewer partitions up to this count. */
export function addPartitions(kafka: Cluster, names: string[], count: number): Promise<void> {
  return kafka.retrying(async () => {
    const smaller = [...(await describeTopics(kafka, names))].filter(([, { length }]) => length < count);
    if (smaller.length === 0) return;
    const topicPartitions = smaller.map(([topic]) => ({ topic, count }));
    const { address, topicErrors } = await askController(kafka, 'CreatePartitions', { topicPartitions });
    const refused = topicErrors.find(({ errorCode }) => errorCode !== 0);
    if (refused) throw refusal(address, refused.errorCode, `it did not grow ${refused.topic}`, refused.errorMessage);
  });
}

export async function deleteTopics(kafka: Cluster, topics: string[]): Promise<void> {
  await kafka.retrying(() =>
    askController(kafka, 'DeleteTopics', { topics }).catch((error: unknown) => {
      if (!isRefusal(error, 'UNKNOWN_TOPIC_OR_PARTITION')) throw error;
    }),
  );
}

/** The host of each member. */
export async function membersOf(kafka: Cluster, groupId: string): Promise<string[]> {
  const { groups } = await askCoordinator(kafka, groupId, 'DescribeGroups', { groupIds: [groupId] });
  return groups.flatMap(({ members }) => members.map(({ clientHost }) => clientHost.replace(/^\//, '')));
}

/** By partition, what a group has reported, or -1. */
export async function offsetsOfGroup(kafka: Cluster, groupId: string, topic: string, numbers: number[]) {
  const topics = [{ topic, partitions: numbers.map((partition) => ({ partition })) }];
  const { responses } = await askCoordinator(kafka, groupId, 'OffsetFetch', { groupId, topics });
  const found = responses[0]?.partitions ?? [];
  return new Map(found.map(({ partition, offset, metadata }) => [partition, { offset: Number(offset), metadata }]));
}

/** Does nothing to a group that has members or never formed. */
export async function deleteGroup(kafka: Cluster, groupId: string): Promise<void> {
  await askCoordinator(kafka, groupId, 'DeleteGroups', [groupId]);
}

function askCoordinator<Name extends Api>(kafka: Cluster, groupId: string, api: Name, fields: object) {
  return kafka.retrying<Answers[Name]>(async () => kafka.ask(await kafka.coordinatorOf(groupId), api, fields));
}

async function askController<Name extends Api>(kafka: Cluster, api: Name, fields: object) {
  const { brokers, controllerId, address: asked } = await kafka.metadata([]);
  const controller = brokers.find(({ nodeId }) => nodeId === controllerId);
  if (!controller) throw new KafkaFailure(asked, 'the cluster has no controller');
  const address = addressOf(controller);
  const answer = await kafka.ask(
    address,
    api,
    { ...fields, timeout: CHANGE_TIMEOUT_MS },
    { deadlineMs: CHANGE_TIMEOUT_MS },
  );
  return Object.assign({ address }, answer);
}
