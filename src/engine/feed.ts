import { required } from '../collections.js';
import type { Codec } from '../contract/codec.js';
import { partitionOf } from '../contract/partitioner.js';
import { INPUT_OF, schemaOf, type Topic, type TopicNames } from '../contract/topics.js';
import type { DeadLetter } from '../contract/types.js';
import { digestOf } from '../digest.js';
import { BadInput } from '../input/bad-input.js';
import { RecordDecoder } from '../input/record.js';
import { digestOfValue } from './dead-letters.js';
import type { Entry, Intake, Source } from './intake.js';
import type { Clock, IncomingRecord, Layout } from './ports.js';
import type { Admission, Keyed, Processor } from './processor.js';

const KEPT_VALUE_BYTES = 4_000_000;
const KEPT_KEY_BYTES = 100_000;
/** A step's worth of entries holds a few megabytes at most. */
const BYTES_PER_WEIGHT = 1_000;

interface Surroundings {
  codec: Codec;
  layout: Layout;
  topics: TopicNames;
  clock: Clock;
}

/** Turns Kafka records into entries. Bad input becomes a dead letter; an outage rejects, and nothing is queued. */
export class Feed<Message> {
  private readonly decoder: RecordDecoder | null;

  constructor(
    private readonly processor: Processor<unknown, Message>,
    private readonly surroundings: Surroundings,
  ) {
    const input = INPUT_OF[processor.name];
    this.decoder = input && new RecordDecoder(schemaOf(input), surroundings.codec.lookUpSchema);
  }

  topicOf(source: Source): Topic | null {
    return source === 'inbox' ? this.processor.name : INPUT_OF[this.processor.name];
  }

  async queue(intake: Intake<Message>, source: Source, partition: number, record: IncomingRecord): Promise<void> {
    const position = { offset: record.offset + 1, stamp: record.timestamp };
    const entry: Entry<Message> = { partition, weight: 1, arrivedAt: performance.now(), passes: { source, position } };
    let value: unknown;
    try {
      if (source === 'inbox') {
        const { sender, number, body } = await this.surroundings.codec.decode(this.processor.name, record.value);
        if (intake.accept(partition, sender, number)) {
          entry.message = body as Message;
          entry.numbered = { sender, number };
          entry.weight += this.processor.weigh(entry.message);
        }
      } else {
        value = await required(this.decoder, 'public input').decode(record.value);
        this.route(entry, this.admission.admit(value, record.key?.toString() ?? null, record.traceparent));
      }
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      entry.deadLetter = this.deadLetter(source, partition, record, error);
      const notice = value !== undefined && this.admission.salvage?.(value, error, digestOfValue(record.value));
      if (notice) this.route(entry, notice);
    }
    entry.weight += Math.floor((record.value?.length ?? 0) / BYTES_PER_WEIGHT);
    intake.push(source, entry);
  }

  private get admission(): Admission<Message> {
    return required(this.processor.admission, 'admission');
  }

  // Producers hash keys in different ways, so the partition that a record came on proves nothing.
  private route(entry: Entry<Message>, keyed: Keyed<Message>): void {
    if (partitionOf(keyed.key, this.surroundings.layout.partitions) === entry.partition) entry.message = keyed.message;
    else entry.forward = keyed;
    entry.weight += this.processor.weigh(keyed.message);
  }

  private deadLetter(source: Source, partition: number, record: IncomingRecord, error: BadInput): DeadLetter {
    const topic = this.surroundings.topics[required(this.topicOf(source), 'topic')];
    const { offset, key, value } = record;
    return {
      id: digestOf([topic, partition, offset, record.timestamp]),
      at: this.surroundings.clock.now(),
      processor: this.processor.name,
      topic,
      partition,
      offset,
      key: key?.subarray(0, KEPT_KEY_BYTES) ?? null,
      value: value?.subarray(0, KEPT_VALUE_BYTES) ?? null,
      truncated: (key?.length ?? 0) > KEPT_KEY_BYTES || (value?.length ?? 0) > KEPT_VALUE_BYTES,
      reason: error.reason,
      detail: error.message,
    };
  }
}
