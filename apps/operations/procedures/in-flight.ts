// The messages that one processor has committed and another has not handled yet.
import { sumOf } from '../../../src/collections.js';
import type { Codec } from '../../../src/contract/codec.js';
import { isInbox, type ProcessorName } from '../../../src/contract/topics.js';
import { firstCheckpoint, senderName } from '../../../src/engine/checkpoint.js';
import { outboxPrefixOf, recordsOf, toOutboxEntries } from '../../../src/engine/outbox.js';
import type { Checkpoint, IncomingRecord, OutboxEntry, OutgoingRecord } from '../../../src/engine/ports.js';
import type { Transaction, Write } from '../../../src/engine/ports.js';
import { decodeRecord, StepAssembler } from '../../../src/engine/step-record.js';
import { ActionNeeded } from '../../../src/errors.js';
import { BadInput } from '../../../src/input/bad-input.js';

/** The messages from one sender to one receiver, numbered above `seen` and up to `sent`. */
interface Channel {
  sender: string;
  receiver: string;
  seen: number;
  sent: number;
  found: Map<number, OutgoingRecord>;
}

const missingFrom = ({ sent, seen, found }: Channel) => sent - seen - found.size;

/** The checkpoints say which there are. They are looked for in the outbox, the inboxes and the changelog. */
export class InFlight {
  found = 0;
  missing: number;
  private readonly channels = new Map<string, Channel>();
  /** Entries that an earlier epoch has carried over, and that nobody has published since. */
  private readonly carried: string[] = [];

  constructor(
    private readonly checkpoints: Checkpoint[],
    private readonly codec: Codec,
  ) {
    for (const { _id: sender, sent: numbers } of checkpoints) {
      for (const { _id: receiver, seen: last } of checkpoints) {
        const [sent, seen] = [numbers[receiver] ?? 0, last[sender] ?? 0];
        if (seen > sent) {
          throw new ActionNeeded(
            `${receiver} has handled a message that ${sender} has not sent, so the database was copied while ` +
              'workers ran. Restore what `outbound backup` wrote: see "Backup" in docs/runbook.md.',
          );
        }
        if (sent > seen) this.channels.set(`${sender}>${receiver}`, { sender, receiver, seen, sent, found: new Map() });
      }
    }
    this.missing = sumOf(this.channels.values(), missingFrom);
  }

  missingFor(receiver: string): number {
    return sumOf(this.channels.values(), (channel) => (channel.receiver === receiver ? missingFrom(channel) : 0));
  }

  async searchOutbox(entries: Iterable<OutboxEntry> | AsyncIterable<OutboxEntry>): Promise<void> {
    const fronts = this.checkpoints.map((it) => outboxPrefixOf({ ...it, version: 0 }));
    for await (const entry of entries) {
      if (fronts.some((front) => entry._id.startsWith(front))) this.carried.push(entry._id);
      await this.searchEntry(entry);
    }
  }

  async searchInbox(topic: ProcessorName, partition: number, records: AsyncIterable<IncomingRecord>): Promise<void> {
    let missing = this.missingFor(senderName(topic, partition));
    if (missing === 0) return;
    for await (const { key, value } of records)
      if (value && (await this.offer({ topic, partition, key: String(key), value })) && --missing === 0) return;
  }

  async searchChangelog(records: AsyncIterable<IncomingRecord>): Promise<void> {
    const assembler = new StepAssembler();
    const epoch = Math.max(...this.checkpoints.map(({ layout }) => layout.epoch));
    for await (const { value } of records) {
      const record = decodeRecord(value);
      // A step that an earlier recovery cut off has numbers that were used again.
      if (record.epoch !== epoch) continue;
      for (const write of (record.kind === 'part' && assembler.add(record)?.writes) || [])
        if (write.collection === 'outbox' && 'document' in write) await this.searchEntry(write.document as OutboxEntry);
      if (this.missing === 0) return;
    }
  }

  /**
   * The step that begins an epoch. The messages move to the front of their senders' outboxes, so the old inboxes are
   * never read again. Those up to one that is missing are passed over.
   */
  handOver(epoch: number, logged: number, now: number): Transaction {
    const checkpoints = this.checkpoints.map(({ processor, partition, version, step, input, sent, seen }) => ({
      ...firstCheckpoint(processor, partition, epoch),
      ...{ version: version + 1, step, logged, input, sent, seen: { ...seen } },
    }));
    const outbox = checkpoints.flatMap((sender) => {
      const records = [...this.channels.values()].flatMap(({ sender: from, receiver, sent, seen, found }) => {
        if (from !== sender._id) return [];
        let passed = sent;
        while (passed > seen && found.has(passed)) passed--;
        for (const it of checkpoints) if (it._id === receiver) it.seen[from] = passed;
        return [...found].filter(([number]) => number > passed).sort(([one], [other]) => one - other);
      });
      const front = { ...sender, version: 0 };
      const entries = toOutboxEntries(
        front,
        records.map(([, record]) => record),
        now,
      );
      // A paused worker may yet delete the entries that its own epoch began with.
      return entries.map((entry) => ({ ...entry, _id: `${entry._id}/${epoch}` }));
    });
    const writes = this.carried.map((id): Write => ({ kind: 'delete', collection: 'outbox', id }));
    return { checkpoints, writes, outbox };
  }

  private async searchEntry(entry: OutboxEntry): Promise<void> {
    for (const record of recordsOf(entry)) await this.offer(record);
  }

  /** Says whether it was missing. */
  private async offer(record: OutgoingRecord): Promise<boolean> {
    const { topic, partition, value } = record;
    if (!isInbox(topic)) return false;
    const envelope = await envelopeOf(this.codec, topic, value);
    const channel = envelope && this.channels.get(`${envelope.sender}>${senderName(topic, partition)}`);
    if (!channel || envelope.number <= channel.seen || envelope.number > channel.sent) return false;
    if (channel.found.has(envelope.number)) return false;
    channel.found.set(envelope.number, record);
    this.found++;
    this.missing--;
    return true;
  }
}

async function envelopeOf(codec: Codec, topic: ProcessorName, value: Buffer) {
  try {
    return await codec.decode(topic, value);
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
}
