// The platform's side of the demo.
import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { StockOperation } from '../../src/contract/types.js';
import type { Simulator } from '../simulator/simulator.js';
import { startTryton } from '../tryton/server.js';
import { Staff } from '../tryton/staff.js';

const ROUND_MS = 500;

export interface Warehouse {
  /** Puts copies on the shelf, before the service hears of them. */
  takeIn(receipts: StockOperation[]): Promise<void>;
  /** Nobody gets round to this recipient's orders. */
  overlook(recipient: string): void;
}

export function simulatedWarehouse(simulator: Simulator): Warehouse {
  return {
    takeIn: () => Promise.resolve(),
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
      OUTBOUND_PLATFORM_POLL: '1s',
      // SQLite takes one writer at a time.
      OUTBOUND_PLATFORM_CONCURRENCY: '2',
      OUTBOUND_PLATFORM_TIMEOUT: '30s',
    },
    takeIn: (receipts: StockOperation[]) =>
      staff.receive(receipts.flatMap(({ sn, isbn }) => (isbn ? { sn, isbn } : []))),
    overlook: (recipient: string) => void overlooked.add(recipient),
    async close() {
      isOpen = false;
      await server.stop();
      await shift;
    },
  };
}
