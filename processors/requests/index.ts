// Requests sends lines to matching, splits the copies into parts that fit a package, and runs the cancellation saga.
import { BY_STATE, repartitionById, TIMERS, type Storage } from '../../src/mongo/storage.js';
import { tagDeadLetters } from './format-1.js';
import { compactRequests } from './format-2.js';
import { listIndexes } from './listing.js';
import { BY_OBSTACLE } from './reviews.js';
import { BY_KEY } from './search-index.js';
import { BY_PAUSE, BY_WAITING_CANCEL } from './stuck.js';
import { tallyFormat1 } from './tallies.js';

export { canSearchMetadata, pageOfRequests } from './listing.js';
export { deskViewOf } from './desk-view.js';
export { requestsProcessor } from './processor.js';
export { findRequest, lastChange, latestRequests } from './queries.js';
export { loadRequests, stillMoving } from './queries.js';
export { hasShipped, isAtRest, wasUndone, type Part, type Request, type RequestState } from './request.js';
export { EVENT_TYPES, hasEnded, isRestingState, REQUEST_STATES } from './request.js';
export { erasuresDue } from './retention.js';
export { requestReader } from './reviews.js';
export { idsAfter, indexRequests, searchRequests } from './search-index.js';
export { fromStored, toStored, type StoredRequest } from './stored.js';
export { findLongPauses, findObstructed, findStuckRequests, findWaitingCancels } from './stuck.js';
export { countRequests } from './tallies.js';
export { viewOf, type RequestSummary, type RequestView } from './view.js';

export const requestsStorage: Storage = {
  collections: {
    requests: [TIMERS, BY_STATE, BY_PAUSE, BY_WAITING_CANCEL, BY_OBSTACLE],
    requestTallies: [],
    retention: [],
    searchKeys: [BY_KEY],
    cursors: [],
  },
  indexesFor: ({ searchKey }) => ({ requests: listIndexes(searchKey) }),
  migrations: [tallyFormat1, tagDeadLetters, compactRequests],
  repartition: repartitionById('requests'),
};
