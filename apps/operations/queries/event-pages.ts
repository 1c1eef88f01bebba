import { Joiner, LOOK_BACK, RepeatFilter } from '../../../src/client/events.js';
import type { OutboundEvent } from '../../../src/client/types.js';
import { required } from '../../../src/collections.js';
import type { OutboundEvent as EventRecord } from '../../../src/contract/types.js';
import type { Cursor, IncomingRecord } from '../../../src/engine/ports.js';
import type { Gateway } from '../../../src/kafka/gateway.js';
import { offsetsOf } from '../../../src/kafka/offsets.js';
import { Pages } from './pages.js';

export class EventPages extends Pages<'events', OutboundEvent> {
  constructor(gateway: Gateway) {
    super(gateway, 'events');
  }

  /** Turns these records into whole events that are no repeats. It first reads what it needs from before the cursor. */
  protected async newsIn(raw: IncomingRecord[], cursor: Cursor, signal: AbortSignal) {
    const records = await this.decode(raw);
    const [joiner, repeats] = [new Joiner(), new RepeatFilter()];
    const newsOf = (record: EventRecord) => {
      const event = record.inReplyTo === null ? joiner.add(record) : null;
      return event && repeats.isNews(event) ? event : null;
    };
    for (let offset = await this.lookBack(cursor, records); offset < cursor.offset;) {
      const [fetched] = await this.peek([{ partition: cursor.partition, offset, stamp: null }], signal);
      const { records: earlier, next } = required(fetched, 'records');
      for (const record of await this.decode(earlier.filter((it) => it.offset < cursor.offset))) newsOf(record);
      offset = next.offset;
    }
    return records.map(newsOf);
  }

  /** An event's first parts and its first copy were published after it happened, so that is how far back they can be. */
  private async lookBack({ partition, offset, stamp }: Cursor, records: EventRecord[]): Promise<number> {
    const { gateway, name: topic } = this;
    const since = Math.min(...records.map(({ at, inReplyTo }) => (inReplyTo === null ? at : Infinity)));
    const earlierParts = Math.max(...records.map(({ part }) => part - 1));
    if (offset === 0 || since === Infinity || (since > (stamp ?? Infinity) && earlierParts === 0)) return offset;
    const offsetAt = async (at: 'start' | number) =>
      (await gateway.kafka.retrying(() => offsetsOf(gateway.kafka, topic, at, [partition]))).get(partition) ?? 0;
    const [first, happened] = await Promise.all([offsetAt('start'), offsetAt(since)]);
    // Parts that follow each other are found whatever the workers' clocks say.
    return Math.max(first, offset - LOOK_BACK, Math.min(happened, offset - earlierParts));
  }
}
