import { Dice } from './dice.js';
import { Scheduler } from './scheduler.js';
import type { Fault, Outcome } from './tally.js';

const START = Date.UTC(2030, 0, 1);

const CHECKS = {
  1: 'promise 1, one holder',
  2: 'promise 2, no false shortage',
  3: 'promise 3, records agree',
  4: 'promise 4, nothing is lost',
  5: 'promise 5, repeats are harmless',
  6: 'promise 6, the past cannot undo the present',
  7: 'promise 7, the warehouse has the last word',
  8: 'promise 8, no locks',
  9: 'promise 9, what has left is not sold again',
  10: 'promise 10, a confirmed request ends short only for a real cause',
  audit: 'a clean audit',
  changes: 'the rules of amend and pause',
  erasure: 'the rules of erasure',
  feed: 'our stock agrees with the feed',
  matching: 'the rules of matching',
  obstacles: 'the rules of closed warehouses and blocked books',
  packing: 'the rules of packing',
  progress: 'all work ends',
  restore: 'a restore loses nothing that anyone was told',
} as const;

export type Server = 'store' | 'log' | 'Redis';

/** An error that the simulation caused on purpose. */
export function injected(what: string): Error {
  return new Error(`Injected: ${what}`);
}

/** What all the parts of one run share: time, chance, the weather, and what has been seen. */
export class World {
  readonly scheduler = new Scheduler(START);
  readonly dice: Dice;
  partitions: number;
  /** No fault at all happens in a calm run, so more can be demanded of it. */
  readonly calm: boolean;
  /** The database is lost, once or twice. */
  readonly disastrous: boolean;
  /** The pickers take other copies than the orders name. */
  readonly substitutes: boolean;
  /** The stock is graded, and spread over three warehouses. */
  readonly varied: boolean;
  /** Faults spare the procedures, which a person would run again. */
  isMaintained = false;
  readonly counts: Partial<Record<Fault | Outcome, number>> = {};
  readonly violations: string[] = [];
  readonly downUntil: Record<Server, number> = { store: 0, log: 0, Redis: 0 };
  /** Scales the chance of every fault. It is 0 once faults have stopped. */
  storm = 0;
  private readonly slowestHop: number;
  /** Each run leaves some faults out, so that the others get to play out undisturbed. */
  private readonly enabled = new Map<Fault, boolean>();

  constructor(
    readonly seed: number,
    readonly trace: ((line: string) => void) | null,
  ) {
    this.dice = new Dice(seed);
    this.calm = seed % 5 === 0;
    this.disastrous = !this.calm && seed % 7 < 2;
    this.substitutes = seed % 3 === 2;
    this.varied = seed % 2 === 1;
    this.partitions = this.dice.between(2, 4);
    this.slowestHop = this.dice.pick([3, 10, 40]);
  }

  get now(): number {
    return this.scheduler.now;
  }

  /** How long one way over the network takes. */
  latency(): number {
    return this.strikes('long delay', 0.002) ? this.dice.between(200, 2_000) : this.dice.between(1, this.slowestHop);
  }

  isDown(server: Server): boolean {
    return !this.isMaintained && this.now < this.downUntil[server];
  }

  /** Decides whether a fault happens now, and counts it if so. */
  strikes(fault: Fault, chance: number, where = ''): boolean {
    if (this.isMaintained || !this.dice.chance(chance * this.storm)) return false;
    if (!this.enabled.has(fault)) this.enabled.set(fault, this.dice.chance(0.7));
    if (this.enabled.get(fault)) this.count(fault, where);
    return this.enabled.get(fault)!;
  }

  count(what: Fault | Outcome, where = ''): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    this.say(() => `* ${what} ${where}`);
  }

  say(line: () => string): void {
    this.trace?.(`${String(this.now - START).padStart(7)} ${line()}`);
  }

  check(check: keyof typeof CHECKS, holds: unknown, otherwise: () => string): void {
    if (holds) return;
    const violation = `${CHECKS[check]}: ${otherwise()}`;
    this.violations.push(violation);
    this.say(() => `BROKEN ${violation}`);
  }
}
