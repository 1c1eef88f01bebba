import { batched } from '../batching.js';
import { groupBy, required } from '../collections.js';
import type { BrokerSettings } from '../config/config.js';
import type { Codec } from '../contract/codec.js';
import { partitionOf } from '../contract/partitioner.js';
import {
  topicNames,
  type InputTopic,
  type OutputTopic,
  type TopicNames,
  type TopicValues,
} from '../contract/topics.js';
import { ActionNeeded } from '../errors.js';
import { BadInput } from '../input/bad-input.js';
import { LIMITS } from '../contract/limits.js';
import { Cluster, type KafkaLogger } from './cluster.js';
import { isRefusal } from './failure.js';
import { offsetsOf } from './offsets.js';
import { Registry } from './registry.js';
import { Tail, type TailOptions } from './tail.js';
import { Writer, type Appended, type WrittenRecord } from './writer.js';

const INPUTS = ['commands', 'stock', 'callbacks'] as const;

/** The public topics, as anything outside the processors uses them: the client, the CLI, the API and the bridge. */
export class Gateway {
  readonly kafka: Cluster;
  readonly names: TopicNames;
  readonly registry: Registry;
  private readonly writer: Writer;
  /** Concurrent sends share their requests to a leader. One that hangs holds up no other's. */
  private readonly appenders = new Map<string | null, (records: WrittenRecord[]) => Promise<Appended[]>>();
  private inputCodec: Promise<Codec> | null = null;

  constructor(settings: BrokerSettings, logger?: KafkaLogger) {
    this.kafka = new Cluster(settings.kafka, logger);
    this.names = topicNames(settings.namespace);
    this.registry = new Registry(settings.registry);
    this.writer = new Writer(this.kafka);
  }

  /** Resolves once Kafka has every record. */
  async send<Topic extends InputTopic>(topic: Topic, values: TopicValues[Topic][]): Promise<Appended[]> {
    const codec = await this.codec();
    const records = values.map((value) => ({ key: keyOf(topic, value), value: codec.encode(topic, value) }));
    if (records.some(({ value }) => value.length > LIMITS.recordBytes)) {
      throw new BadInput('limit-exceeded', `the record exceeds ${LIMITS.recordBytes} bytes`);
    }
    return this.sendBytes(topic, records);
  }

  async sendBytes(
    topic: InputTopic,
    records: { key: string | Buffer | null; value: Buffer | null }[],
  ): Promise<Appended[]> {
    const name = this.names[topic];
    const partitions = await this.about(name, () => this.kafka.partitionsOf(name));
    const partitioned = records.map((record) => ({
      ...record,
      topic: name,
      partition: partitionOf(String(record.key), partitions.length),
    }));
    const own = new Set(partitioned.map(({ partition }) => partition));
    const leaders = new Map(partitions.map(({ partition, leader }) => [partition, leader]));
    const byLeader = groupBy(partitioned, ({ partition }) => leaders.get(partition) ?? null);
    const sends = Array.from(byLeader, ([leader, some]) => this.append(leader, some));
    const appended = await Promise.all(sends).catch(explaining(name));
    return appended.flat().filter((batch) => batch.topic === name && own.has(batch.partition));
  }

  /** By partition. `topic` is a name as Kafka knows it. */
  offsets(topic: string, at: 'start' | 'end' | number): Promise<Map<number, number>> {
    return this.about(topic, () => offsetsOf(this.kafka, topic, at));
  }

  /** Its starting offsets are fixed when this resolves, so nothing that is produced afterwards is missed. */
  async tail<Topic extends OutputTopic>(topic: Topic, { from, follow }: TailOptions): Promise<Tail<Topic>> {
    const name = this.names[topic];
    await this.about(name, () => this.kafka.partitionsOf(name, { fresh: true }));
    const starts = await this.offsets(name, from);
    const ends = follow ? null : await this.offsets(name, 'end');
    // It would wait for ever for a partition that was added between the two questions.
    for (const partition of ends?.keys() ?? []) if (!starts.has(partition)) ends?.delete(partition);
    return new Tail(this.kafka, topic, name, await this.registry.codecFor([], this.names), starts, ends);
  }

  async close(): Promise<void> {
    await this.writer.close();
    this.kafka.close();
  }

  private append(leader: string | null, records: WrittenRecord[]): Promise<Appended[]> {
    const append = this.appenders.get(leader) ?? batched((sends: WrittenRecord[][]) => this.writer.send(sends.flat()));
    this.appenders.set(leader, append);
    return append(records);
  }

  /** Sends need the registry only until this has resolved once. */
  codec(): Promise<Codec> {
    return (this.inputCodec ??= this.registry.codecFor(INPUTS, this.names).catch((error: unknown) => {
      this.inputCodec = null;
      throw error;
    }));
  }

  private about<Result>(topic: string, question: () => Promise<Result>): Promise<Result> {
    return this.kafka.retrying(question).catch(explaining(topic));
  }
}

const explaining = (topic: string) => (error: unknown) => {
  if (!isRefusal(error, 'UNKNOWN_TOPIC_OR_PARTITION')) throw error;
  throw new ActionNeeded(`Kafka has no topic ${topic}. Run \`outbound setup\`.`);
};

const KEY_FIELDS = { commands: 'requestId', stock: 'isbn', callbacks: 'packageId' } as const;

function keyOf(topic: InputTopic, value: object): string {
  return required((value as Record<string, string>)[KEY_FIELDS[topic]], 'key field');
}
