// The settings that topics.yaml gives a topic, and how an upgrade brings them about.
import { DECLARED, DECLARED_TOPICS, type DeclaredTopic, type TopicNames } from '../../../src/contract/topics.js';
import { changeTopicConfig, configOfTopic, describeTopics, ownConfigOfTopic } from '../../../src/kafka/admin.js';
import type { Cluster } from '../../../src/kafka/cluster.js';
import { isRefusal } from '../../../src/kafka/failure.js';
import type { Replication } from '../../../src/mongo/layout.js';

export const MIN_IN_SYNC = 'min.insync.replicas';

export function settingsOf(topic: DeclaredTopic): { name: string; value: string }[] {
  const config = { ...DECLARED.config, ...DECLARED.topics[topic].config };
  return Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
}

/** Says what it changed and what Kafka refused. A refusal leaves drift, and must not hold up a migration. */
export async function updateSettings(kafka: Cluster, names: TopicNames, wanted: Replication, dryRun: boolean) {
  const [changed, refusals]: [string[], string[]] = [[], []];
  const existing = await describeTopics(kafka, Object.values(names));
  for (const topic of DECLARED_TOPICS) {
    const partitions = existing.get(names[topic]);
    if (!partitions) continue;
    const actual = await configOfTopic(kafka, names[topic]);
    // A value that is right by the broker's default would change with that.
    const own = await ownConfigOfTopic(kafka, names[topic]);
    const changes = settingsOf(topic).filter(
      ({ name, value }) => actual.has(name) && !own.some((it) => it.name === name && it.value === value),
    );
    // On a topic that lacks replicas, a higher minimum would stop writes.
    const hasReplicas = partitions.every(({ replicas }) => replicas.length >= wanted.replicas);
    if (hasReplicas && Number(actual.get(MIN_IN_SYNC)) < wanted.minInSync)
      changes.push({ name: MIN_IN_SYNC, value: String(wanted.minInSync) });
    if (changes.length === 0) continue;
    const differing = changes.filter(({ name, value }) => actual.get(name) !== value);
    try {
      await changeTopicConfig(kafka, names[topic], changes, { validateOnly: dryRun });
    } catch (error) {
      if (!isRefusal(error, 'TOPIC_AUTHORIZATION_FAILED', 'POLICY_VIOLATION')) throw error;
      if (differing.length > 0)
        refusals.push(`Kafka does not let setup change the settings of ${names[topic]}. Use kafka-configs.sh.`);
      continue;
    }
    for (const { name, value } of differing) {
      const warning = keepsLess(name, actual.get(name), value) ? ', which lets Kafka delete older records' : '';
      changed.push(`${name} of topic ${names[topic]} from ${actual.get(name)} to ${value}${warning}`);
    }
  }
  return { changed, refusals };
}

function keepsLess(setting: string, before = '', after: string): boolean {
  if (setting === 'cleanup.policy') return !before.includes(after);
  const limitOf = (value: string) => (Number(value) < 0 ? Infinity : Number(value));
  return setting.startsWith('retention.') && limitOf(after) < limitOf(before);
}
