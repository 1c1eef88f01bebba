// Brings stored data from an older format to this release's.
import type { Db } from 'mongodb';
import type { Config } from '../../../src/config/config.js';
import { PROCESSORS, type ProcessorName } from '../../../src/contract/topics.js';
import { FORMAT_VERSION } from '../../../src/engine/checkpoint.js';
import { ActionNeeded } from '../../../src/errors.js';
import { layoutCollection, type StoredLayout } from '../../../src/mongo/layout.js';
import { STORAGE } from '../../worker/processors.js';
import { bar, onSite, type Progress, type Site } from '../procedures/procedure.js';
import {
  beginChangelog,
  emptyDeadLetters,
  noteClaims,
  refuseRolledBack,
  reviewBackorders,
  shutOutWorkers,
  tagRemarks,
} from './format-2.js';

export interface MigrationReport {
  format: number;
  processor: ProcessorName;
  description: string;
  /** Those that were left to change. */
  documents: number;
}

function migrationsAfter(format: number) {
  return PROCESSORS.flatMap((processor) =>
    (STORAGE[processor].migrations ?? []).map((migration) => ({ processor, migration })),
  )
    .concat([
      { processor: 'matching', migration: noteClaims },
      { processor: 'matching', migration: tagRemarks },
      { processor: 'requests', migration: emptyDeadLetters },
      { processor: 'requests', migration: reviewBackorders },
    ])
    .filter(({ migration }) => migration.format > format)
    .sort((one, other) => one.migration.format - other.migration.format);
}

export function planMigrations(db: Db, { format, unfinished }: StoredLayout): Promise<MigrationReport[]> {
  if (unfinished && unfinished !== 'setup') {
    throw new ActionNeeded(`\`outbound ${unfinished}\` did not finish. Run it again with the release that began it.`);
  }
  return Promise.all(
    migrationsAfter(format).map(async ({ processor, migration }) => {
      return {
        format: migration.format,
        processor,
        description: migration.description,
        documents: await migration.count(db),
      };
    }),
  );
}

/** `prepare` makes what the new format needs besides, once it is certain that no worker runs. */
export function migrate(config: Config, progress: Progress, prepare: () => Promise<void>): Promise<void> {
  const work = async (site: Site) => {
    const { db, layout } = site;
    await refuseRolledBack(site);
    await bar(site, 'setup');
    await shutOutWorkers(site);
    await prepare();
    await beginChangelog(site);
    for (const { processor, migration } of migrationsAfter(layout.format)) {
      const count = await migration.count(db);
      let done = 0;
      const report = () => progress(`Format ${migration.format}, ${processor}: ${done} of ${count} documents`);
      report();
      for await (const more of migration.run(db)) {
        done += more;
        report();
      }
    }
    await layoutCollection(db).updateOne(
      { _id: 'layout' },
      { $set: { format: FORMAT_VERSION, unfinished: null, isUpgraded: true } },
    );
  };
  return onSite(config, progress, work, 'older');
}
