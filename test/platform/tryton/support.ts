import { startTryton } from '../../../local/tryton/server.js';
import { Staff } from '../../../local/tryton/staff.js';
import { range } from '../../../src/collections.js';
import { guard } from '../../../src/platform/guard.js';
import { trytonOver } from '../../../src/platform/tryton/adapter.js';
import { find } from '../../../src/platform/tryton/rpc.js';
import { newOrder } from '../fixtures.js';

const INSTALL_PATIENCE_MS = 600_000;
export const timeoutMs = 60_000;

/** The adapter as the service sees it, with short pages. */
export const over = (rpc) => guard(trytonOver(rpc, 2), { token: null, timeoutMs });

let orders = 0;
export function orderOf(copies) {
  const order = newOrder(`PKG-t-0-${++orders}`, { recipient: `Reader ${orders}` });
  return { ...order, items: copies.map((copy) => ({ ...copy, requestId: `r/${orders}`, attempt: 3 })) };
}

/** A Tryton server for the tests of one `describe`. The fields are there once they run. */
export function useTryton(settings = {}) {
  let server;
  let count = 0;
  const tryton = {
    url: '',
    staff: null,
    /** New copies on Tryton's shelf. */
    async shelve(copies, isbn = '9780306406157') {
      const made = range(copies).map(() => ({ sn: `T${String(++count).padStart(4, '0')}`, isbn }));
      await tryton.staff.receive(made);
      return made;
    },
    /** The state of each shipment for a package, straight from Tryton. */
    async states(packageId) {
      const found = await find(tryton.staff.rpc, 'stock.shipment.out', [['reference', '=', packageId]], ['state']);
      return found.map(({ state }) => state);
    },
    async notes(shipmentId) {
      const about = [['resource', '=', `stock.shipment.out,${shipmentId}`]];
      return (await find(tryton.staff.rpc, 'ir.note', about, ['message'])).map(({ message }) => message);
    },
  };
  before(async function () {
    this.timeout(INSTALL_PATIENCE_MS);
    server = await startTryton(settings);
    Object.assign(tryton, { url: server.url, staff: await Staff.hire(server) });
  });
  after(() => server?.stop());
  return tryton;
}
