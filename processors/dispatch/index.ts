// Dispatch creates, cancels and follows the platform's order for each package.
import { BY_STATE, repartitionById, TIMERS, UNRESOLVED, type Storage } from '../../src/mongo/storage.js';
import { noteDepartures } from './format-2.js';

export * from './flags.js';
export { isClosed, type Package } from './package.js';
export { dispatchProcessor } from './processor.js';
export * from './queries.js';

const BY_ORDER = { name: 'byOrder', key: { orderId: 1 } };
const BY_TRACKING = { name: 'byTracking', key: { 'shipments.trackingNumber': 1 }, sparse: true };

export const dispatchStorage: Storage = {
  collections: { packages: [TIMERS, BY_STATE, BY_ORDER, BY_TRACKING], flags: [UNRESOLVED], departures: [] },
  migrations: [noteDepartures],
  repartition: repartitionById('packages'),
};
