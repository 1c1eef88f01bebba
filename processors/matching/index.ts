// Matching receives, reserves, releases and ships copies, and writes the log.
export { NO_CANDIDATES } from './candidates.js';
export * from './claimants.js';
export { findLevels, findPools } from './levels.js';
export { matchingProcessor } from './processor.js';
export * from './queries.js';
export type { Copy, CopyStatus, Hold, Movement, Pool, PoolKey, Sweep } from './records.js';
export { RedisCandidates } from './redis-candidates.js';
export { logRowOf } from './rules/context.js';
export type { Holding } from './rules/stock.js';
export { stockReader } from './stock-reader.js';
export { matchingStorage, sweepLevelsNow } from './storage.js';
export * from './whereabouts.js';
