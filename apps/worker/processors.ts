// Puts the four processors together. None knows another, so what one must ask of another is handed in here.
import type { Db } from 'mongodb';
import { dispatchProcessor, dispatchStorage } from '../../processors/dispatch/index.js';
import {
  findCopies,
  matchingProcessor,
  matchingStorage,
  NO_CANDIDATES,
  stockReader,
} from '../../processors/matching/index.js';
import { packingProcessor, packingStorage } from '../../processors/packing/index.js';
import { findMatching, requestsProcessor, requestsStorage } from '../../processors/requests/index.js';
import type { Config } from '../../src/config/config.js';
import type { ProcessorName } from '../../src/contract/topics.js';
import type { Processor } from '../../src/engine/processor.js';
import type { Storage } from '../../src/mongo/storage.js';
import type { CallWatcher } from '../../src/platform/gate.js';
import type { Platform } from '../../src/platform/platform.js';

export const STORAGE: Record<ProcessorName, Storage> = {
  requests: requestsStorage,
  matching: matchingStorage,
  packing: packingStorage,
  dispatch: dispatchStorage,
};

interface Connections {
  candidates?: typeof NO_CANDIDATES;
  platform?: Platform;
  watcher?: CallWatcher;
}

export function createProcessors(
  { config, db }: { config: Config; db: Db },
  /** Without them, matching reads MongoDB alone, and dispatch must not be run with timers. */
  { candidates = NO_CANDIDATES, platform, watcher }: Connections = {},
): Record<ProcessorName, Processor<unknown, unknown>> {
  const sources = { candidates, stock: stockReader(db), findMatching: (ids: string[]) => findMatching(db, ids) };
  return {
    requests: requestsProcessor(config),
    matching: matchingProcessor(sources, config),
    packing: packingProcessor,
    dispatch: dispatchProcessor(platform as Platform, config.platform, (sns) => findCopies(db, sns), watcher),
  };
}
