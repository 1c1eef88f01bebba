// Dispatch creates, cancels and follows the platform's order for each package.
import { BY_STATE, repartitionById, timersBy, UNRESOLVED, type Storage } from '../../src/mongo/storage.js';
import { namePlatforms, noteDepartures } from './format-2.js';

export { findFeeds, startFeedAt } from './feed-queries.js';
export * from './flags.js';
export { isClosed, type Package } from './package.js';
export { dispatchProcessor, type Connection } from './processor.js';
export * from './queries.js';

const BY_ORDER = { name: 'byOrder', key: { orderId: 1 } };
const BY_TRACKING = { name: 'byTracking', key: { 'shipments.trackingNumber': 1 }, sparse: true };

export const dispatchStorage: Storage = {
  collections: {
    packages: [timersBy('platform'), BY_STATE, BY_ORDER, BY_TRACKING],
    flags: [UNRESOLVED],
    departures: [],
    feeds: [],
    syncs: [],
  },
  migrations: [noteDepartures, namePlatforms],
  repartition: repartitionById('packages'),
};
