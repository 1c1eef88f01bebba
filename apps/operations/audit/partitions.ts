// Records that wait in Kafka have left no trace in MongoDB yet, so no other check would see them stuck.
import { INPUT_OF, PROCESSORS } from '../../../src/contract/topics.js';
import type { Audit } from './context.js';
import { timeOf } from './findings.js';

interface Backlog {
  checkpointId: string;
  source: 'inbox' | 'input';
  subject: string;
  offset: number;
  end: number;
}

export async function checkPartitions({ deployment, traffic, findings, stuckBefore }: Audit): Promise<void> {
  const { gateway, topics } = deployment;
  const checkpoints = await traffic.checkpoints();
  let backlogs: Backlog[] = [];
  for (const processor of PROCESSORS) {
    for (const [source, topic] of [
      ['inbox', processor],
      ['input', INPUT_OF[processor]],
    ] as const) {
      if (!topic) continue;
      // The first record that is not old yet.
      for (const [partition, end] of await gateway.offsets(topics[topic], Math.max(0, stuckBefore))) {
        const checkpointId = `${processor}:${partition}`;
        const offset = checkpoints.get(checkpointId)?.[source].offset ?? 0;
        if (offset < end)
          backlogs.push({ checkpointId, source, subject: `${topics[topic]}/${partition}`, offset, end });
      }
    }
  }
  // Producers set the times of their records, so age alone proves nothing.
  await traffic.until('progress', async () => {
    const now = await traffic.checkpoints();
    backlogs = backlogs.filter(
      ({ checkpointId, source, offset }) => (now.get(checkpointId)?.[source].offset ?? 0) === offset,
    );
    return backlogs.length === 0;
  });
  for (const { subject, offset, end } of backlogs) {
    const detail = `Records ${offset} to ${end - 1} are from before ${timeOf(stuckBefore)}, and are not being handled.`;
    findings.add({ kind: 'stuck-partition', subject, detail });
  }
}
