// How many brokers keep each record of a deployment.
import type { Config } from '../../../src/config/config.js';
import { ActionNeeded } from '../../../src/errors.js';
import { createTopics, describeTopics } from '../../../src/kafka/admin.js';
import type { Cluster } from '../../../src/kafka/cluster.js';
import { isRefusal } from '../../../src/kafka/failure.js';
import type { Replication } from '../../../src/mongo/layout.js';

const SAFE_REPLICAS = 3;
const RUNBOOK = 'See "Replication" in docs/runbook.md.';

/** The settings win over the deployment's first choice, and that over what the cluster allows today. */
export function chooseReplication(brokers: number, stored: Replication | undefined, given: Config['replication']) {
  const replicas = given.replicas ?? stored?.replicas ?? Math.min(brokers, SAFE_REPLICAS);
  // Two where one broker can then still be away.
  const usual = stored?.replicas === replicas ? stored.minInSync : replicas >= SAFE_REPLICAS ? 2 : 1;
  const minInSync = given.minInSync ?? usual;
  if (minInSync <= replicas) return { replicas, minInSync };
  throw new ActionNeeded(
    `OUTBOUND_KAFKA_MIN_INSYNC_REPLICAS is ${minInSync}, and topics get only ${counted(replicas)}.`,
  );
}

/** Up to three. The metadata leaves out a broker that is down, which must not weaken a deployment for good. */
export async function countBrokers(kafka: Cluster, names: string[]): Promise<number> {
  const { brokers } = await kafka.retrying(() => kafka.metadata([]));
  const existing = await describeTopics(kafka, names);
  const ids = new Set(brokers.map(({ nodeId }) => nodeId));
  for (const { replicas } of [...existing.values()].flat()) for (const id of replicas) ids.add(id);
  const topic = names.find((name) => !existing.has(name));
  if (ids.size !== SAFE_REPLICAS - 1 || !topic) return Math.min(ids.size, SAFE_REPLICAS);
  try {
    const trial = { topic, numPartitions: 1, replicationFactor: SAFE_REPLICAS, configEntries: [] };
    await createTopics(kafka, [trial], { validateOnly: true });
    return SAFE_REPLICAS;
  } catch (error) {
    if (isRefusal(error, 'INVALID_REPLICATION_FACTOR', 'POLICY_VIOLATION')) return ids.size;
    throw error;
  }
}

/** What an operator should know of the choice. That of a small cluster is told only when topics are made. */
export function noteOn({ replicas, minInSync }: Replication, brokers: number, hasCreated: boolean): string | null {
  const choice = `${counted(replicas)} and min.insync.replicas=${minInSync}`;
  if (replicas < brokers) {
    return `Topics get ${choice}, though Kafka has brokers for more. To raise that, set OUTBOUND_KAFKA_REPLICATION_FACTOR. ${RUNBOOK}`;
  }
  if (!hasCreated) return null;
  if (replicas >= SAFE_REPLICAS) return `Topics get ${choice}.`;
  return `Kafka has ${counted(brokers, 'broker')}, so topics get ${choice}. With fewer than three, losing a broker can lose records.`;
}

/** Each way in which a topic is weaker than wanted, and how to mend it. */
export function weaknessesOf(topic: string, found: Replication, wanted: Replication): string[] {
  const weaknesses: string[] = [];
  if (found.replicas < wanted.replicas) {
    weaknesses.push(
      `Topic ${topic} has ${counted(found.replicas)}, not ${wanted.replicas}. Add replicas with kafka-reassign-partitions.sh. ${RUNBOOK}`,
    );
  }
  if (found.minInSync < wanted.minInSync) {
    weaknesses.push(
      `Topic ${topic} has min.insync.replicas=${found.minInSync}, not ${wanted.minInSync}. Once it has its replicas, run ` +
        `\`kafka-configs.sh --bootstrap-server BROKER --alter --topic ${topic} --add-config min.insync.replicas=${wanted.minInSync}\`.`,
    );
  }
  return weaknesses;
}

const counted = (count: number, noun = 'replica') => `${count} ${noun}${count === 1 ? '' : 's'}`;
