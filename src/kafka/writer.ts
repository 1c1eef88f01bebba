import { chunked, groupBy, required } from '../collections.js';
import { sizeOf } from '../contract/record-size.js';
import { PartlySent } from '../engine/ports.js';
import type { Cluster } from './cluster.js';
import { refusal, type KafkaFailure } from './failure.js';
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

/** Under a broker's default limit for one partition's batch. */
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

  constructor(private readonly kafka: Cluster) {}

  /** Outlasts a failover. Rejects with PartlySent when it gives up after Kafka has taken some of the records. */
  async send(records: WrittenRecord[]): Promise<Appended[]> {
    const { signal } = this.closing;
    if (signal.aborted) throw new Error('The writer is closed.');
    const rounds = inRounds(batchesOf(records));
    const acknowledged = new Map<Batch, Appended>();
    try {
      for (const round of rounds) await this.kafka.retrying(() => this.sendRound(round, acknowledged), signal);
    } catch (error) {
      if (acknowledged.size === 0) throw error;
      const sent = new Set([...acknowledged.keys()].flatMap((batch) => batch.messages));
      throw new PartlySent(
        error,
        records.map((record) => sent.has(record)),
      );
    }
    return rounds.flat().map((batch) => required(acknowledged.get(batch), 'acknowledgement'));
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
    let failure: KafkaFailure | undefined;
    for (const batch of batches) {
      const { topic, partition, messages } = batch;
      const answers = topics.find(({ topicName }) => topicName === topic)?.partitions;
      const { errorCode, baseOffset } = required(
        answers?.find((one) => one.partition === partition),
        'answer',
      );
      if (errorCode === 0)
        acknowledged.set(batch, { topic, partition, offset: Number(baseOffset) + messages.length - 1 });
      else failure ??= refusal(leader, errorCode, `${topic}/${partition}`);
    }
    if (failure) throw failure;
  }
}

/** For each partition, its batches in order. */
function batchesOf(records: WrittenRecord[]): Batch[][] {
  return [...groupBy(records, (record) => record.topic)].flatMap(([topic, ofTopic]) =>
    Array.from(
      groupBy(ofTopic, (record) => record.partition),
      ([partition, ofPartition]) =>
        chunked(ofPartition, BATCH_BYTES, sizeOf).map((messages) => ({ topic, partition, messages })),
    ),
  );
}

/** Each round has at most one batch for each partition. */
function inRounds(byPartition: Batch[][]): Batch[][] {
  const rounds: Batch[][] = [];
  for (const batches of byPartition) batches.forEach((batch, index) => (rounds[index] ??= []).push(batch));
  return rounds;
}
