/** The virtual clock. Calls run one at a time, by time and then in the order they were planned. */
export class Scheduler {
  /** Latest first. */
  private readonly planned: { at: number; call: () => void }[] = [];

  constructor(public now: number) {}

  after(milliseconds: number, call: () => void): void {
    const at = this.now + Math.max(0, Math.ceil(milliseconds));
    let index = this.planned.length;
    while (index > 0 && this.planned[index - 1]!.at <= at) index--;
    this.planned.splice(index, 0, { at, call });
  }

  /** Throws when so many calls run that something must be spinning. */
  async runFor(milliseconds: number, mostCalls = 200_000): Promise<void> {
    const end = this.now + milliseconds;
    await Promise.resolve();
    for (let calls = 0; ; calls++) {
      // A tick that is asked for from a promise comes once every promise has run as far as it can.
      await new Promise((resolve) => process.nextTick(resolve));
      if ((this.planned.at(-1)?.at ?? Infinity) > end) break;
      if (calls === mostCalls) throw new Error(`${mostCalls} calls ran within ${milliseconds} ms`);
      const { at, call } = this.planned.pop()!;
      this.now = Math.max(this.now, at);
      call();
    }
    this.now = end;
  }
}
