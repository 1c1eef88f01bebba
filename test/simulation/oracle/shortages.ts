// Judges the reason of a shortage in hindsight: a copy that its holder gave back untold was never really gone.
import type { LogRow, OutboundEvent } from '../../../src/contract/types.js';
import type { World } from '../world.js';
import { attemptOf } from './ledger.js';

const REJECTIONS = ['out-of-stock', 'sn-unavailable', 'backorder-queue-full'];

interface Verdict {
  describe: () => string;
  /** Whether the request would have been filled with these copies besides the free ones. */
  isFilledBy: (copies: LogRow[]) => boolean;
  givenBack: LogRow[];
}

export class Shortages {
  /** By the row that reserved a copy, the verdicts that counted it as gone. */
  private readonly resting = new Map<LogRow, Verdict[]>();
  private readonly told = new Set<string>();

  constructor(private readonly world: World) {}

  /** A `fill: all` line was told that what it lacks is gone, while other requests held these copies. */
  onGone(held: LogRow[], isFilledBy: Verdict['isFilledBy'], describe: Verdict['describe']): void {
    const verdict = { describe, isFilledBy, givenBack: [] };
    for (const row of held) this.resting.set(row, [...(this.resting.get(row) ?? []), verdict]);
  }

  onReleased({ reason }: LogRow, reserved: LogRow): void {
    const isUntold = REJECTIONS.includes(reason!) && !this.told.has(attemptOf(reserved));
    if (!isUntold && reason !== 'contended' && reason !== 'amend-failed') return;
    for (const { givenBack, isFilledBy, describe } of this.resting.get(reserved) ?? []) {
      givenBack.push(reserved);
      this.world.check(8, !isFilledBy(givenBack), () => `${describe()}, and ${reserved.sn} was not gone`);
    }
  }

  onEvent(event: OutboundEvent): void {
    if (event.type === 'reserved' || event.type === 'backordered') this.told.add(attemptOf(event));
    const reasons = [event.reason, ...event.lines.map(({ shortage }) => shortage?.reason)];
    this.world.check(8, !reasons.includes('contended'), () => `${event.requestId} was told of a rival`);
  }
}
