// Puts the four processors together. None knows another, so what one must ask of another is handed in here.
import { dispatchProcessor, dispatchStorage, type Connection } from '../../processors/dispatch/index.js';
import {
  findCopies,
  matchingProcessor,
  matchingStorage,
  NO_DEDUP,
  stockReader,
  type DedupSet,
} from '../../processors/matching/index.js';
import { packingProcessor, packingStorage } from '../../processors/packing/index.js';
import { requestReader, requestsProcessor, requestsStorage } from '../../processors/requests/index.js';
import type { ProcessorName } from '../../src/contract/topics.js';
import type { Deployment } from '../../src/deployment.js';
import type { Processor } from '../../src/engine/processor.js';
import { untilLogged } from '../../src/mongo/logged.js';
import type { Storage } from '../../src/mongo/storage.js';
import { readWarehouses } from '../../src/warehouses.js';

export const STORAGE: Record<ProcessorName, Storage> = {
  requests: requestsStorage,
  matching: matchingStorage,
  packing: packingStorage,
  dispatch: dispatchStorage,
};

interface Connections {
  dedup?: DedupSet;
  platforms?: ReadonlyMap<string, Connection>;
}

export function createProcessors(
  { config, db, layout }: Pick<Deployment, 'config' | 'db' | 'layout'>,
  /** Without them, matching does without Redis, and dispatch must not be run with timers. */
  { dedup = NO_DEDUP, platforms = new Map() }: Connections = {},
): Record<ProcessorName, Processor<unknown, unknown>> {
  async function findBooks(sns: string[]) {
    const copies = await findCopies(db, sns);
    await untilLogged(db, sns);
    return copies;
  }
  return {
    requests: requestsProcessor(requestReader(db), config),
    matching: matchingProcessor({ dedup, stock: stockReader(db) }, config),
    packing: packingProcessor,
    dispatch: dispatchProcessor(
      platforms,
      { ...config, ...config.calls, layout },
      { findBooks, readWarehouses: () => readWarehouses({ db, config }) },
    ),
  };
}
