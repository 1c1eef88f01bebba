// The business types and the platform's faults that the scenes rely on.
import type { Release } from '../release.js';

/** Longer than the release needs until its clocks are stopped. */
const TIMER = '20s';

export const BUSINESS_TYPES = {
  purchase: { packingWindow: '50ms' },
  'defective-return': { packingWindow: '50ms' },
  brief: { hold: '100ms' },
  timed: { hold: TIMER, backorder: TIMER, packingWindow: TIMER },
  pairs: { packingWindow: '10s', packageSize: 2 },
  // A package of this type leaves only when it is full.
  tens: { packingWindow: '1h', packageSize: 10 },
};

const KEEP_OPEN = { shipAfterMs: null };
const NO_CANCELS = { ...KEEP_OPEN, outage: true, faultyCalls: ['cancel'] };

/** Until the upgrade. After it, the platform behaves well. */
export const behaviourFor = ({ format }: Release) => ({
  shipAfterMs: 0,
  byRecipient: {
    'Kept Open': KEEP_OPEN,
    'No Orders': { outage: true },
    'No Cancels': NO_CANCELS,
    'Cancels Slowly': { ...KEEP_OPEN, cancelPending: 1, lateMs: 3_600_000 },
    'Ships Short': { shipShort: 1 },
    'Ships Half': { shipInParts: 1, parts: 2, partGapMs: 3_600_000 },
    ...(format > 1 && { 'Gets Another Copy': { substitute: 1 } }),
  },
});
