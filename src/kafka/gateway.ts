import type { Kafka } from 'kafkajs';
import type { Logger } from 'pino';
import { required } from '../collections.js';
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
import { ActionNeeded, messageOf } from '../errors.js';
import { BadInput } from '../input/bad-input.js';
import { LIMITS } from '../contract/limits.js';
import { createKafka, openCluster } from './connect.js';
import { offsetsOf, partitionsOf } from './offsets.js';
import { Registry } from './registry.js';
import { Tail, type TailOptions } from './tail.js';
import { Writer, type Appended } from './writer.js';

const INPUTS = ['commands', 'stock', 'callbacks'] as const;

/** The public topics, as anything outside the processors uses them: the client, the CLI, the API and the bridge. */
export class Gateway {
  readonly kafka: Kafka;
  readonly names: TopicNames;
  readonly registry: Registry;
  private readonly cluster;
  private readonly writer: Writer;
  private inputCodec: Promise<Codec> | null = null;

  constructor(
    private readonly settings: BrokerSettings,
    logger?: Logger,
  ) {
    this.kafka = createKafka(settings.kafka, logger);
    this.names = topicNames(settings.namespace);
    this.registry = new Registry(settings.registry);
    this.cluster = openCluster(this.kafka);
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
    const { length } = await this.explaining(name, partitionsOf(this.cluster, name));
    const partitioned = records.map((record) => ({
      ...record,
      topic: name,
      partition: partitionOf(String(record.key), length),
    }));
    return this.explaining(name, this.writer.send(partitioned));
  }

  /** By partition. `topic` is a name as Kafka knows it. */
  offsets(topic: string, at: 'start' | 'end' | number): Promise<Map<number, number>> {
    return this.explaining(topic, offsetsOf(this.cluster, topic, at));
  }

  /** Its starting offsets are fixed when this resolves, so nothing that is produced afterwards is missed. */
  async tail<Topic extends OutputTopic>(topic: Topic, { from, follow }: TailOptions): Promise<Tail<Topic>> {
    const name = this.names[topic];
    await this.explaining(name, partitionsOf(this.cluster, name, { fresh: true }));
    const starts = await this.offsets(name, from);
    const ends = follow ? null : await this.offsets(name, 'end');
    // It would wait for ever for a partition that was added between the two questions.
    for (const partition of ends?.keys() ?? []) if (!starts.has(partition)) ends?.delete(partition);
    return new Tail(this.kafka, topic, name, await this.registry.codecFor([], this.names), starts, ends);
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.writer.close(), this.cluster.disconnect()]);
  }

  private codec(): Promise<Codec> {
    return (this.inputCodec ??= this.registry.codecFor(INPUTS, this.names).catch((error: unknown) => {
      this.inputCodec = null;
      throw error;
    }));
  }

  private async explaining<Result>(topic: string, work: Promise<Result>): Promise<Result> {
    try {
      return await work;
    } catch (error) {
      if (/does not host this topic/.test(messageOf(error))) {
        throw new ActionNeeded(`Kafka has no topic ${topic}. Run \`outbound setup\`.`);
      }
      throw new Error(`Cannot use Kafka at ${this.settings.kafka.brokers.join(',')}: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }
}

const KEY_FIELDS = { commands: 'requestId', stock: 'isbn', callbacks: 'packageId' } as const;

function keyOf(topic: InputTopic, value: object): string {
  return required((value as Record<string, string>)[KEY_FIELDS[topic]], 'key field');
}
