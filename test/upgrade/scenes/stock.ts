// The release's copies are sold by the present version.
import { chunked, range } from '../../../src/collections.js';
import {
  AUTO,
  confirm,
  has,
  inTurn,
  levelsAre,
  lineOf,
  nothing,
  once,
  reaches,
  resells,
  reserveUntil,
} from './acts.js';
import type { Scenes } from './scene.js';

export const STOCK: Scenes = {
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

/** A page has 512 copies, and is split at twice that. */
const DEEP = 1_200;
const deep = (from: number, to: number) => range(to - from + 1).map((index) => `deep-${from + index}`);

/** One book with several pages, whose head lists held copies and whose pages have lost one. */
export const MANY_COPIES: Scenes = {
  'holds-the-oldest': {
    first: inTurn(
      async (up, site) => {
        const copies = up
          .copies('deep', DEEP)
          .map((copy, index) => ({ ...copy, receivedAt: new Date(Date.UTC(2020, 0, 1 + index)) }));
        // The youngest come first, so that only the pages can know their age.
        for (const some of chunked(copies.reverse(), 400)) await site.post('/v1/stock-operations?wait=60s', some);
      },
      reserveUntil('reserved', { of: 'deep', quantity: 10 }),
    ),
    stopped: 'reserved',
    later: confirm,
    ends: 'shipped',
    check: has(...deep(1, 10)),
  },
  'names-one-on-a-page': {
    first: inTurn(
      once('holds-the-oldest', 'reserved'),
      (up, _, id) => up.reserve(id, { ...AUTO, lines: [{ ...lineOf(up, 'deep'), sns: ['deep-900'] }] }),
      reaches('shipped'),
    ),
    stopped: 'shipped',
    ends: 'shipped',
  },
  'takes-the-pages': {
    stopped: null,
    later: (up, _, id) => up.reserve(id, { ...AUTO, of: 'deep', quantity: 1_100 }),
    ends: 'shipped',
    async check(view, up, site) {
      has(...deep(11, 899), ...deep(901, 1_111))(view);
      await levelsAre(up, site, 'deep', [`main ungraded ${DEEP - 1_111}/0/0`]);
    },
  },
};
