import { startTryton } from '../../../local/tryton/server.js';
import { Staff } from '../../../local/tryton/staff.js';
import { range } from '../../../src/collections.js';
import { find } from '../../../src/platform/tryton/rpc.js';

const INSTALL_PATIENCE_MS = 600_000;

/** A Tryton server for the tests of one `describe`. The fields are there once they run. */
export function useTryton() {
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
  };
  before(async function () {
    this.timeout(INSTALL_PATIENCE_MS);
    server = await startTryton();
    Object.assign(tryton, { url: server.url, staff: await Staff.hire(server) });
  });
  after(() => server?.stop());
  return tryton;
}
