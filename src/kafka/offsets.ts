import type { Cluster } from 'kafkajs';

/** Makes the cluster ready to be asked about a topic, and says which partitions that has. Unless `fresh`, by a cache. */
export async function partitionsOf(cluster: Cluster, topic: string, { fresh = false } = {}): Promise<number[]> {
  // Not only when `isConnected` is false: that turns true before another caller's handshake is over.
  await cluster.connect();
  // With no target, kafkajs asks about every topic, and fails if anyone's has a partition without a leader.
  await cluster.addTargetTopic(topic);
  await (fresh ? cluster.refreshMetadata() : cluster.refreshMetadataIfNecessary());
  return cluster.findTopicPartitionMetadata(topic).map((metadata) => metadata.partitionId);
}

/** By partition: the first offset kept, the end of what is committed, or the first offset at or after a time. */
export async function offsetsOf(
  cluster: Cluster,
  topic: string,
  at: 'start' | 'end' | number,
): Promise<Map<number, number>> {
  const partitions = (await partitionsOf(cluster, topic)).map((partition) => ({ partition }));
  const where = typeof at === 'number' ? { fromTimestamp: at } : { fromBeginning: at === 'start' };
  // The ends are read first, so that a record that arrives between the two questions is not passed over.
  const ends = typeof at === 'number' ? await offsetsOf(cluster, topic, 'end') : null;
  const [answer] = await cluster.fetchTopicsOffset([{ topic, partitions, ...where }]);
  return new Map(
    answer?.partitions.map(({ partition, offset }) => [
      partition,
      Number(offset) < 0 ? (ends?.get(partition) ?? 0) : Number(offset),
    ]),
  );
}
