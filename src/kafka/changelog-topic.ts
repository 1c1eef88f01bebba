import { required } from '../collections.js';
import type { ChangelogTopic, IncomingRecord } from '../engine/ports.js';
import { encodeRecord, FIRST_RECORD } from '../engine/step-record.js';
import { ActionNeeded } from '../errors.js';
import type { Gateway } from './gateway.js';
import { RecordsLost } from './reader.js';
import { recordsFrom } from './reading.js';
import { Writer } from './writer.js';

export class KafkaChangelogTopic implements ChangelogTopic {
  private readonly name: string;
  private readonly writer: Writer;

  constructor(private readonly gateway: Gateway) {
    this.name = gateway.names.changelog;
    this.writer = new Writer(gateway.kafka);
  }

  async append(values: Buffer[]): Promise<number> {
    const appended = await this.writer.send(
      values.map((value) => ({ topic: this.name, partition: 0, key: null, value })),
    );
    return required(appended.at(-1), 'acknowledgement').offset + 1;
  }

  /** Resolves with the offset after it. */
  begin(): Promise<number> {
    return this.append([encodeRecord(FIRST_RECORD)]);
  }

  /** It begins one record early where it can, which shows a topic that is not the one that the offset is of. */
  async *read(from: number): AsyncIterable<IncomingRecord> {
    const [start, end] = await Promise.all([this.offset('start'), this.offset('end')]);
    if (from > end) throw this.lost(from);
    try {
      yield* recordsFrom(this.gateway, this.name, {
        partition: 0,
        offset: from > start ? from - 1 : from,
        stamp: null,
      });
    } catch (error) {
      throw error instanceof RecordsLost ? this.lost(from) : error;
    }
  }

  /** The first offset kept, the end, or the first offset at or after a time. */
  async offset(at: 'start' | 'end' | number): Promise<number> {
    return required((await this.gateway.offsets(this.name, at)).get(0), 'offset');
  }

  close(): Promise<void> {
    return this.writer.close();
  }

  private lost(from: number): ActionNeeded {
    return new ActionNeeded(
      `${this.name} no longer has the records from offset ${from} on, so this database may be behind it. ` +
        'Restore a newer backup, or see "Without the changelog" in docs/runbook.md.',
    );
  }
}
