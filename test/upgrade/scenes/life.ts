// Requests at each point of their life, with no message under way.
import { expect } from 'chai';
import { until } from '../../support/until.js';
import { addressOf } from '../upstream.js';
import {
  AUTO,
  BACKORDER,
  because,
  cancel,
  confirm,
  has,
  inTurn,
  once,
  orderCancelled,
  ordered,
  orderUntil,
  packageIs,
  packageOf,
  reaches,
  receive,
  reserveUntil,
  ship,
  undoneBy,
  WAITING,
  waiting,
  withdrawn,
} from './acts.js';
import type { Scenes } from './scene.js';

export const FINISHED: Scenes = {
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

export const AT_REST: Scenes = {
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

export const IN_OPEN_PACKAGES: Scenes = {
  'pending-merge': {
    first: waiting(),
    stopped: 'pending-merge',
    // By then a newer request for the same address is in packing too, perhaps under another key.
    later: inTurn(once('same-address', 'pending-merge'), cancel),
    ends: 'cancelled',
    check: withdrawn,
  },
  'same-address': { stopped: null, later: orderUntil('pending-merge', { ...WAITING, ...AUTO }), ends: 'shipped' },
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

export const WITH_THE_PLATFORM: Scenes = {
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

/** Their timers are set by the release and fired by the present version. They start after the other scenes. */
export const TIMED: Scenes = {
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
