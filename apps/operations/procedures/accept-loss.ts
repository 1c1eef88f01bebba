import { required } from '../../../src/collections.js';
import type { Config } from '../../../src/config/config.js';
import { DECLARED, INPUT_OF, PROCESSORS } from '../../../src/contract/topics.js';
import { ActionNeeded } from '../../../src/errors.js';
import { TopicReader } from '../../../src/kafka/reader.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { readCheckpoints } from '../../../src/mongo/store.js';
import { bar, commitStep, fenceWorkers, finish, namesOf, onSite, type Progress, type Site } from './procedure.js';

export interface Loss {
  partition: number;
  /** The offset that was to be read next. */
  was: number;
  resumesAt: number;
  /** Null when the topic was recreated or cut short, which leaves no way to count. */
  lost: number | null;
}

export interface LossReport {
  topic: string;
  accepted: boolean;
  losses: Loss[];
}

/** Finds the partitions of a public input that cannot be read on. With `accept`, moves them to their oldest record. */
export function acceptLoss(config: Config, name: string, accept: boolean, progress: Progress): Promise<LossReport> {
  return onSite(config, progress, async (site) => {
    const { processor, topic } = inputNamed(site, name);
    const starts = await site.gateway.offsets(topic, 'start');
    if (starts.size < site.layout.partitions) {
      throw new ActionNeeded(
        `${topic} has ${starts.size} partitions. Run \`outbound repartition ${site.layout.partitions}\` first.`,
      );
    }
    progress(`Comparing ${topic} with the checkpoints`);
    const checkpoints = (await readCheckpoints(site.db)).filter((checkpoint) => checkpoint.processor === processor);
    const readable = await Promise.all(checkpoints.map((checkpoint) => canReadOn(site, topic, checkpoint)));
    const losses = checkpoints
      .filter((_, index) => !readable[index])
      .map(({ partition, input: { offset } }): Loss => {
        const resumesAt = required(starts.get(partition), 'start offset');
        return { partition, was: offset, resumesAt, lost: resumesAt > offset ? resumesAt - offset : null };
      })
      .sort((one, other) => one.partition - other.partition);
    if (!accept) return { topic, accepted: false, losses };

    await bar(site, `accept-loss ${topic} --yes`);
    await fenceWorkers(site);
    const resumed = (await readCheckpoints(site.db)).flatMap((it) => {
      const loss = it.processor === processor && losses.find(({ partition }) => partition === it.partition);
      return loss ? { ...it, version: it.version + 1, input: { offset: loss.resumesAt, stamp: null } } : [];
    });
    if (resumed.length > 0) await commitStep(site, { checkpoints: resumed, writes: [], outbox: [] });
    await finish(site);
    return { topic, accepted: true, losses };
  });
}

function inputNamed(site: Site, name: string) {
  const inputs = PROCESSORS.flatMap((processor) => {
    const input = INPUT_OF[processor];
    return input ? { processor, topic: namesOf(site)[input], declared: DECLARED.topics[input].name } : [];
  });
  const found = inputs.find(({ topic, declared }) => name === topic || name === declared);
  if (found) return found;
  throw new ActionNeeded(
    `The public inputs are ${inputs.map(({ topic }) => topic).join(', ')}. ` +
      'For another topic, see "Lost records" in docs/runbook.md.',
  );
}

/** Asks the workers' own reader, so that the two never disagree. */
async function canReadOn({ gateway }: Site, topic: string, { partition, input }: Checkpoint): Promise<boolean> {
  const reader = new TopicReader(gateway.kafka, topic, [{ partition, ...input }]);
  try {
    await reader.read();
    return true;
  } catch (error) {
    if (error instanceof ActionNeeded) return false;
    throw error;
  } finally {
    await reader.close();
  }
}
