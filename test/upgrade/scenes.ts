// The work that is under way at the upgrade. Add a scene for each new way in which a request can be caught by one.
import { expect } from 'chai';
import { until } from '../support/until.js';
import type { Site } from './site.js';
import { addressOf, type Upstream } from './upstream.js';

/** Longer than the release needs to be stopped, and shorter than the rest of the test. */
const TIMER = '30s';

export const BUSINESS_TYPES = {
  purchase: { packingWindow: '50ms' },
  'defective-return': { packingWindow: '50ms' },
  brief: { hold: '100ms' },
  timed: { hold: TIMER, backorder: TIMER, packingWindow: TIMER },
  pairs: { packingWindow: '3s', packageSize: 2 },
  // A package of this type leaves only when it is full.
  tens: { packingWindow: '1h', packageSize: 10 },
};

const KEEP_OPEN = { shipAfterMs: null };
const NO_CANCELS = { ...KEEP_OPEN, outage: true, faultyCalls: ['cancel'] };

/** Until the upgrade. After it, the platform behaves well. */
export const BEHAVIOUR = {
  shipAfterMs: 0,
  byRecipient: {
    'Kept Open': KEEP_OPEN,
    'No Orders': { outage: true },
    'No Cancels': NO_CANCELS,
    'Ships Short': { shipShort: 1 },
    'Ships Half': { shipInParts: 1, parts: 2, partGapMs: 3_600_000 },
  },
};

type Act = (upstream: Upstream, site: Site, id: string) => Promise<unknown>;

/** The acts are in the order in which they run. Each runs for all scenes at once. */
export interface Scene {
  /** With all of the release running. */
  first?: Act;
  /** The requests processor will not read the answers to this before the upgrade. */
  answerUnread?: Act;
  /** The requests processor handles this, and no other processor hears of it before the upgrade. */
  messageUnread?: Act;
  /** With no processor running. */
  inputUnread?: Act;
  /** The state at the upgrade. Null when the release never saw the request. */
  stopped: string | null;
  /** With the present version running. */
  later?: Act;
  ends: string;
  /** What else holds for the request at the end. */
  check?: (view) => unknown;
}

const AUTO = { autoConfirm: true };
const BACKORDER = { fill: 'backorder' };
/** These share one open package, under a key that the release made from a phone with punctuation. */
const WAITING = { businessType: 'tens', to: 'Shares A Package' };

const inTurn =
  (...acts: Act[]): Act =>
  async (...context) => {
    for (const act of acts) await act(...context);
  };
const reaches =
  (state: string, attempt?: number): Act =>
  (_, site, id) =>
    site.reaches(id, state, attempt);
const orderUntil = (state: string, fields = {}) => inTurn((up, _, id) => up.order(id, fields), reaches(state));
const reserveUntil = (state: string, fields = {}) => inTurn((up, _, id) => up.reserve(id, fields), reaches(state));
const receive: Act = (up, _, id) => up.operate(up.copies(id));
const confirm: Act = (up, _, id) => up.confirm(id);
const cancel: Act = (up, _, id) => up.cancel(id, { reason: 'Changed my mind' });

const packageOf = async (site: Site, id: string) => (await site.show(id)).packages[0].packageId;
const ship: Act = async (_, site, id) => site.platform.ship(await packageOf(site, id));
const packageIs =
  (state: string): Act =>
  (_, { db }, id) =>
    until(`the package of ${id} is ${state}`, () =>
      db.collection('packages').findOne({ 'parts.requestId': id, state }),
    );
const inOpenPackage: Act = (_, { db }, id) =>
  until(`${id} is in an open package`, () => db.collection('openPackages').findOne({ 'parts.requestId': id }));

/** A package of its own, which stays open at the platform. */
const ordered = (to: string, fields = {}): Act =>
  inTurn(
    (up, _, id) => up.order(id, { ...AUTO, address: { ...addressOf(to), line2: id }, ...fields }),
    reaches('ordered'),
  );
const waiting = (fields = {}) => inTurn(orderUntil('pending-merge', { ...WAITING, ...AUTO, ...fields }), inOpenPackage);

const snsOf = (view) => view.lines.flatMap((line) => line.sns);
const has =
  (...sns: string[]) =>
  (view) =>
    expect(snsOf(view)).to.have.members(sns);
const because = (reason: string) => (view) => expect(view.reason).to.equal(reason);
const undoneBy =
  (...actions: string[]) =>
  (view) =>
    expect(view.compensations.map(({ action, outcome }) => `${action} ${outcome}`)).to.deep.equal(
      actions.map((action) => `${action} done`),
    );
const withdrawn = undoneBy('withdraw-from-package', 'release-copies');
const orderCancelled = undoneBy('cancel-order', 'release-copies');

/** A new request for the very copy that another request or an operation gave back. */
const resells = (of: string, wait: Act, fields = {}): Scene => ({
  stopped: null,
  later: inTurn(wait, (up, _, id) => up.reserve(id, { ...AUTO, of, ...fields })),
  ends: 'shipped',
  check: has(`${of}-1`),
});
const once =
  (id: string, state: string): Act =>
  (_, site) =>
    site.reaches(id, state);
const nothing: Act = async () => {};

const FINISHED: Record<string, Scene> = {
  shipped: {
    async first(up, site, id) {
      await up.operate([...up.copies(id, 3, { receivedAt: '2024-03-01T09:00:00Z' }), ...up.copies('second-line')]);
      const lines = [
        { isbn: up.book(id), quantity: 2, sns: ['shipped-3', 'shipped-1'] },
        { isbn: up.book('second-line'), quantity: 1 },
      ];
      await up.reserve(id, { lines, warehouse: 'main', metadata: { cart: '42', note: '礼物' }, commandId: null });
      await up.confirm(id, { commandId: null });
      await site.reaches(id, 'shipped');
      await up.cancel(id);
      await up.operate([{ ...up.copies(id)[0], operation: 'restock', requestId: id, condition: 'good' }]);
    },
    stopped: 'shipped',
    ends: 'shipped',
  },
  'returned/1 退货': {
    async first(up, site, id) {
      const place = { warehouse: 'north', supplier: 'Example Press' };
      await up.operate(up.copies('returned', 1, { ...place, condition: 'defective' }));
      await up.reserve(id, { ...AUTO, ...place, of: 'returned', businessType: 'defective-return', source: null });
      await site.reaches(id, 'shipped');
    },
    stopped: 'shipped',
    ends: 'shipped',
  },
  short: {
    first: orderUntil('partially-shipped', { ...AUTO, quantity: 2, to: 'Ships Short' }),
    stopped: 'partially-shipped',
    ends: 'partially-shipped',
  },
  cancelled: {
    first: inTurn(orderUntil('reserved'), cancel, reaches('cancelled')),
    stopped: 'cancelled',
    ends: 'cancelled',
  },
  expired: {
    first: orderUntil('expired', { businessType: 'brief' }),
    stopped: 'expired',
    ends: 'expired',
  },
  rejected: {
    first: reserveUntil('rejected', AUTO),
    stopped: 'rejected',
    later: inTurn(receive, (up, _, id) => up.reoutbound(id)),
    ends: 'shipped',
  },
  refused: { first: reserveUntil('unknown', { businessType: 'none' }), stopped: 'unknown', ends: 'unknown' },
};

const AT_REST: Record<string, Scene> = {
  reserved: { first: orderUntil('reserved'), stopped: 'reserved', later: confirm, ends: 'shipped' },
  'reserved-short': {
    first: inTurn(receive, reserveUntil('reserved', { fill: 'partial', quantity: 3 })),
    stopped: 'reserved',
    later: cancel,
    ends: 'cancelled',
  },
  'second-attempt': {
    first: inTurn(
      reserveUntil('rejected'),
      receive,
      (up, _, id) => up.reoutbound(id, { address: addressOf('Has Moved') }),
      reaches('reserved', 2),
    ),
    stopped: 'reserved',
    later: (up, _, id) => up.confirm(id, { attempt: 2 }),
    ends: 'shipped',
  },
  'first-in-queue': {
    first: inTurn(reserveUntil('backordered', { ...BACKORDER, of: 'queued' }), confirm),
    inputUnread: (up) => up.operate(up.copies('queued'), ''),
    stopped: 'backordered',
    ends: 'shipped',
    check: has('queued-1'),
  },
  'second-in-queue': {
    first: inTurn(
      once('first-in-queue', 'backordered'),
      reserveUntil('backordered', { ...BACKORDER, ...AUTO, of: 'queued' }),
    ),
    stopped: 'backordered',
    later: inTurn(once('first-in-queue', 'shipped'), (up) => up.operate(up.copies('queued', 2).slice(1))),
    ends: 'shipped',
    check: has('queued-2'),
  },
  'early-confirm': {
    first: inTurn(confirm, reaches('unknown')),
    stopped: 'unknown',
    later: (up, _, id) => up.order(id),
    ends: 'shipped',
  },
  'early-cancel': {
    first: inTurn(
      cancel,
      (up, _, id) => up.reoutbound(id, { address: addressOf('Has Moved Too') }),
      reaches('unknown'),
    ),
    stopped: 'unknown',
    later: (up, _, id) => up.order(id),
    ends: 'reserved',
    check: (view) => expect(view).to.deep.include({ attempt: 2, waitingCommands: [] }),
  },
};

const IN_OPEN_PACKAGES: Record<string, Scene> = {
  'pending-merge': {
    first: waiting(),
    stopped: 'pending-merge',
    // By then a newer request for the same address is in packing too, perhaps under another key.
    later: inTurn((up, site) => inOpenPackage(up, site, 'same-address'), cancel),
    ends: 'cancelled',
    check: withdrawn,
  },
  'same-address': { stopped: null, later: waiting(), ends: 'shipped' },
  'fills-the-package': {
    stopped: null,
    later: inTurn(
      ...['pending-merge', 'withdrawn-unpublished', 'withdraw-unread', 'pack-unread', 'cancel-unread'].map((id) =>
        once(id, 'cancelled'),
      ),
      (up, _, id) => up.order(id, { ...WAITING, ...AUTO, quantity: 9 }),
    ),
    ends: 'shipped',
  },
  'two-packages': {
    first: inTurn(waiting({ to: 'Kept Open', quantity: 12 }), packageIs('ordered'), (_, site, id) =>
      until(`${id} knows its order`, async () => (await site.show(id)).packages[0].orderId),
    ),
    stopped: 'pending-merge',
    later: inTurn(ship, packageIs('shipped'), cancel),
    ends: 'partially-shipped',
    check: because('partly-cancelled'),
  },
};

const WITH_THE_PLATFORM: Record<string, Scene> = {
  packed: {
    first: inTurn(orderUntil('packed', { ...AUTO, to: 'No Orders' }), packageIs('creating')),
    stopped: 'packed',
    ends: 'shipped',
  },
  ordered: { first: ordered('Kept Open'), stopped: 'ordered', later: ship, ends: 'shipped' },
  'half-shipped': {
    first: inTurn(ordered('Ships Half', { quantity: 2 }), (_, site, id) =>
      until(
        `half of ${id} has left`,
        async () => (await site.get(`/v1/packages/${await packageOf(site, id)}`)).shipments[0],
      ),
    ),
    stopped: 'ordered',
    later: ship,
    ends: 'shipped',
    check: (view) => expect(view.packages[0].trackingNumbers).to.have.length(2),
  },
  cancelling: {
    first: inTurn(ordered('No Cancels'), cancel),
    stopped: 'cancelling',
    ends: 'cancelled',
    check: orderCancelled,
  },
  'reoutbound-waits': {
    first: inTurn(ordered('No Cancels'), cancel, (up, _, id) =>
      up.reoutbound(id, { address: addressOf('Moved Away') }),
    ),
    stopped: 'cancelling',
    ends: 'shipped',
    check: (view) => expect(view.attempt).to.equal(2),
  },
  'shares-an-order': {
    first: orderUntil('ordered', { ...AUTO, businessType: 'pairs', to: 'Kept Open' }),
    stopped: 'ordered',
    later: cancel,
    ends: 'cancelled',
    check: orderCancelled,
  },
  repacked: {
    first: orderUntil('ordered', { ...AUTO, businessType: 'pairs', to: 'Kept Open' }),
    stopped: 'ordered',
    ends: 'shipped',
    check: undoneBy('repack'),
  },
};

const BETWEEN_PROCESSORS: Record<string, Scene> = {
  'matched-unread': {
    first: receive,
    answerUnread: reserveUntil('matching', AUTO),
    stopped: 'matching',
    ends: 'shipped',
  },
  'released-unread': { first: orderUntil('reserved'), answerUnread: cancel, stopped: 'cancelling', ends: 'cancelled' },
  'withdrawn-unpublished': {
    first: waiting(),
    answerUnread: cancel,
    stopped: 'cancelling',
    ends: 'cancelled',
    check: withdrawn,
  },
  'shipment-unpublished': {
    first: ordered('Kept Open'),
    answerUnread: inTurn(ship, packageIs('shipped')),
    stopped: 'ordered',
    ends: 'shipped',
  },
  'cancellation-unpublished': {
    first: ordered('Kept Open'),
    answerUnread: inTurn(cancel, packageIs('cancelled')),
    stopped: 'cancelling',
    ends: 'cancelled',
    check: orderCancelled,
  },
  'seal-unpublished': {
    first: orderUntil('reserved', { businessType: 'pairs', quantity: 2 }),
    // The refused answer to that withdrawal holds up what packing commits after it.
    answerUnread: inTurn(once('withdrawn-unpublished', 'cancelling'), confirm),
    stopped: 'pending-merge',
    ends: 'shipped',
  },

  'match-unread': {
    first: receive,
    messageUnread: reserveUntil('matching', AUTO),
    stopped: 'matching',
    ends: 'shipped',
  },
  'release-unread': { first: orderUntil('reserved'), messageUnread: cancel, stopped: 'cancelling', ends: 'cancelled' },
  'leaves-the-queue': {
    first: reserveUntil('backordered', BACKORDER),
    messageUnread: cancel,
    stopped: 'cancelling',
    ends: 'cancelled',
  },
  'pack-unread': {
    first: orderUntil('reserved', WAITING),
    messageUnread: confirm,
    stopped: 'pending-merge',
    later: cancel,
    ends: 'cancelled',
    check: withdrawn,
  },
  'withdraw-unread': {
    first: waiting(),
    messageUnread: cancel,
    stopped: 'cancelling',
    ends: 'cancelled',
    check: withdrawn,
  },
  'cancel-order-unread': {
    first: ordered('Kept Open'),
    messageUnread: cancel,
    stopped: 'cancelling',
    ends: 'cancelled',
    check: orderCancelled,
  },

  'reserve-unread': {
    first: receive,
    inputUnread: (up, _, id) => up.reserve(id, AUTO),
    stopped: null,
    ends: 'shipped',
  },
  'cancel-unread': {
    first: waiting(),
    inputUnread: cancel,
    stopped: 'pending-merge',
    ends: 'cancelled',
    check: withdrawn,
  },
  'callback-unread': { first: ordered('Kept Open'), inputUnread: ship, stopped: 'ordered', ends: 'shipped' },
};

const STOCK: Record<string, Scene> = {
  'resells-cancelled': resells('cancelled', nothing),
  'resells-expired': resells('expired', nothing),
  'resells-restocked': resells('shipped', nothing),
  'resells-released': resells('release-unread', once('release-unread', 'cancelled')),
  'resells-withdrawn': resells('pending-merge', once('pending-merge', 'cancelled')),
  'resells-written-off': {
    ...resells('damaged', (up) => up.operate(up.copies('damaged', 1, { operation: 'restore' }))),
    first: inTurn(
      (up) => up.operate(up.copies('damaged', 2)),
      (up) => up.operate(up.copies('damaged', 2, { operation: 'write-off', reason: 'Water damage' })),
      (up) =>
        up.operate(
          up.copies('damaged', 2, { operation: 'restore', condition: 'defective', warehouse: 'north' }).slice(1),
        ),
    ),
  },
  'resells-defective': {
    ...resells('torn', nothing, { businessType: 'defective-return' }),
    first: inTurn(
      (up) => up.operate(up.copies('torn')),
      (up) => up.operate(up.copies('torn', 1, { operation: 'mark-defective' })),
      // A refusal is remembered too.
      (up) => up.operate(up.copies('torn', 1, { operation: 'restock', requestId: 'shipped' })),
    ),
  },
  'sells-beside-grades': {
    first: (up, _, id) => up.operate(up.copies(id, 3)),
    stopped: null,
    async later(up, site, id) {
      const [oldest] = up.copies(id);
      await up.operate([
        { ...oldest, operation: 'regrade', grade: 'like-new' },
        { ...oldest, sn: `${id}-graded`, grade: 'good', receivedAt: '2000-01-01' },
      ]);
      const lines = [{ quantity: 2 }, { quantity: 1, grades: ['like-new'] }].map((it) => ({
        isbn: up.book(id),
        ...it,
      }));
      await up.reserve(id, { ...AUTO, lines });
    },
    ends: 'shipped',
    check: has('sells-beside-grades-1', 'sells-beside-grades-2', 'sells-beside-grades-3'),
  },
  'resells-quarantined': {
    stopped: null,
    async later(up, site, id) {
      const [sn] = (await site.show('short')).missingSns;
      await up.operate([{ operation: 'restore', sn, isbn: up.book('short') }]);
      await up.reserve(id, { ...AUTO, of: 'short' });
    },
    ends: 'shipped',
  },
};

/** Their timers are set by the release and fired by the present version. They start after the other scenes. */
export const TIMED: Record<string, Scene> = {
  'hold-runs-out': {
    first: orderUntil('reserved', { businessType: 'timed' }),
    stopped: 'reserved',
    ends: 'expired',
    check: because('hold-expired'),
  },
  'backorder-runs-out': {
    first: inTurn(receive, reserveUntil('backordered', { ...BACKORDER, businessType: 'timed', quantity: 2 })),
    stopped: 'backordered',
    ends: 'expired',
    check: because('backorder-deadline'),
  },
  'window-closes': { first: waiting({ businessType: 'timed' }), stopped: 'pending-merge', ends: 'shipped' },
};

/** By request id. */
export const UNTIMED = {
  ...FINISHED,
  ...AT_REST,
  ...IN_OPEN_PACKAGES,
  ...WITH_THE_PLATFORM,
  ...BETWEEN_PROCESSORS,
  ...STOCK,
};
export const SCENES = { ...UNTIMED, ...TIMED };

/** Runs one act of some scenes, and names each scene in which it fails. */
export async function play(scenes: Record<string, Scene>, act: (scene: Scene, id: string) => unknown) {
  const failures = [];
  await Promise.all(
    Object.entries(scenes).map(async ([id, scene]) => {
      try {
        await act(scene, id);
      } catch (error) {
        failures.push(`${id}: ${error.message}`);
      }
    }),
  );
  if (failures.length > 0) expect.fail(failures.join('\n'));
}
