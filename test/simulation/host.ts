import type { Clock } from '../../src/engine/ports.js';
import type { Point } from './tally.js';
import type { World } from './world.js';

const FAULT_CHANCE: Partial<Record<Point, number>> = {
  'before a takeover': 0.01,
  'while loading': 0.0005,
  'before a platform call': 0.01,
  'after a platform call': 0.01,
};

/** One worker process. Its code runs only when its clock calls it, so that is where it is paused or killed. */
export class Host implements Clock {
  state: 'running' | 'paused' | 'dead' = 'running';
  private held: (() => void)[] = [];

  constructor(
    private readonly world: World,
    readonly name: string,
    private readonly onChange: (state: Host['state']) => void,
  ) {}

  now(): number {
    return this.world.now;
  }

  after(milliseconds: number, call: () => void): () => void {
    let cancelled = false;
    const deliver = () => {
      if (cancelled || this.state === 'dead') return;
      if (this.state === 'paused') this.held.push(deliver);
      else call();
    };
    this.world.scheduler.after(milliseconds, deliver);
    return () => void (cancelled = true);
  }

  /** One way over the network. It never ends for a dead process. */
  hop(): Promise<void> {
    return new Promise((resolve) => this.after(this.world.latency(), resolve));
  }

  /** A hop at which the process may crash or be paused. */
  pass(point: Point): Promise<void> {
    this.risk(point);
    return this.hop();
  }

  /** Says whether the process was struck. */
  risk(point: Point): boolean {
    if (this.state !== 'running') return false;
    const chance = FAULT_CHANCE[point] ?? 0.002;
    if (this.world.strikes(`crash ${point}`, chance, this.name)) this.kill();
    else if (this.world.strikes(`pause ${point}`, chance, this.name)) this.pause(this.world.dice.between(200, 5_000));
    return this.state !== 'running';
  }

  kill(): void {
    if (this.state !== 'dead') this.enter('dead');
  }

  pause(milliseconds: number): void {
    const { world } = this;
    this.enter('paused');
    world.scheduler.after(milliseconds, () => {
      if (this.state !== 'paused') return;
      this.enter('running');
      for (const deliver of this.held.splice(0)) world.scheduler.after(0, deliver);
      if (world.strikes('crash soon after waking', 0.2)) this.after(world.dice.between(1, 400), () => this.kill());
    });
  }

  private enter(state: Host['state']): void {
    this.state = state;
    this.world.say(() => `${this.name} is ${state}`);
    this.onChange(state);
  }
}
