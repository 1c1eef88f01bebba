// Requests that have some of matching's answers, and those that wait for their copies.
import {
  acrossPartitions,
  AUTO,
  BACKORDER,
  because,
  has,
  inTurn,
  isStored,
  levelsAre,
  lineOf,
  reaches,
  receiveAcross,
} from './acts.js';
import { QUICK, type Act, type Scene, type Scenes } from './scene.js';

const HALF_MATCHED = { awaitedMatches: 1, 'lines.sns.0': { $exists: true } };
const AWAITS_RETRY = { awaitedMatches: 0, retries: 1, deadline: { $ne: null } };

const halfMatched = (first: Act, fields = {}): Omit<Scene, 'ends'> => ({
  first,
  halfAnswered: inTurn(
    (up, _, id) => up.reserve(id, { ...AUTO, lines: acrossPartitions(up, id), ...fields }),
    isStored(HALF_MATCHED),
  ),
  stopped: 'matching',
  stored: HALF_MATCHED,
});
const receiveQuick: Act = (up, _, id) => {
  up.book(`${id}-quick`, QUICK);
  return up.operate(up.copies(`${id}-quick`));
};
const fallsShort: Scene = { ...halfMatched(receiveQuick), ends: 'rejected', check: because('out-of-stock') };

/** It is told that a rival, which is still matching, has the only copy of one of its two books. */
const contendsWith = (rival: string, stored: object): Omit<Scene, 'ends'> => ({
  first(up, _, id) {
    up.book(id, QUICK);
    return up.operate(up.copies(id));
  },
  halfAnswered: inTurn(
    isStored(HALF_MATCHED, rival),
    (up, _, id) => up.reserve(id, { ...AUTO, lines: [lineOf(up, `${rival}-quick`), lineOf(up, id)] }),
    isStored(AWAITS_RETRY),
  ),
  stopped: 'matching',
  stored: { ...AWAITS_RETRY, ...stored },
});

export const MID_MATCH: Scenes = {
  'half-matched': {
    ...halfMatched(receiveAcross()),
    ends: 'shipped',
    check: has('half-matched-quick-1', 'half-matched-slow-1'),
  },
  'half-matched-backorder': {
    ...halfMatched(receiveQuick, BACKORDER),
    later: inTurn(reaches('backordered'), (up, _, id) => up.operate(up.copies(`${id}-slow`))),
    ends: 'shipped',
    check: has('half-matched-backorder-quick-1', 'half-matched-backorder-slow-1'),
  },

  // With the clock stopped, the request whose id sorts first counts as the older.
  'rival-older': fallsShort,
  'yields-and-waits': {
    ...contendsWith('rival-older', { olderRival: true }),
    ends: 'shipped',
    check: has('rival-older-quick-1', 'yields-and-waits-1'),
  },
  'rival-younger': fallsShort,
  'keeps-and-waits': {
    ...contendsWith('rival-younger', { olderRival: false }),
    ends: 'shipped',
    check: has('rival-younger-quick-1', 'keeps-and-waits-1'),
  },
  'waits-in-vain': {
    ...contendsWith('half-matched', { olderRival: true }),
    ends: 'rejected',
    check(view, up, site) {
      because('out-of-stock')(view);
      return levelsAre(up, site, 'waits-in-vain', ['main ungraded 1/0/0']);
    },
  },
};
