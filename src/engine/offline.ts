import { pino } from 'pino';
import { range, required } from '../collections.js';
import { partitionOf } from '../contract/partitioner.js';
import { isInbox, PROCESSORS, type ProcessorName } from '../contract/topics.js';
import { decideMessages } from './decide.js';
import { Intake } from './intake.js';
import { recordsOf } from './outbox.js';
import type { Checkpoint, Lease, Log } from './ports.js';
import type { Keyed, Processor } from './processor.js';
import { StepDraft } from './step.js';
import type { Surroundings } from './surroundings.js';

export interface OfflinePorts extends Pick<Surroundings, 'store' | 'changelog' | 'clock' | 'codec' | 'layout'> {
  log: Pick<Log, 'send'>;
  processors: Record<ProcessorName, Processor<unknown, unknown>>;
}

/**
 * The production rules and the fenced step, on all partitions, for a procedure to drive. No timer fires and no input
 * is read, so it comes to rest whatever upstream sends. Messages go from the outbox straight to their receiver.
 */
export class Offline {
  private readonly leases = new Map<ProcessorName, { lease: Lease; checkpoints: Map<number, Checkpoint> }>();

  private constructor(private readonly ports: OfflinePorts) {}

  /** `work` starts with nothing in flight, and so does whatever follows it. */
  static async run(ports: OfflinePorts, work: (offline: Offline) => Promise<void>): Promise<void> {
    const { store, layout, changelog } = ports;
    const offline = new Offline(ports);
    try {
      for (const name of PROCESSORS) {
        const lease = await store.takeOver(name, range(layout.partitions), layout.epoch);
        offline.leases.set(name, { lease, checkpoints: new Map(lease.checkpoints.map((it) => [it.partition, it])) });
      }
      await changelog.inherit();
      await offline.settle();
      await work(offline);
    } finally {
      await Promise.allSettled([...offline.leases.values()].map(({ lease }) => lease.end()));
    }
  }

  /** Has the rules decide some messages, and all that follow from them. */
  async deliver(name: ProcessorName, messages: Keyed<unknown>[]): Promise<void> {
    const intake = this.intakeOf(name);
    for (const { key, message } of messages)
      intake.push('inbox', this.entry(name, partitionOf(key, this.ports.layout.partitions), message));
    await this.drain(name, intake);
    await this.settle();
  }

  private async settle(): Promise<void> {
    const { store, changelog, codec, log } = this.ports;
    const senders = [...this.leases.values()].flatMap(({ lease }) => lease.checkpoints);
    for (;;) {
      await changelog.flush();
      await changelog.clear();
      const entries = (await Promise.all(senders.map(({ _id }) => store.readOutbox(_id)))).flat();
      if (entries.length === 0) return;
      const records = entries.flatMap(recordsOf);
      for (const name of PROCESSORS) {
        const intake = this.intakeOf(name);
        for (const { partition, value } of records.filter(({ topic }) => topic === name)) {
          const { sender, number, body } = await codec.decode(name, value);
          if (!intake.accept(partition, sender, number)) continue;
          intake.push('inbox', { ...this.entry(name, partition, body), numbered: { sender, number } });
        }
        await this.drain(name, intake);
      }
      await log.send(records.filter(({ topic }) => !isInbox(topic)));
      await store.clearOutbox(entries.map(({ _id }) => _id));
    }
  }

  private async drain(name: ProcessorName, intake: Intake<unknown>): Promise<void> {
    const { store, changelog, clock, codec, layout, processors } = this.ports;
    const processor = processors[name];
    const { lease, checkpoints } = required(this.leases.get(name), 'lease');
    const context = {
      partitions: range(layout.partitions),
      state: store,
      clock,
      logger: pino({ enabled: false }),
      committed: async () => {},
      tell() {},
      wake() {},
    };
    while (!intake.isEmpty) {
      const state = processor.open(context);
      const step = new StepDraft<unknown>(clock.now(), checkpoints, codec, layout);
      for (const entry of intake.take()) step.include(entry);
      const decide = async () => {
        const others = await decideMessages(processor, state, step, step.deliveries);
        return (await state.flush(step)).concat(others);
      };
      const { transaction } = step.finish(await decide().finally(() => state.end?.(null)));
      // Also if it changes nothing, or a replay would still have its message in flight.
      await changelog.commit(transaction, (whole) => lease.commit(whole), true);
      await changelog.flush();
      for (const checkpoint of transaction.checkpoints) checkpoints.set(checkpoint.partition, checkpoint);
    }
  }

  private intakeOf(name: ProcessorName): Intake<unknown> {
    return new Intake([...required(this.leases.get(name), 'lease').checkpoints.values()]);
  }

  private entry(name: ProcessorName, partition: number, message: unknown) {
    return { partition, message, weight: 1 + this.ports.processors[name].weigh(message), arrivedAt: 0 };
  }
}
