import { range } from '../../src/collections.js';
import { groupName, PROCESSORS, type ProcessorName } from '../../src/contract/topics.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { offsetsOfGroup } from '../../src/kafka/admin.js';
import { readLayout } from '../../src/mongo/layout.js';
import { MongoStore } from '../../src/mongo/store.js';
import type { Checkpoint, Lease } from '../../src/engine/ports.js';

/** A worker's store. It takes nothing over in a database that has gone back in time. */
export class GuardedStore extends MongoStore {
  constructor(private readonly deployment: Deployment) {
    super(deployment);
  }

  override async takeOver(processor: ProcessorName, partitions: number[], epoch: number): Promise<Lease> {
    // A worker that was paused may wake during a procedure, or after a migration.
    await readLayout(this.deployment.db);
    await refuseRolledBackDatabase(this.deployment);
    return super.takeOver(processor, partitions, epoch);
  }
}

/**
 * On a restored database, matching would sell copies that have left.
 * Offsets are reported to Kafka only after their commit, so one that is ahead of its checkpoint gives a restore away.
 * Chained steps pass no inbox, so each offset comes with the checkpoint's counter.
 */
async function refuseRolledBackDatabase({ gateway, config, topics, db, layout }: Deployment): Promise<void> {
  const groups = PROCESSORS.map(async (name) => {
    const groupId = groupName(config.namespace, name);
    return [name, await offsetsOfGroup(gateway.kafka, groupId, topics[name], range(layout.partitions))] as const;
  });
  const reported = new Map(await Promise.all(groups));
  // Read second, since other workers may be moving both.
  for (const { processor, partition, inbox, counter } of await db
    .collection<Checkpoint>('checkpoints')
    .find({ epoch: layout.epoch })
    .toArray()) {
    const { offset = 0, metadata } = reported.get(processor)?.get(partition) ?? {};
    if (offset <= inbox.offset && Number(metadata ?? 0) <= counter) continue;
    throw new ActionNeeded(
      `The database is older than Kafka says: ${topics[processor]}/${partition} has come further ` +
        `than its checkpoint. After a restore, run \`outbound recover\`: see docs/runbook.md.`,
    );
  }
}
