// What formats 1 and 2 did not store about packages.
import type { Db } from 'mongodb';
import type { Migration } from '../../src/mongo/storage.js';
import { DEFAULT_PLATFORM } from '../../src/platform/routes.js';
import type { Flag, Package } from './package.js';

const packages = (db: Db) => db.collection<Package>('packages');
const flags = (db: Db) => db.collection<Flag>('flags');
const FOREIGN = { reason: 'foreign-sn' } as const;

export const noteDepartures: Migration = {
  format: 3,
  description: 'remember the unknown SNs that have left',
  count: (db) => flags(db).countDocuments(FOREIGN),
  async *run(db) {
    for await (const { _id: flag, packageId, sns, resolvedAt } of flags(db).find(FOREIGN)) {
      const parcel = await packages(db).findOne({ _id: packageId ?? '' });
      const left = new Set(parcel?.shipments.flatMap((shipment) => shipment.sns));
      const known = new Set(await db.collection<{ _id: string }>('copies').distinct('_id', { _id: { $in: sns } }));
      const unknown = sns.filter((sn) => left.has(sn) && !known.has(sn));
      for (const _id of unknown)
        await db
          .collection<{ _id: string }>('departures')
          .updateOne({ _id }, { $set: { packageId } }, { upsert: true });
      if (unknown.length > 0 && parcel?.state === 'ordered' && resolvedAt === null)
        await packages(db).updateOne({ _id: parcel._id }, { $addToSet: { flags: flag } });
      yield 1;
    }
  },
};

const UNNAMED = { platform: { $exists: false } };

export const namePlatforms: Migration = {
  format: 3,
  description: 'have each package remember its platform',
  count: (db) => packages(db).countDocuments(UNNAMED),
  async *run(db) {
    if (await packages(db).indexExists('timers')) await packages(db).dropIndex('timers');
    yield (await packages(db).updateMany(UNNAMED, { $set: { platform: DEFAULT_PLATFORM } })).modifiedCount;
  },
};
