// The messages that one processor has committed and another has not handled yet.
import { sumOf } from '../../../src/collections.js';
import type { Codec } from '../../../src/contract/codec.js';
import { isInbox, type ProcessorName } from '../../../src/contract/topics.js';
import { ActionNeeded } from '../../../src/errors.js';
import { BadInput } from '../../../src/input/bad-input.js';
import { listTopics } from '../../../src/kafka/admin.js';
import { senderName } from '../../../src/engine/checkpoint.js';
import { recordsOf } from '../../../src/engine/outbox.js';
import type { Checkpoint, OutboxEntry, OutgoingRecord } from '../../../src/engine/ports.js';
import { namesOf, type Site } from './procedure.js';
import { recordsFrom } from './reading.js';

/** The messages from one sender to one receiver, numbered above `seen` and up to `sent`. */
interface Channel {
  sender: string;
  receiver: Checkpoint;
  seen: number;
  sent: number;
  found: Map<number, OutgoingRecord>;
}

const missingFrom = ({ sent, seen, found }: Channel) => sent - seen - found.size;

/** By sender, in order. Messages with higher numbers were sent after the backup, and are left behind. */
export async function gatherInFlight(
  site: Site,
  checkpoints: Checkpoint[],
  codec: Codec,
): Promise<Map<string, OutgoingRecord[]>> {
  const channels = openChannels(checkpoints);
  const offer = async (topic: ProcessorName, partition: number, key: string, value: Buffer | null) => {
    const envelope = await envelopeOf(codec, topic, value);
    const channel = envelope && channels.get(`${envelope.sender}>${senderName(topic, partition)}`);
    if (!value || !channel || envelope.number <= channel.seen || envelope.number > channel.sent) return false;
    if (channel.found.has(envelope.number)) return false;
    channel.found.set(envelope.number, { topic, partition, key, value });
    return true;
  };

  for await (const entry of site.db.collection<OutboxEntry>('outbox').find()) {
    for (const { topic, partition, key, value } of recordsOf(entry)) {
      if (isInbox(topic)) await offer(topic, partition, key, value);
    }
  }
  const existing = await listTopics(site.gateway.kafka);
  for (const receiver of checkpoints) {
    const { processor, partition, inbox } = receiver;
    const topic = namesOf(site)[processor];
    let missing = sumOf(channels.values(), (channel) => (channel.receiver === receiver ? missingFrom(channel) : 0));
    if (missing === 0 || !existing.includes(topic)) continue;
    // The numbers say whether anything was lost, so the topic is searched even if it was cut or recreated.
    const start = (await site.gateway.offsets(topic, 'start')).get(partition) ?? 0;
    const end = (await site.gateway.offsets(topic, 'end')).get(partition) ?? 0;
    for (const offset of inbox.offset > start && inbox.offset < end ? [inbox.offset, start] : [start]) {
      if (missing === 0) break;
      for await (const { key, value } of recordsFrom(site.gateway, topic, { partition, offset, stamp: null })) {
        if ((await offer(processor, partition, String(key), value)) && --missing === 0) break;
      }
    }
    if (missing === 0) continue;
    throw new ActionNeeded(
      `${topic}/${partition} has lost messages that were not handled yet (${missing}). Restore a backup from ` +
        'before they were sent, and run `outbound recover`: see "Lost records" in docs/runbook.md.',
    );
  }

  const bySender = new Map<string, OutgoingRecord[]>();
  for (const { sender, found } of channels.values()) {
    const records = [...found].sort(([one], [other]) => one - other).map(([, record]) => record);
    bySender.set(sender, (bySender.get(sender) ?? []).concat(records));
  }
  return bySender;
}

function openChannels(checkpoints: Checkpoint[]): Map<string, Channel> {
  const channels = new Map<string, Channel>();
  for (const sender of checkpoints) {
    for (const receiver of checkpoints) {
      const [sent, seen] = [sender.sent[receiver._id] ?? 0, receiver.seen[sender._id] ?? 0];
      if (seen > sent) {
        throw new ActionNeeded(
          `${receiver._id} has handled a message that ${sender._id} has not sent, so the database is not a ` +
            'snapshot of one moment. Restore a consistent backup: see "Backup" in docs/runbook.md.',
        );
      }
      if (sent === seen) continue;
      channels.set(`${sender._id}>${receiver._id}`, { sender: sender._id, receiver, seen, sent, found: new Map() });
    }
  }
  return channels;
}

async function envelopeOf(codec: Codec, topic: ProcessorName, value: Buffer | null) {
  try {
    return await codec.decode(topic, value);
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
}
