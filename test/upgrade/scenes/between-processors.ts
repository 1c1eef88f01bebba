// Requests with a message that one processor has committed and the next has not.
import {
  AUTO,
  BACKORDER,
  cancel,
  confirm,
  inTurn,
  once,
  orderCancelled,
  ordered,
  orderUntil,
  packageIs,
  receive,
  reserveUntil,
  ship,
  WAITING,
  waiting,
  withdrawn,
} from './acts.js';
import type { Scenes } from './scene.js';

export const BETWEEN_PROCESSORS: Scenes = {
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
