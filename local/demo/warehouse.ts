// The platform's side of the demo.
import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { findFeeds } from '../../processors/dispatch/index.js';
import { findCopies } from '../../processors/matching/index.js';
import type { StockOperation } from '../../src/contract/types.js';
import type { Deployment } from '../../src/deployment.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import type { Simulator } from '../simulator/simulator.js';
import { startTryton } from '../tryton/server.js';
import { DEFECTIVE, Staff } from '../tryton/staff.js';
import { SUPPLIER } from './catalogue.js';

const ROUND_MS = 500;
const LOOK_MS = 100;

export interface Warehouse {
  /** Puts copies on the shelf, and resolves once the service has them on sale. */
  takeIn(receipts: StockOperation[], signal: AbortSignal): Promise<void>;
  /** Nobody gets round to this recipient's orders. */
  overlook(recipient: string): void;
}

export function simulatedWarehouse(simulator: Simulator, { gateway }: Deployment): Warehouse {
  return {
    takeIn: (receipts, signal) => applyStock(gateway, [receipts], () => {}, signal),
    overlook: (recipient) => simulator.setBehaviour({ byRecipient: { [recipient]: { shipAfterMs: null } } }),
  };
}

/** A Tryton server whose staff ship whatever waits. `settings` point the service at it. */
export async function openTrytonWarehouse(logger: Logger) {
  const server = await startTryton();
  const staff = await Staff.hire(server).catch(async (error: unknown) => {
    await server.stop();
    throw error;
  });
  const overlooked = new Set<string>();
  let isOpen = true;
  // A shipment may be cancelled in the picker's hands.
  const shrug = (err: unknown) => logger.debug({ err }, 'The staff could not ship');

  async function round(): Promise<void> {
    for (const { packageId, recipient } of await staff.waiting()) {
      if (isOpen && !overlooked.has(recipient)) await staff.ship(packageId).catch(shrug);
    }
  }
  const shift = (async () => {
    while (isOpen)
      await round()
        .catch(shrug)
        .then(() => delay(ROUND_MS));
  })();

  return {
    settings: {
      OUTBOUND_PLATFORM: 'tryton',
      OUTBOUND_PLATFORM_URL: server.url,
      OUTBOUND_PLATFORM_TOKEN: staff.token,
      OUTBOUND_PLATFORM_OPTIONS: JSON.stringify({ defectiveLocations: [DEFECTIVE] }),
      OUTBOUND_PLATFORM_POLL: '1s',
      // SQLite takes one writer at a time.
      OUTBOUND_PLATFORM_CONCURRENCY: '2',
      OUTBOUND_PLATFORM_TIMEOUT: '30s',
    },
    /** Books are entered in Tryton alone, and its feed brings them. */
    warehouseOf: (deployment: Deployment): Warehouse => ({
      async takeIn(receipts, signal) {
        const sns = receipts.map(({ sn }) => sn);
        while ((await findFeeds(deployment)).size === 0) await delay(LOOK_MS, undefined, { signal });
        await staff.receive(receipts, SUPPLIER);
        while ((await findCopies(deployment.db, sns)).size < sns.length) await delay(LOOK_MS, undefined, { signal });
      },
      overlook: (recipient) => void overlooked.add(recipient),
    }),
    async close() {
      isOpen = false;
      await server.stop();
      await shift;
    },
  };
}
