import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Kafka } from 'kafkajs';
import { chunked, groupBy, required } from '../collections.js';
import { sizeOf } from '../contract/record-size.js';
import { openCluster } from './connect.js';
import { partitionsOf } from './offsets.js';
import { produce, type Batch, type KeyAndValue } from './produce-request.js';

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
const RETRIES = 3;
const FIRST_RETRY_MS = 50;

/**
 * Appends records durably and in order. A retry can repeat some. kafkajs's producer can lose them: it reports success
 * though it left out a partition that it does not know yet, or one that moved to a broker that had already answered.
 */
export class Writer {
  private readonly cluster: Cluster;
  private closed = false;

  constructor(kafka: Kafka) {
    this.cluster = openCluster(kafka);
  }

  async send(records: WrittenRecord[]): Promise<Appended[]> {
    const appended: Appended[] = [];
    for (const round of inRounds(batchesOf(records))) appended.push(...(await this.sendWithRetries(round)));
    return appended;
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.cluster.disconnect();
  }

  /** Enough to get past a closed connection or a new leader. An outage is for the caller to wait out. */
  private async sendWithRetries(round: Batch[]): Promise<Appended[]> {
    for (let failures = 0; ; failures++) {
      if (this.closed) throw new Error('The writer is closed.');
      try {
        return await this.sendRound(round, failures > 0);
      } catch (error) {
        if (failures === RETRIES || (error as { retriable?: boolean }).retriable === false) throw error;
        await sleep(FIRST_RETRY_MS * 2 ** failures);
      } finally {
        // A connection that was being made while the writer closed would keep the process alive.
        if (this.closed) void this.cluster.disconnect().catch(() => {});
      }
    }
  }

  private async sendRound(round: Batch[], fresh: boolean): Promise<Appended[]> {
    for (const topic of new Set(round.map((batch) => batch.topic))) await partitionsOf(this.cluster, topic, { fresh });
    const byLeader = groupBy(round, (batch) => this.leaderOf(batch));
    const sends = Array.from(byLeader, ([nodeId, batches]) => this.sendTo(nodeId, batches));
    // No retry starts while a send is still under way.
    await Promise.allSettled(sends);
    return (await Promise.all(sends)).flat();
  }

  private leaderOf({ topic, partition }: Batch): string {
    const known = this.cluster.findTopicPartitionMetadata(topic).find(({ partitionId }) => partitionId === partition);
    if (!known) throw new Error(`Topic ${topic} has no partition ${partition}.`);
    return String(known.leader);
  }

  private async sendTo(nodeId: string, batches: Batch[]): Promise<Appended[]> {
    const broker = await this.cluster.findBroker({ nodeId });
    const { topics } = await produce(broker, batches);
    return batches.map(({ topic, partition, messages }) => {
      const answers = topics.find(({ topicName }) => topicName === topic)?.partitions;
      const answer = answers?.find((answer) => answer.partition === partition);
      return { topic, partition, offset: Number(required(answer, 'acknowledgement').baseOffset) + messages.length - 1 };
    });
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
