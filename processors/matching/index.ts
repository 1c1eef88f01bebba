// Matching receives, reserves, releases and ships copies, and writes the log.
export { NO_DEDUP, RedisDedupSet, type DedupSet } from './dedup.js';
export { findLevels, findPools, findWaitersFor } from './levels.js';
export { matchingProcessor } from './processor.js';
export * from './queries.js';
export type { BookRecord, Copy, CopyStatus, Hold, Movement, PartitionRecord, Pool, PoolKey } from './records.js';
export type { Holding } from './rules/stock.js';
export { stockReader } from './stock-reader.js';
export { matchingStorage, sweepLevelsNow } from './storage.js';
export * from './whereabouts.js';
