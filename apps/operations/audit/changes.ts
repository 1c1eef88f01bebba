// What an audit since some time looks at. The changelog says which documents were written.
import type { Hold, Movement } from '../../../processors/matching/index.js';
import type { Deployment } from '../../../src/deployment.js';
import { decodeRecord, StepAssembler } from '../../../src/engine/step-record.js';
import { KafkaChangelogTopic } from '../../../src/kafka/changelog-topic.js';

export class Changes {
  private readonly ids = new Map<string, Set<string>>();

  private constructor(readonly since: number) {}

  /** Null when the changelog has no record from before that time, so that it cannot tell. */
  static async read({ gateway }: Deployment, since: number): Promise<Changes | null> {
    const topic = new KafkaChangelogTopic(gateway);
    const from = await topic.offset(since);
    if (from === (await topic.offset('start'))) return null;
    const changes = new Changes(since);
    const assembler = new StepAssembler();
    for await (const { offset, value } of topic.read(from)) {
      const record = decodeRecord(value);
      for (const write of (offset >= from && record.kind === 'part' && assembler.add(record)?.writes) || []) {
        if (!('document' in write) || write.collection === 'outbox') continue;
        const { collection, document } = write;
        changes.of(collection).add(document._id);
        if (collection === 'movements') changes.of('copies').add((document as Movement).sn);
        if (collection === 'holds') for (const { sn } of (document as Hold).copies) changes.of('copies').add(sn);
      }
    }
    return changes;
  }

  /** A copy counts as changed when its hold or its history has. */
  of(collection: string): Set<string> {
    const ids = this.ids.get(collection) ?? new Set<string>();
    this.ids.set(collection, ids);
    return ids;
  }
}
