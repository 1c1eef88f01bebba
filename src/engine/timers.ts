import type { Store, Timed, Write } from './ports.js';
import type { Processor } from './processor.js';

/** Knows when the earliest stored timer of each lane is due, so that an owner with nothing to do never asks MongoDB. */
export class Timers {
  /** By lane. Never later than the truth. */
  private readonly dueAt = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly processor: Pick<Processor<unknown, unknown>, 'timers' | 'lanesBy'>,
    private readonly partitions: number[],
    /** How many of a lane's timers may fire now. */
    private readonly capacityOf: (lane: string) => number,
  ) {}

  async start(): Promise<void> {
    const { timers, lanesBy } = this.processor;
    if (timers === null) return;
    for (const lane of lanesBy ? await this.store.timerLanes(timers, lanesBy) : ['']) this.dueAt.set(lane, 0);
  }

  /** Of the lanes that have room. */
  get nextDueAt(): number {
    let next = Infinity;
    for (const [lane, dueAt] of this.dueAt) if (dueAt < next && this.capacityOf(lane) > 0) next = dueAt;
    return next;
  }

  async takeDue(now: number): Promise<Timed[]> {
    const { timers: collection, lanesBy } = this.processor;
    const taken = Array.from(this.dueAt, async ([lane, dueAt]) => {
      const limit = this.capacityOf(lane);
      if (collection === null || dueAt > now || limit <= 0) return [];
      const timers = await this.store.nextTimers(
        collection,
        this.partitions,
        limit + 1,
        lanesBy ? { [lanesBy]: lane } : {},
      );
      const due = timers.filter((timer) => timer.dueAt <= now).slice(0, limit);
      this.dueAt.set(lane, timers[due.length]?.dueAt ?? Infinity);
      return due;
    });
    return (await Promise.all(taken)).flat();
  }

  noteCommitted(writes: Write[]): void {
    const { timers, lanesBy } = this.processor;
    for (const write of writes) {
      if (!('document' in write) || write.collection !== timers) continue;
      const document = write.document as Timed & Record<string, unknown>;
      const lane = lanesBy ? String(document[lanesBy]) : '';
      this.dueAt.set(lane, Math.min(this.dueAt.get(lane) ?? Infinity, document.dueAt ?? Infinity));
    }
  }
}
