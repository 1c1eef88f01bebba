import kafkajs, { type Kafka, type Producer } from 'kafkajs';
import { chunked, groupBy } from '../collections.js';

export interface WrittenRecord {
  topic: string;
  partition: number;
  key: string | Buffer | null;
  value: Buffer | null;
}

/** Where the last record of a batch was appended. */
export interface Appended {
  topic: string;
  partition: number;
  offset: number;
}

/** Under a broker's default limit for one partition's batch. */
const BATCH_BYTES = 900_000;
const RECORD_OVERHEAD_BYTES = 32;

const sizeOf = ({ key, value }: WrittenRecord) => (key?.length ?? 0) * 3 + (value?.length ?? 0) + RECORD_OVERHEAD_BYTES;

/** Appends records durably and in order. A retry can repeat some; kafkajs's idempotent producer could lose them. */
export class Writer {
  private readonly producer: Producer;
  private connection: Promise<void> | null = null;

  constructor(kafka: Kafka) {
    const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
    this.producer = kafka.producer({ idempotent: false, allowAutoTopicCreation: false, createPartitioner });
  }

  async send(records: WrittenRecord[]): Promise<Appended[]> {
    await (this.connection ??= this.producer.connect().catch((error: unknown) => {
      this.connection = null;
      throw error;
    }));
    const appended: Appended[] = [];
    for (const round of inRounds(records)) {
      const topicMessages = Array.from(
        groupBy(round, (record) => record.topic),
        ([topic, messages]) => ({ topic, messages }),
      );
      for (const { topicName, partition, baseOffset } of await this.producer.sendBatch({ acks: -1, topicMessages })) {
        const count = round.reduce(
          (sum, record) => sum + Number(record.partition === partition && record.topic === topicName),
          0,
        );
        appended.push({ topic: topicName, partition, offset: Number(baseOffset) + count - 1 });
      }
    }
    return appended;
  }

  async close(): Promise<void> {
    await this.producer.disconnect();
  }
}

/** Each round has at most one batch's worth for each partition. */
function inRounds(records: WrittenRecord[]): WrittenRecord[][] {
  const whole = chunked(records, BATCH_BYTES, sizeOf);
  if (whole.length <= 1) return whole;
  const rounds: WrittenRecord[][][] = [];
  for (const ofTopic of groupBy(records, (record) => record.topic).values()) {
    for (const ofPartition of groupBy(ofTopic, (record) => record.partition).values()) {
      chunked(ofPartition, BATCH_BYTES, sizeOf).forEach((batch, index) => (rounds[index] ??= []).push(batch));
    }
  }
  return rounds.map((batches) => batches.flat());
}
