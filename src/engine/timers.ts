import type { Store, Timed, Write } from './ports.js';

/** Knows when the earliest stored timer is due, so that an owner with nothing to do never asks MongoDB. */
export class Timers {
  /** Never later than the truth. */
  nextDueAt: number;

  constructor(
    private readonly store: Store,
    private readonly collection: string | null,
    private readonly partitions: number[],
  ) {
    this.nextDueAt = collection === null ? Infinity : 0;
  }

  async takeDue(now: number, limit: number): Promise<Timed[]> {
    if (this.collection === null || this.nextDueAt > now || limit <= 0) return [];
    const timers = await this.store.nextTimers(this.collection, this.partitions, limit + 1);
    const due = timers.filter((timer) => timer.dueAt <= now).slice(0, limit);
    this.nextDueAt = timers[due.length]?.dueAt ?? Infinity;
    return due;
  }

  noteCommitted(writes: Write[]): void {
    for (const write of writes) {
      if (!('document' in write) || write.collection !== this.collection) continue;
      this.nextDueAt = Math.min(this.nextDueAt, (write.document as Timed).dueAt ?? Infinity);
    }
  }
}
