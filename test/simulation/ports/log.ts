import { groupBy } from '../../../src/collections.js';
import { isInbox, type DeclaredTopic, type Topic } from '../../../src/contract/topics.js';
import { Bell } from '../../../src/engine/clock.js';
import type {
  ChangelogTopic,
  Cursor,
  Fetched,
  IncomingRecord,
  Log,
  OutgoingRecord,
  Reader,
} from '../../../src/engine/ports.js';
import type { Host } from '../host.js';
import { injected, type World } from '../world.js';

/** Kafka's partitions, with no network. */
export class Broker {
  private readonly topics = new Map<string, { partitions: IncomingRecord[][]; grown: Bell }>();
  epoch = 1;
  onLogged: (value: Buffer) => void = () => {};

  constructor(private readonly world: World) {}

  topic(topic: DeclaredTopic, epoch = this.epoch) {
    const name = isInbox(topic as Topic) ? `${epoch}.${topic}` : topic;
    if (!this.topics.has(name)) this.topics.set(name, { partitions: [], grown: new Bell() });
    const found = this.topics.get(name)!;
    while (found.partitions.length < this.world.partitions) found.partitions.push([]);
    return found;
  }

  /** Returns the record's offset. */
  append({ topic, partition, key, value }: OutgoingRecord, epoch = this.epoch): number {
    const { partitions, grown } = this.topic(topic, epoch);
    const records = partitions[partition]!;
    records.push({ offset: records.length, timestamp: this.world.now, key: Buffer.from(key), value });
    grown.ring();
    if ((topic as DeclaredTopic) === 'changelog') this.onLogged(value);
    return records.length - 1;
  }
}

/** One processor's connection to the broker. */
export class MemoryLog implements Log {
  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly broker: Broker,
    private readonly isFormerOwner: () => boolean,
    private readonly epoch = broker.epoch,
  ) {}

  get changelog(): ChangelogTopic {
    const records = this.broker.topic('changelog').partitions[0]!;
    return {
      append: async (values) => {
        await this.send(values.map((value) => ({ topic: 'changelog' as Topic, partition: 0, key: '', value })));
        return records.findLastIndex(({ value }) => value === values.at(-1)) + 1;
      },
      async *read(from) {
        yield* records.slice(Math.max(0, from - 1));
      },
    };
  }

  reader(topic: Topic, cursors: Cursor[]): Reader {
    const { world, host } = this;
    const { partitions, grown } = this.broker.topic(topic, this.epoch);
    const offsets = new Map(cursors.map(({ partition, offset }) => [partition, offset]));
    const behind = () => [...offsets].filter(([partition, offset]) => offset < partitions[partition]!.length);
    let closed = false;
    return {
      async read(): Promise<Fetched[]> {
        while (!closed && behind().length === 0) await grown.wait();
        await host.hop();
        if (closed || world.isDown('log')) throw injected('the log cannot be read');
        // A fetch serves some of the partitions, and may stop anywhere in them.
        const served = world.dice.shuffled(behind()).filter((_, index) => index === 0 || world.dice.chance(0.7));
        return served.map(([partition, offset]) => {
          const records = partitions[partition]!.slice(offset, offset + world.dice.pick([2, 50, 1_000, 1_000]));
          offsets.set(partition, offset + records.length);
          return { partition, records, next: { offset: offset + records.length, stamp: records.at(-1)!.timestamp } };
        });
      },
      async close() {
        closed = true;
        grown.ring();
      },
    };
  }

  async send(records: OutgoingRecord[]): Promise<void> {
    const { world, host } = this;
    await host.pass('before a publish');
    if (world.isDown('log')) throw injected('the log is down');
    if (world.strikes('send that arrives late', 0.005)) {
      world.scheduler.after(world.dice.between(100, 5_000), () => this.append(records));
      throw injected('the send timed out');
    }
    const fails = world.strikes('send that fails half way', 0.01);
    if (fails || host.risk('mid-publish')) {
      const rest = this.appendSome(records);
      await host.hop();
      if (fails) throw injected('the send failed');
      this.append(rest);
    } else {
      this.append(records);
    }
    await host.hop();
  }

  private append(records: OutgoingRecord[]): void {
    if (this.isFormerOwner()) this.world.count('former owner published', this.host.name);
    for (const record of records) this.broker.append(record, this.epoch);
  }

  /** Each partition gets its first few, or none, or all. Returns the rest. */
  private appendSome(records: OutgoingRecord[]): OutgoingRecord[] {
    const shares = groupBy(records, ({ topic, partition }) => `${topic}/${partition}`);
    return [...shares.values()].flatMap((share) => {
      for (const record of share.splice(0, this.world.dice.between(0, share.length)))
        this.broker.append(record, this.epoch);
      return share;
    });
  }
}
