// Tells work in flight from damage, by waiting until what is under way has arrived.
import { setTimeout as delay } from 'node:timers/promises';
import type { Db } from 'mongodb';
import type { ProcessorName } from '../../../src/contract/topics.js';
import type { Checkpoint, Stored } from '../../../src/engine/ports.js';

const POLL_MS = 50;

export class Traffic {
  /** What failed to arrive once is not waited for again. */
  private readonly stalled = new Set<string>();

  constructor(
    private readonly db: Db,
    private readonly patienceMs: number,
  ) {}

  /** By id. They are no newer than the next snapshot. */
  async checkpoints(): Promise<Map<string, Checkpoint>> {
    const all = await this.db.collection<Checkpoint>('checkpoints').find({}, { readConcern: 'majority' }).toArray();
    return new Map(all.map((checkpoint) => [checkpoint._id, checkpoint]));
  }

  /** True once that processor has handled every message that was sent to it before this call. */
  async untilDelivered(receiver: ProcessorName): Promise<boolean> {
    const senders = [...(await this.checkpoints()).values()];
    return this.until(`delivery to ${receiver}`, async () => {
      const now = await this.checkpoints();
      return senders.every(({ _id, sent }) =>
        Object.entries(sent).every(
          ([to, number]) => !to.startsWith(`${receiver}:`) || (now.get(to)?.seen[_id] ?? 0) >= number,
        ),
      );
    });
  }

  /** True once Kafka has every log row and level that was committed before this call. */
  async untilPublished(): Promise<boolean> {
    const outbox = this.db.collection<Stored>('outbox');
    const _id = { $in: await outbox.distinct('_id', { _id: /^matching:/ }) };
    return this.until('publication', async () => (await outbox.countDocuments({ _id })) === 0);
  }

  async until(what: string, hasHappened: () => Promise<boolean>): Promise<boolean> {
    const deadline = Date.now() + (this.stalled.has(what) ? 0 : this.patienceMs);
    while (!(await hasHappened())) {
      if (Date.now() >= deadline) {
        this.stalled.add(what);
        return false;
      }
      await delay(POLL_MS);
    }
    return true;
  }
}
