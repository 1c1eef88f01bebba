import { pino } from 'pino';
import { dispatchProcessor } from '../../../processors/dispatch/processor.js';
import type { DispatchMessage } from '../../../processors/dispatch/rules/decide.js';
import type { Candidates } from '../../../processors/matching/candidates.js';
import { matchingProcessor } from '../../../processors/matching/processor.js';
import { packingProcessor } from '../../../processors/packing/processor.js';
import { requestsProcessor } from '../../../processors/requests/processor.js';
import { range, required } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import type { Codec } from '../../../src/contract/codec.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { isInbox, PROCESSORS, TOPICS, type MessageFor, type ProcessorName } from '../../../src/contract/topics.js';
import type { OutboundEvent } from '../../../src/contract/types.js';
import { Writer, type WrittenRecord } from '../../../src/kafka/writer.js';
import { MongoStore } from '../../../src/mongo/store.js';
import type { Platform } from '../../../src/platform/platform.js';
import { systemClock } from '../../../src/engine/clock.js';
import { Intake } from '../../../src/engine/intake.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { Checkpoint, Lease, OutboxEntry, OutgoingRecord, Write } from '../../../src/engine/ports.js';
import type { Keyed, Processor } from '../../../src/engine/processor.js';
import { StepDraft } from '../../../src/engine/step.js';
import { namesOf, type Site } from './procedure.js';

type Message<Name extends ProcessorName> = Name extends 'dispatch' ? DispatchMessage : MessageFor<Name>;

type EventFilter = (event: OutboundEvent) => boolean;

/** An entry has up to a megabyte. */
const ENTRIES_PER_ROUND = 64;

const NO_CANDIDATES: Candidates = {
  take: (_, wants) => Promise.resolve(wants.map(() => [])),
  fill() {},
  settle() {},
  purge: () => Promise.resolve(0),
};

export function offlineProcessors(config: Config): Record<ProcessorName, Processor<unknown>> {
  return {
    requests: requestsProcessor(config),
    matching: matchingProcessor(NO_CANDIDATES, config),
    packing: packingProcessor(),
    // Only a timer starts a call.
    dispatch: dispatchProcessor({} as Platform, config.platform),
  };
}

/**
 * The production rules and the fenced step, on all partitions, for a procedure to drive. No timer fires and no input
 * is read, so it comes to rest whatever upstream sends. Messages go from the outbox straight to their receiver.
 */
export class Offline {
  readonly store: MongoStore;
  private readonly processors: Record<ProcessorName, Processor<unknown>>;
  private readonly leases = new Map<ProcessorName, { lease: Lease; checkpoints: Map<number, Checkpoint> }>();
  private readonly writer: Writer;

  private constructor(
    readonly site: Site,
    private readonly codec: Codec,
    private readonly withholds: EventFilter,
  ) {
    this.store = new MongoStore(site);
    this.processors = offlineProcessors(site.config);
    this.writer = new Writer(site.gateway.kafka);
  }

  /** `work` starts with nothing in flight, and so does whatever follows it. */
  static async run<Result>(
    site: Site,
    work: (offline: Offline) => Promise<Result>,
    withholds: EventFilter = () => false,
  ): Promise<Result> {
    const offline = new Offline(site, await site.gateway.registry.codecFor(TOPICS, namesOf(site)), withholds);
    try {
      for (const name of PROCESSORS) {
        const lease = await offline.store.takeOver(name, range(site.layout.partitions), site.layout.epoch);
        offline.leases.set(name, { lease, checkpoints: new Map(lease.checkpoints.map((it) => [it.partition, it])) });
      }
      site.progress('Finishing the messages in flight');
      await offline.settle();
      return await work(offline);
    } finally {
      await Promise.allSettled([offline.writer.close(), ...[...offline.leases.values()].map((it) => it.lease.end())]);
    }
  }

  partitionOf(key: string): number {
    return partitionOf(key, this.site.layout.partitions);
  }

  /** Has the rules decide some messages, and all that follow from them. */
  async deliver<Name extends ProcessorName>(name: Name, messages: Keyed<Message<Name>>[]): Promise<void> {
    const intake = this.intakeOf(name);
    for (const { key, message } of messages) intake.push('inbox', this.entry(name, this.partitionOf(key), message));
    await this.drain(name, intake);
    await this.settle();
  }

  /** Commits a change that no rule makes, as a step of the processor that owns the state, and delivers what it sends. */
  async change(name: ProcessorName, decide: (step: StepDraft<unknown>) => Promise<Write[]>): Promise<void> {
    await this.commit(name, decide);
    await this.settle();
  }

  private async settle(): Promise<void> {
    const outbox = this.site.db.collection<OutboxEntry>('outbox');
    for (;;) {
      const entries = await outbox.find({}, { sort: { _id: 1 }, limit: ENTRIES_PER_ROUND }).toArray();
      if (entries.length === 0) return;
      const records = entries.flatMap(recordsOf);
      for (const name of PROCESSORS) {
        const intake = this.intakeOf(name);
        for (const { partition, value } of records.filter(({ topic }) => topic === name)) {
          const { sender, number, body } = await this.codec.decode(name, value);
          if (!intake.accept(partition, sender, number)) continue;
          intake.push('inbox', { ...this.entry(name, partition, body), numbered: { sender, number } });
        }
        await this.drain(name, intake);
      }
      await this.publish(records.filter(({ topic }) => !isInbox(topic)));
      await outbox.deleteMany({ _id: { $in: entries.map((entry) => entry._id) } });
    }
  }

  private async publish(records: OutgoingRecord[]): Promise<void> {
    const names = namesOf(this.site);
    const written: WrittenRecord[] = [];
    for (const record of records) {
      if (record.topic === 'events' && this.withholds(await this.codec.decode('events', record.value))) continue;
      written.push({ ...record, topic: names[record.topic] });
    }
    await this.writer.send(written);
  }

  private async drain(name: ProcessorName, intake: Intake<unknown>): Promise<void> {
    const { layout } = this.site;
    const context = { layout, state: this.store, clock: systemClock, logger: pino({ enabled: false }) };
    while (!intake.isEmpty) {
      // A new owner for each step remembers nothing, and so sees what `change` wrote.
      const owner = this.processors[name].own({
        ...context,
        partitions: range(layout.partitions),
        tell() {},
        wake() {},
      });
      try {
        await this.commit(name, (step) => {
          for (const entry of intake.take()) step.include(entry);
          return owner.decide(step.deliveries, step);
        });
      } finally {
        owner.end?.();
      }
    }
  }

  private async commit(name: ProcessorName, decide: (step: StepDraft<unknown>) => Promise<Write[]>): Promise<void> {
    const { lease, checkpoints } = required(this.leases.get(name), 'lease');
    const step = new StepDraft<unknown>(Date.now(), checkpoints, this.codec, this.site.layout.partitions);
    const { transaction } = step.finish(await decide(step));
    if (transaction.checkpoints.length + transaction.writes.length === 0) return;
    await lease.commit(transaction);
    for (const checkpoint of transaction.checkpoints) checkpoints.set(checkpoint.partition, checkpoint);
  }

  private intakeOf(name: ProcessorName): Intake<unknown> {
    return new Intake([...required(this.leases.get(name), 'lease').checkpoints.values()]);
  }

  private entry(name: ProcessorName, partition: number, message: unknown) {
    return { partition, message, weight: 1 + this.processors[name].weigh(message), arrivedAt: 0 };
  }
}
