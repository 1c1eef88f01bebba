// Graded stock in several warehouses, which came with format 2.
import { expect } from 'chai';
import { addressOf } from '../upstream.js';
import {
  acrossPartitions,
  AUTO,
  BACKORDER,
  cancel,
  has,
  inTurn,
  isStored,
  levelsAre,
  once,
  reaches,
  receiveAcross,
  ship,
} from './acts.js';
import type { Act, Scene, Scenes } from './scene.js';

const BOTH = { warehouses: ['north', 'south'] };
const LIKE_NEW_IN_SOUTH = { warehouse: 'south', grade: 'like-new' };
const SURVEYING = { route: null };

/** NAME-1, NAME-2 and so on, each as in "north good". */
const shelve =
  (...places: string[]): Act =>
  (up, _, id) =>
    up.operate(
      up.copies(id, places.length).map((copy, index) => {
        const [warehouse, grade] = places[index].split(' ');
        return { ...copy, warehouse, grade };
      }),
    );
const askFor =
  (quantity: number, grades: string[], fields = {}): Act =>
  (up, _, id) =>
    up.reserve(id, { ...BOTH, lines: [{ isbn: up.book(id), quantity, grades }], ...fields });
const surveys = (id: string, act: 'answerUnread' | 'messageUnread'): Scene => ({
  first: shelve('north good', 'south like-new'),
  [act]: inTurn(askFor(1, ['like-new'], AUTO), reaches('matching')),
  stopped: 'matching',
  stored: SURVEYING,
  ends: 'shipped',
  check: has(`${id}-2`),
});

export const GRADES: Scenes = {
  'graded-held': {
    first: inTurn(
      shelve('north like-new', 'north acceptable', 'south very-good', 'south good', 'south', 'east new'),
      askFor(2, ['like-new', 'very-good']),
      reaches('reserved'),
    ),
    stopped: 'reserved',
    async later(up, site, id) {
      const free = ['north acceptable', 'south good', 'south ungraded', 'east new'].map((it) => `${it} 1/0/0`);
      await levelsAre(up, site, id, [...free, 'north like-new 0/1/0', 'south very-good 0/1/0']);
      await up.confirm(id);
    },
    ends: 'shipped',
    check(view) {
      expect(view.lines[0].grades).to.have.deep.members([
        { grade: 'like-new', sns: ['graded-held-1'] },
        { grade: 'very-good', sns: ['graded-held-3'] },
      ]);
      expect(view.packages).to.have.length(2);
    },
  },
  'takes-the-worst': {
    stopped: null,
    later: inTurn(once('graded-held', 'shipped'), (up, _, id) =>
      up.reserve(id, { ...AUTO, ...BOTH, of: 'graded-held', quantity: 2 }),
    ),
    ends: 'shipped',
    async check(view, up, site) {
      has('graded-held-4', 'graded-held-5')(view);
      await levelsAre(up, site, 'graded-held', ['north acceptable 1/0/0', 'east new 1/0/0']);
    },
  },
  'graded-released': {
    first: inTurn(shelve('north good', 'south new'), askFor(2, []), reaches('reserved')),
    messageUnread: cancel,
    stopped: 'cancelling',
    ends: 'cancelled',
    check: (_, up, site) => levelsAre(up, site, 'graded-released', ['north good 1/0/0', 'south new 1/0/0']),
  },
  'graded-backorder': {
    first: inTurn(
      shelve('north like-new', 'north good'),
      askFor(2, ['like-new'], { ...AUTO, ...BACKORDER }),
      reaches('backordered'),
    ),
    stopped: 'backordered',
    async later(up, site, id) {
      await levelsAre(up, site, id, ['north like-new 0/1/1', 'north good 1/0/0']);
      await up.operate(up.copies(id, 3, LIKE_NEW_IN_SOUTH).slice(2));
    },
    ends: 'shipped',
    check: has('graded-backorder-1', 'graded-backorder-3'),
  },
  'moved-and-regraded': {
    first: inTurn(
      shelve('east good'),
      (up, _, id) => up.operate(up.copies(id, 1, { operation: 'move', warehouse: 'south' })),
      (up, _, id) => up.operate(up.copies(id, 1, { operation: 'regrade', grade: 'new' })),
    ),
    stopped: null,
    later: askFor(1, ['new'], AUTO),
    ends: 'shipped',
    check: has('moved-and-regraded-1'),
  },
  'one-warehouse-shipped': {
    first: inTurn(
      shelve('north good', 'south good'),
      askFor(2, ['good'], { ...AUTO, address: { ...addressOf('Kept Open'), line2: 'Two parcels' } }),
      reaches('ordered'),
      ship,
      isStored({ 'parts.status': 'shipped', awaitedSettlements: 0 }),
    ),
    stopped: 'ordered',
    later: async (_, site, id) => site.platform.ship((await site.show(id)).packages[1].packageId),
    ends: 'shipped',
    check: has('one-warehouse-shipped-1', 'one-warehouse-shipped-2'),
  },

  'survey-unread': surveys('survey-unread', 'messageUnread'),
  'surveyed-unread': surveys('surveyed-unread', 'answerUnread'),
  'half-surveyed': {
    first: receiveAcross(LIKE_NEW_IN_SOUTH),
    halfAnswered: inTurn(
      (up, _, id) => up.reserve(id, { ...AUTO, ...BOTH, split: false, lines: acrossPartitions(up, id) }),
      isStored({ awaitedMatches: 1 }),
    ),
    stopped: 'matching',
    stored: { ...SURVEYING, awaitedMatches: 1, 'lines.offers': [0, 1] },
    ends: 'shipped',
    check(view) {
      has('half-surveyed-quick-1', 'half-surveyed-slow-1')(view);
      expect(view.warehouse).to.equal('south');
    },
  },
};
