// A step that was committed and never published leaves MongoDB in order, and its readers waiting.
import type { Audit } from './context.js';
import { timeOf } from './findings.js';

export async function checkOutbox({ deployment, traffic, findings, stuckBefore }: Audit): Promise<void> {
  const outbox = deployment.db.collection('outbox');
  // An entry without a time counts as old.
  const old = { at: { $not: { $gte: stuckBefore } } };
  if (await traffic.until('outbox', async () => (await outbox.countDocuments(old, { limit: 1 })) === 0)) return;
  const senders = outbox.aggregate<{ _id: string; entries: number }>([
    { $match: old },
    { $group: { _id: { $first: { $split: ['$_id', '/'] } }, entries: { $sum: 1 } } },
    { $sort: { _id: 1 } },
  ]);
  for await (const { _id, entries } of senders) {
    const detail = `Its outbox has unpublished entries from before ${timeOf(stuckBefore)}: ${entries}.`;
    findings.add({ kind: 'stuck-outbox', subject: _id, detail });
  }
}
