// Brings a restored database up to the changelog, and gives it new inboxes.
import { sweepLevelsNow } from '../../../processors/matching/index.js';
import type { Config } from '../../../src/config/config.js';
import { TOPICS } from '../../../src/contract/topics.js';
import { Replay } from '../../../src/engine/replay.js';
import { ActionNeeded } from '../../../src/errors.js';
import { endTransactions } from '../../../src/mongo/abandoned.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { beginEpoch, prepareEpoch, unusedEpoch } from '../procedures/epoch.js';
import { bar, finish, namesOf, onSite, type Progress, type Site } from '../procedures/procedure.js';
import { applyBroker, applyIndexes } from '../setup/setup.js';
import { partitionCounts } from '../setup/topics.js';
import { BACKUP_STEPS } from './backup.js';
import { MongoReplica } from './replica.js';
import { salvage, type SalvageReport } from './salvage.js';

const WITHOUT_CHANGELOG = 'recover --without-changelog';

/** Of this run. What an interrupted run did before it is not counted. */
export interface RecoveryReport {
  epoch: number;
  stepsReplayed: number;
  messagesInFlight: number;
  /** The count to repartition to, when the topics have more partitions than the deployment. */
  repartitionTo: number | null;
  /** Only without the changelog. */
  salvaged?: SalvageReport;
}

export function recover(
  config: Config,
  progress: Progress,
  { withoutChangelog = false } = {},
): Promise<RecoveryReport> {
  const work = async (site: Site) => {
    const { db, layout, gateway, changelog } = site;
    // Once it has cut the changelog, a plain recovery would find nothing amiss.
    withoutChangelog ||= layout.unfinished === WITHOUT_CHANGELOG;
    // The bar stays after any failure: workers would sell the copies that left after the backup.
    await bar(site, withoutChangelog ? WITHOUT_CHANGELOG : 'recover');
    await refusePartialRestore(site);
    await endTransactions(db, {});
    await applyBroker(config, layout, { created: [], drift: [] });
    const replay = await Replay.begin(new MongoReplica(site), layout.token);
    await changelog.inherit();
    await changelog.flush();

    progress('Replaying the changelog');
    const epoch = await (withoutChangelog
      ? replayBackup(site, replay)
      : replay.catchUp(site.topic, await unusedEpoch(site)));
    await applyIndexes(db, config, { created: [], drift: [] }, { dryRun: false, progress });
    const handover = await prepareEpoch(site, epoch, layout.partitions, withoutChangelog);
    const salvaged = withoutChangelog ? { salvaged: await salvage(site, handover) } : await beginEpoch(site, handover);

    // An old level may have been published again.
    await sweepLevelsNow(db, layout.partitions, { haveChanged: withoutChangelog });
    await db.dropCollection(BACKUP_STEPS);
    const names = TOPICS.map((topic) => namesOf(site)[topic]);
    const most = Math.max(...(await partitionCounts(gateway.kafka, names)).values());
    await finish(site);
    const repartitionTo = most > layout.partitions ? most : null;
    return {
      epoch,
      stepsReplayed: replay.steps,
      messagesInFlight: handover.inFlight.found,
      repartitionTo,
      ...salvaged,
    };
  };
  return onSite(config, progress, work, 'behind');
}

async function refusePartialRestore({ db, layout }: Site): Promise<void> {
  for (const [name, expected] of Object.entries(layout.documents ?? {})) {
    const count = await db.collection(name).countDocuments();
    if (count < expected)
      throw new ActionNeeded(
        `The backup has ${expected} documents in ${name}, and the database ${count}. Restore it again.`,
      );
  }
  delete layout.documents;
  await layoutCollection(db).updateOne({ _id: 'layout' }, { $unset: { documents: true } });
}

async function replayBackup(site: Site, replay: Replay): Promise<number> {
  const records = site.db.collection<{ _id: number; value: Buffer }>(BACKUP_STEPS).find({}, { sort: { _id: 1 } });
  await replay.run(records.map(({ _id, value }) => ({ offset: _id, value })));
  return replay.cutOff(site.topic, await unusedEpoch(site));
}
