// Amends, pauses and rematches, which came with format 2.
import { expect } from 'chai';
import { until } from '../../support/until.js';
import { addressOf } from '../upstream.js';
import {
  acrossPartitions,
  AUTO,
  BACKORDER,
  confirm,
  has,
  inTurn,
  isStored,
  levelsAre,
  lineOf,
  ordered,
  orderUntil,
  packageOf,
  reaches,
  receive,
  receiveAcross,
  reserveUntil,
  undoneBy,
} from './acts.js';
import { SLOW, type Act, type Scene, type Scenes } from './scene.js';

const AMENDING = { 'change.command.kind': 'Amend', awaitedMatches: 1 };

const send =
  (command: string, fields = {}): Act =>
  (up, _, id) =>
    up.send(command, id, fields);
const amendTo =
  (quantity: number, fields = {}): Act =>
  (up, _, id) =>
    up.send('amend', id, { lines: [{ isbn: up.book(id), quantity }], ...fields });
const receiveSecond: Act = (up, _, id) => up.operate(up.copies(id, 2).slice(1));
const isPaused = isStored({ paused: { $ne: null } });
const resume = inTurn(
  (_, site, id) => until(`${id} is paused`, async () => (await site.show(id)).paused?.reason === 'Fraud check'),
  send('resume'),
);
const pause = send('pause', { reason: 'Fraud check' });

const grows = (id: string, act: 'answerUnread' | 'messageUnread'): Scene => ({
  first: inTurn(orderUntil('reserved'), receiveSecond),
  [act]: amendTo(2),
  stopped: 'reserved',
  stored: AMENDING,
  later: confirm,
  ends: 'shipped',
  check: has(`${id}-1`, `${id}-2`),
});

export const AMENDS: Scenes = {
  amended: {
    first: inTurn(orderUntil('reserved', { quantity: 2 }), amendTo(1), isStored({ 'lines.quantity': 1 })),
    stopped: 'reserved',
    later: confirm,
    ends: 'shipped',
    check: (_, up, site) => levelsAre(up, site, 'amended', ['main ungraded 1/0/0']),
  },
  'amend-unread': grows('amend-unread', 'messageUnread'),
  'amend-matched-unread': grows('amend-matched-unread', 'answerUnread'),
  'amend-half-matched': {
    first: inTurn(orderUntil('reserved'), receiveAcross()),
    halfAnswered: inTurn(
      (up, _, id) => up.send('amend', id, { lines: [lineOf(up, id), ...acrossPartitions(up, id)] }),
      isStored({ 'change.added.sns.0': { $exists: true } }),
    ),
    stopped: 'reserved',
    stored: AMENDING,
    later: confirm,
    ends: 'shipped',
    check: has('amend-half-matched-1', 'amend-half-matched-quick-1', 'amend-half-matched-slow-1'),
  },
  'amend-falls-short': {
    first: orderUntil('reserved'),
    messageUnread: amendTo(2),
    stopped: 'reserved',
    stored: AMENDING,
    later: confirm,
    ends: 'shipped',
    check(view) {
      has('amend-falls-short-1')(view);
      expect(view.timeline.find(({ type }) => type === 'amend-failed')).to.include({ reason: 'out-of-stock' });
    },
  },
  'backorder-shrinks': {
    first: inTurn(receive, reserveUntil('backordered', { ...AUTO, ...BACKORDER, quantity: 3 })),
    messageUnread: amendTo(2),
    stopped: 'backordered',
    stored: AMENDING,
    async later(up, site, id) {
      await levelsAre(up, site, id, ['main ungraded 0/1/1']);
      await receiveSecond(up, site, id);
    },
    ends: 'shipped',
    check: has('backorder-shrinks-1', 'backorder-shrinks-2'),
  },
  'amends-wait-for-the-platform': {
    first: inTurn(
      ordered('No Cancels'),
      receiveSecond,
      amendTo(2),
      send('amend', { address: addressOf('Moved Again') }),
    ),
    stopped: 'ordered',
    stored: { 'change.hasRecalled': true, 'intents.command.kind': 'Amend' },
    ends: 'shipped',
    check(view) {
      has('amends-wait-for-the-platform-1', 'amends-wait-for-the-platform-2')(view);
      const amends = view.timeline.filter(({ command, type }) => command === 'amend' && type !== 'command-deferred');
      expect(amends.map(({ reason }) => reason)).to.deep.equal([null, null]);
    },
  },
};

export const PAUSES: Scenes = {
  paused: {
    first: inTurn(orderUntil('reserved'), pause, confirm),
    stopped: 'reserved',
    stored: { confirmed: true, paused: { $ne: null } },
    later: resume,
    ends: 'shipped',
  },
  'paused-after-its-order': {
    first: inTurn(ordered('Kept Open'), pause, isPaused),
    stopped: 'reserved',
    later: resume,
    ends: 'shipped',
    check: undoneBy('cancel-order'),
  },
  pausing: {
    first: inTurn(ordered('No Cancels'), pause),
    stopped: 'ordered',
    stored: { 'change.command.kind': 'Pause' },
    later: resume,
    ends: 'shipped',
    check: undoneBy('cancel-order'),
  },
  'paused-backorder': {
    first: inTurn(reserveUntil('backordered', { ...AUTO, ...BACKORDER }), pause, isPaused),
    stopped: 'backordered',
    later: inTurn(receive, reaches('reserved'), resume),
    ends: 'shipped',
  },
};

/** Its copy leaves in another's order, and the one that stays is too worn. A third comes, and its order is asked back. */
const losesItsCopy =
  (to: string): Act =>
  async (up, site, id) => {
    const copy = (number: number, grade: string) => ({ sn: `${id}-${number}`, isbn: up.book(id, SLOW), grade });
    await up.operate([copy(1, 'new'), copy(2, 'good')]);
    const lines = [{ ...lineOf(up, id), grades: ['new'] }];
    await up.reserve(id, { ...AUTO, lines, address: { ...addressOf(to), line2: id } });
    await site.reaches(id, 'ordered');
    await up.reserve(`${id}-taker`, { ...AUTO, of: id, address: { ...addressOf('Gets Another Copy'), line2: id } });
    await site.reaches(`${id}-taker`, 'shipped');
    await isStored({ 'parts.recall': 'substituted' })(up, site, id);
    await up.operate([copy(3, 'new')]);
  };

export const REMATCHES: Scenes = {
  'rematch-waits': {
    first: losesItsCopy('No Cancels'),
    stopped: 'ordered',
    stored: { 'parts.lost.sn': 'rematch-waits-1' },
    ends: 'shipped',
    check: has('rematch-waits-3'),
  },
  'rematch-unanswered': {
    first: losesItsCopy('Cancels Slowly'),
    halfAnswered: inTurn(
      async (_, site, id) => site.platform.cancel(await packageOf(site, id)),
      isStored({ awaitedMatches: 1 }),
    ),
    stopped: 'matching',
    stored: { wasReserved: true, awaitedMatches: 1 },
    ends: 'shipped',
    check: has('rematch-unanswered-3'),
  },
};

export const ENDINGS: Scenes = {
  'early-cancel-of-all': {
    first: inTurn(send('cancel', { everyAttempt: true }), reaches('unknown')),
    stopped: 'unknown',
    later: (up, _, id) => up.order(id),
    ends: 'cancelled',
  },
  erased: {
    first: inTurn(orderUntil('shipped', AUTO), send('erase'), isStored({ erasedAt: { $ne: null } })),
    stopped: 'shipped',
    ends: 'shipped',
    check: (view) => expect(view.erasedAt).to.be.a('string'),
  },
};
