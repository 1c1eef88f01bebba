// The work that is under way at an upgrade. Add a scene for each new way in which a request can be caught by one.
import type { Release } from '../release.js';
import { BETWEEN_PROCESSORS } from './between-processors.js';
import { AMENDS, ENDINGS, PAUSES, REMATCHES } from './changes.js';
import { GRADES } from './grades.js';
import { AT_REST, FINISHED, IN_OPEN_PACKAGES, TIMED, WITH_THE_PLATFORM } from './life.js';
import { MID_MATCH } from './mid-match.js';
import type { Scenes } from './scene.js';
import { MANY_COPIES, STOCK } from './stock.js';

/** What each format made possible, from format 1 on. */
const BY_FORMAT = [
  [FINISHED, AT_REST, IN_OPEN_PACKAGES, WITH_THE_PLATFORM, BETWEEN_PROCESSORS, MID_MATCH, STOCK, MANY_COPIES],
  [GRADES, AMENDS, PAUSES, REMATCHES, ENDINGS],
];

export function scenesOf({ format }: Release): Record<'untimed' | 'timed' | 'all', Scenes> {
  const untimed = Object.assign({}, ...BY_FORMAT.slice(0, format).flat());
  return { untimed, timed: TIMED, all: { ...untimed, ...TIMED } };
}
