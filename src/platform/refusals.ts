// Tells orders with bad copies from a platform that refuses everything, which would quarantine the whole stock.

/** The refusals that are about an order's copies or its warehouse. */
export const TRY_ELSEWHERE: ReadonlySet<string | null> = new Set([
  'unknown-copy',
  'ambiguous-copy',
  'out-of-stock',
  'unknown-warehouse',
  'warehouse-closed',
]);

/** More than the tries of one request. */
const BELIEVED_IN_A_ROW = 5;
const TURN_GAP_MS = { least: 2_000, most: 600_000 };

/** Such refusals with no accepted order between them. */
export class RefusalRun {
  private count = 0;
  private nextTurn = 0;
  /** How many orders were let try again, and have not been refused yet. */
  private trials = 0;

  constructor(readonly since: number) {}

  get isLong(): boolean {
    return this.count > BELIEVED_IN_A_ROW;
  }

  /** Says whether to believe it. A trial is believed, since all the orders that wait may really have bad copies. */
  add(): boolean {
    this.count++;
    if (!this.isLong) return true;
    if (this.trials === 0) return false;
    this.trials--;
    return true;
  }

  /** Whether an order that was not believed may be made anew now. The turns come ever more seldom. */
  takeTurn(now: number): boolean {
    if (!this.isLong) return true;
    if (now < this.nextTurn) return false;
    this.nextTurn = now + Math.min(Math.max((now - this.since) / 2, TURN_GAP_MS.least), TURN_GAP_MS.most);
    this.trials++;
    return true;
  }
}
