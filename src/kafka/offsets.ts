import { groupBy } from '../collections.js';
import { addressOf, partitionsIn, type Cluster } from './cluster.js';
import { KafkaFailure } from './failure.js';

const TIMESTAMPS = { start: -2, end: -1 };
export const READ_COMMITTED = 1;

/** By partition: the first offset kept, the end of what is committed, or the first offset at or after a time. */
export async function offsetsOf(
  kafka: Cluster,
  topic: string,
  at: 'start' | 'end' | number,
  only?: number[],
): Promise<Map<number, number>> {
  const all = await kafka.partitionsOf(topic);
  const wanted = only ?? all.map(({ partition }) => partition);
  // The ends are read first, so that a record that arrives between the two questions is not passed over.
  const ends = typeof at === 'number' ? await offsetsOf(kafka, topic, 'end', wanted) : null;
  const timestamp = typeof at === 'number' ? at : TIMESTAMPS[at];
  const byLeader = groupBy(wanted, (partition) => kafka.leaderOf(topic, all, partition));
  const answers = Array.from(byLeader, ([leader, numbers]) => {
    const topics = [{ topic, partitions: numbers.map((partition) => ({ partition, timestamp })) }];
    return kafka.ask(leader, 'ListOffsets', { isolationLevel: READ_COMMITTED, topics });
  });
  return new Map(
    (await Promise.all(answers))
      .flatMap(({ responses }) => responses.flatMap(({ partitions }) => partitions))
      .sort((one, other) => one.partition - other.partition)
      .map(({ partition, offset }) => [partition, Number(offset) < 0 ? (ends?.get(partition) ?? 0) : Number(offset)]),
  );
}

/**
 * The end of a partition, from a leader that every broker takes for its leader. One that has been deposed and does not
 * know it yet answers with an old end, and the versions of the protocol that kafkajs has cannot show that.
 */
export async function undisputedEnd(kafka: Cluster, topic: string, partition: number): Promise<number> {
  const { brokers } = await kafka.metadata([]);
  const views = await Promise.all(brokers.map((broker) => kafka.metadata([topic], addressOf(broker))));
  const leaders = new Set(views.map((view) => kafka.leaderOf(topic, partitionsIn(view, topic), partition)));
  leaders.add(kafka.leaderOf(topic, await kafka.partitionsOf(topic, { fresh: true }), partition));
  if (leaders.size > 1) throw new KafkaFailure([...leaders].join(), `each is said to lead ${topic}/${partition}`);
  return (await offsetsOf(kafka, topic, 'end', [partition])).get(partition) ?? 0;
}
