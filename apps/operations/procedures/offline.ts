import { pino } from 'pino';
import type { DispatchMessage } from '../../../processors/dispatch/index.js';
import type { Request, RequestMessage } from '../../../processors/requests/index.js';
import { range, required } from '../../../src/collections.js';
import type { Codec } from '../../../src/contract/codec.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { isInbox, PROCESSORS, TOPICS, type MessageFor, type ProcessorName } from '../../../src/contract/topics.js';
import type { OutboundEvent } from '../../../src/contract/types.js';
import { systemClock } from '../../../src/engine/clock.js';
import { decideMessages } from '../../../src/engine/decide.js';
import { Intake } from '../../../src/engine/intake.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { Checkpoint, Lease, OutboxEntry, OutgoingRecord } from '../../../src/engine/ports.js';
import type { Keyed, Processor } from '../../../src/engine/processor.js';
import { StepDraft } from '../../../src/engine/step.js';
import { Writer, type WrittenRecord } from '../../../src/kafka/writer.js';
import { MongoStore } from '../../../src/mongo/store.js';
import { createProcessors } from '../../worker/processors.js';
import { namesOf, type Site } from './procedure.js';

type Messages = { requests: RequestMessage; matching: MessageFor<'matching'>; dispatch: DispatchMessage };

export interface Filters {
  /** The event is not published. */
  withholds?: (event: OutboundEvent) => boolean;
  /** What a request is told in place of a message. */
  rewords?: (request: Request, message: RequestMessage) => RequestMessage;
}

/** An entry has up to a megabyte. */
const ENTRIES_PER_ROUND = 64;

/**
 * The production rules and the fenced step, on all partitions, for a procedure to drive. No timer fires and no input
 * is read, so it comes to rest whatever upstream sends. Messages go from the outbox straight to their receiver.
 */
export class Offline {
  private readonly store: MongoStore;
  private readonly processors: Record<ProcessorName, Processor<unknown, unknown>>;
  private readonly leases = new Map<ProcessorName, { lease: Lease; checkpoints: Map<number, Checkpoint> }>();
  private readonly writer: Writer;

  private constructor(
    readonly site: Site,
    private readonly codec: Codec,
    private readonly filters: Filters,
  ) {
    this.store = new MongoStore(site);
    const { requests, ...others } = createProcessors(site);
    const decide: typeof requests.decide = (state, message, context) =>
      requests.decide(
        state,
        state && filters.rewords ? filters.rewords(state as Request, message as RequestMessage) : message,
        context,
      );
    this.processors = { requests: { ...requests, decide }, ...others };
    this.writer = new Writer(site.gateway.kafka);
  }

  /** `work` starts with nothing in flight, and so does whatever follows it. */
  static async run<Result>(site: Site, filters: Filters, work: (offline: Offline) => Promise<Result>): Promise<Result> {
    const offline = new Offline(site, await site.gateway.registry.codecFor(TOPICS, namesOf(site)), filters);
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
  async deliver<Name extends keyof Messages>(name: Name, messages: Keyed<Messages[Name]>[]): Promise<void> {
    const intake = this.intakeOf(name);
    for (const { key, message } of messages) intake.push('inbox', this.entry(name, this.partitionOf(key), message));
    await this.drain(name, intake);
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
      if (record.topic === 'events' && this.filters.withholds?.(await this.codec.decode('events', record.value)))
        continue;
      written.push({ ...record, topic: names[record.topic] });
    }
    await this.writer.send(written);
  }

  private async drain(name: ProcessorName, intake: Intake<unknown>): Promise<void> {
    const { layout } = this.site;
    const processor = this.processors[name];
    const { lease, checkpoints } = required(this.leases.get(name), 'lease');
    const context = {
      state: this.store,
      clock: systemClock,
      logger: pino({ enabled: false }),
      committed: async () => {},
      tell() {},
      wake() {},
    };
    while (!intake.isEmpty) {
      const store = processor.open({ ...context, partitions: range(layout.partitions) });
      const step = new StepDraft<unknown>(Date.now(), checkpoints, this.codec, layout);
      for (const entry of intake.take()) step.include(entry);
      const decide = async () => {
        const others = await decideMessages(processor, store, step, step.deliveries);
        return (await store.flush(step)).concat(others);
      };
      const { transaction } = step.finish(await decide().finally(() => store.end?.(null)));
      await lease.commit(transaction);
      for (const checkpoint of transaction.checkpoints) checkpoints.set(checkpoint.partition, checkpoint);
    }
  }

  private intakeOf(name: ProcessorName): Intake<unknown> {
    return new Intake([...required(this.leases.get(name), 'lease').checkpoints.values()]);
  }

  private entry(name: ProcessorName, partition: number, message: unknown) {
    return { partition, message, weight: 1 + this.processors[name].weigh(message), arrivedAt: 0 };
  }
}
