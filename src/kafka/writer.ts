import { chunked, groupBy, required, sumOf } from '../collections.js';
import { sizeOf } from '../contract/record-size.js';
import { PartlySent } from '../engine/ports.js';
import type { Cluster } from './cluster.js';
import { refusal } from './failure.js';
import { encodeProduceRequest, type Batch, type KeyAndValue } from './produce-request.js';

export interface WrittenRecord extends KeyAndValue {
  topic: string;
  partition: number;
}

/** Where the last record of a batch was appended. */
export interface Appended {
  topic: string;
  partition: number;
  offset: number;
}

/** The batch is over the topic's max.message.bytes or its segment.bytes. */
const SIZE_REFUSALS = [10, 18];
class TooLarge extends Error {}

/** Under the limit of topics.yaml for one partition's batch. */
const BATCH_BYTES = 900_000;
/** A leader waits for a follower that hangs until the cluster gives that one up. Sending again before would only repeat. */
const DEADLINE_MS = 15_000;

/**
 * Appends records durably and in order. Only a batch that was not acknowledged is sent again, which can repeat it.
 * kafkajs's producer can lose records: it reports success though it left out a partition that it does not know yet,
 * or one that moved to a broker that had already answered.
 */
export class Writer {
  private readonly closing = new AbortController();
  /** By topic, for those that have refused a batch as too large. */
  private readonly batchBytes = new Map<string, number>();

  constructor(private readonly kafka: Cluster) {}

  /** Outlasts a failover. Rejects with PartlySent when it gives up after Kafka has taken some of the records. */
  async send(records: WrittenRecord[]): Promise<Appended[]> {
    const { signal } = this.closing;
    if (signal.aborted) throw new Error('The writer is closed.');
    const acknowledged = new Map<Batch, Appended>();
    const sent = () => new Set([...acknowledged.keys()].flatMap((batch) => batch.messages));
    for (let unsent = records; ;) {
      try {
        for (const round of inRounds(batchesOf(unsent, this.batchBytes)))
          await this.kafka.retrying(() => this.sendRound(round, acknowledged), signal);
        return [...acknowledged.values()];
      } catch (error) {
        const taken = sent();
        unsent = records.filter((record) => !taken.has(record));
        if (error instanceof TooLarge) continue;
        throw taken.size === 0
          ? error
          : new PartlySent(
              error,
              records.map((record) => taken.has(record)),
            );
      }
    }
  }

  /** Ends the retries. The connections belong to the cluster. */
  close(): Promise<void> {
    this.closing.abort();
    return Promise.resolve();
  }

  private async sendRound(round: Batch[], acknowledged: Map<Batch, Appended>): Promise<void> {
    const { kafka } = this;
    const unsent = round.filter((batch) => !acknowledged.has(batch));
    const leaders = new Map<Batch, string>();
    for (const [topic, batches] of groupBy(unsent, (batch) => batch.topic)) {
      const partitions = await kafka.partitionsOf(topic);
      for (const batch of batches) leaders.set(batch, kafka.leaderOf(topic, partitions, batch.partition));
    }
    const byLeader = groupBy(unsent, (batch) => required(leaders.get(batch), 'leader'));
    const sends = Array.from(byLeader, ([leader, batches]) => this.sendTo(leader, batches, acknowledged));
    // No retry starts while a send is still under way.
    await Promise.allSettled(sends);
    await Promise.all(sends);
  }

  private async sendTo(leader: string, batches: Batch[], acknowledged: Map<Batch, Appended>): Promise<void> {
    const options = { lane: this, deadlineMs: DEADLINE_MS, body: encodeProduceRequest(batches, Date.now()) };
    const { topics } = await this.kafka.ask(leader, 'Produce', { acks: -1, topicData: [] }, options);
    let failure: Error | undefined;
    for (const batch of batches) {
      const { topic, partition, messages } = batch;
      const answers = topics.find(({ topicName }) => topicName === topic)?.partitions;
      const { errorCode, baseOffset } = required(
        answers?.find((one) => one.partition === partition),
        'answer',
      );
      if (errorCode === 0)
        acknowledged.set(batch, { topic, partition, offset: Number(baseOffset) + messages.length - 1 });
      else if (SIZE_REFUSALS.includes(errorCode) && messages.length > 1) {
        this.batchBytes.set(topic, sumOf(messages, sizeOf) / 2);
        failure ??= new TooLarge();
      } else failure ??= refusal(leader, errorCode, `${topic}/${partition}`);
    }
    if (failure) throw failure;
  }
}

/** For each partition, its batches in order. */
function batchesOf(records: WrittenRecord[], limits: Map<string, number>): Batch[][] {
  return [...groupBy(records, (record) => record.topic)].flatMap(([topic, ofTopic]) =>
    Array.from(
      groupBy(ofTopic, (record) => record.partition),
      ([partition, ofPartition]) =>
        chunked(ofPartition, limits.get(topic) ?? BATCH_BYTES, sizeOf).map((messages) => ({
          topic,
          partition,
          messages,
        })),
    ),
  );
}

/** Each round has at most one batch for each partition. */
function inRounds(byPartition: Batch[][]): Batch[][] {
  const rounds: Batch[][] = [];
  for (const batches of byPartition) batches.forEach((batch, index) => (rounds[index] ??= []).push(batch));
  return rounds;
}
