import type { Db } from 'mongodb';
import { shelfOf } from './shelf.js';
import { startSimulator } from './simulator.js';

/** Starts the simulator inside a worker. `substitute` is the share of copies for which it ships another. */
export function embeddedSimulator(substitute?: number) {
  return async (options: Parameters<typeof startSimulator>[0] & { db: Db }) =>
    startSimulator({
      ...options,
      ...(substitute !== undefined && { shelf: await shelfOf(options.db), behaviour: { substitute } }),
    });
}
