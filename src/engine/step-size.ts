const SHORTEST = 2 ** -14;

/**
 * The share of the usual limits that a step may take. Weights are estimates, and a step that proved too large for
 * MongoDB would otherwise be put together again, the same, after each takeover.
 */
export class StepSize {
  private share = 1;

  /** Never less than one. */
  of(limit: number): number {
    return Math.ceil(limit * this.share);
  }

  failed(): void {
    this.share = Math.max(this.share / 4, SHORTEST);
  }

  succeeded(): void {
    this.share = Math.min(this.share * 1.5, 1);
  }
}
