// On a database that has gone back in time, matching would sell copies that have left.
import type { Deployment } from './deployment.js';
import { Changelog } from './engine/changelog.js';
import { OPERATORS } from './engine/checkpoint.js';
import { systemClock } from './engine/clock.js';
import type { Checkpoint, Lease, Owner } from './engine/ports.js';
import { Standing } from './engine/replay.js';
import { decodeRecord } from './engine/step-record.js';
import { ActionNeeded } from './errors.js';
import { KafkaChangelogTopic } from './kafka/changelog-topic.js';
import { readLayout } from './mongo/layout.js';
import { otherEpoch } from './mongo/lease.js';
import { MongoStore, readCheckpoints } from './mongo/store.js';

type Servers = Pick<Deployment, 'client' | 'db' | 'gateway' | 'layout'>;

/** The store of whoever writes while the deployment runs. It takes nothing over in a database that is behind. */
export class GuardedStore extends MongoStore {
  readonly topic: KafkaChangelogTopic;
  readonly changelog: Changelog;

  constructor(private readonly servers: Servers) {
    super(servers);
    const topic = (this.topic = new KafkaChangelogTopic(servers.gateway));
    const confirm = () => this.refuseOtherLayout();
    this.changelog = new Changelog({ topic, store: this, clock: systemClock, token: servers.layout.token, confirm });
  }

  override async takeOver(owner: Owner, partitions: number[], epoch: number): Promise<Lease> {
    await this.refuseOtherLayout();
    await refuseIfBehind(this.servers);
    return super.takeOver(owner, partitions, epoch);
  }

  /** A process that was paused may wake during a procedure, or after one. */
  private async refuseOtherLayout(): Promise<void> {
    if ((await readLayout(this.servers.db)).epoch !== this.servers.layout.epoch) throw otherEpoch();
  }
}

/** It notes how far it has read, so that the database can still be vouched for when Kafka has deleted those records. */
export async function refuseIfBehind({ db, gateway, layout }: Servers): Promise<void> {
  const look = async () => new Standing(await readCheckpoints(db), layout.token);
  let standing = await look();
  let end = 0;
  for await (const { offset, value } of new KafkaChangelogTopic(gateway).read(standing.offset)) {
    const record = decodeRecord(value);
    end = offset + 1;
    // Other workers may have committed it since the last look.
    if (!standing.lacks(record) || !(standing = await look()).lacks(record)) continue;
    throw new ActionNeeded(
      'The database is behind the changelog. Stop the workers and run `outbound recover`: see docs/runbook.md.',
    );
  }
  if (end > standing.offset)
    await db.collection<Checkpoint>('checkpoints').updateOne({ _id: OPERATORS }, { $max: { logged: end } });
}
