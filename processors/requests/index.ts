// Requests sends lines to matching, splits the copies into parts that fit a package, and runs the cancellation saga.
import { BY_STATE, repartitionById, TIMERS, type Storage } from '../../src/mongo/storage.js';
import { storePackingKeys } from './format-1.js';

export { requestsProcessor } from './processor.js';
export { countRequests, findMatching, findRequest, lastChange, latestRequests } from './queries.js';
export { loadRequests, raiseVersions, stillMoving } from './queries.js';
export { hasShipped, isAtRest, NO_ADDRESS, wasUndone, type Part, type Request, type RequestState } from './request.js';
export { copiesByIsbn } from './rules/copies.js';
export type { RequestMessage } from './rules/decide.js';
export { RESTORED, type LostOrder, type Told } from './rules/restoring.js';
export { findStuckRequests } from './stuck.js';
export { outcomeOf, viewOf, type RequestView } from './view.js';

export const requestsStorage: Storage = {
  collections: { requests: [TIMERS, BY_STATE] },
  migrations: [storePackingKeys],
  repartition: repartitionById('requests'),
};
