// The processes of the service and the platform, run from the build as an operator would run them.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Behaviour } from '../../local/simulator/behaviour.js';
import { freePort } from '../../local/stack/ports.js';
import type { Stack } from '../../local/stack/stack.js';
import { range } from '../../src/collections.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import { cleanEnvironment } from '../support/system.js';
import { until } from '../support/until.js';
import { BUSINESS_TYPES } from './workload.js';

const OUTBOUND = fileURLToPath(new URL('../../bin/outbound.js', import.meta.url));
const SIMULATOR = fileURLToPath(new URL('../../dist/local/simulator/main.js', import.meta.url));
/** Ends a child when its standard input closes, as it does however this process ends. */
const TETHER = 'data:text/javascript,process.stdin.on("end", () => process.exit(1)).resume().unref()';
const NETWORK = fileURLToPath(new URL('network.js', import.meta.url));
/** The platform's orders, and the copies that it may pick in place of each other. */
export const PLATFORM_DATABASE = 'platform';
const MOST_WORKERS = 4;
const PATIENCE_MS = 120_000;

/** Every fault of the platform that needs no operator afterwards, each of them rare. */
const MISBEHAVIOUR: Behaviour = {
  shipAfterMs: 2_000,
  faultyCalls: ['create', 'cancel', 'query'],
  rateLimit: 0.002,
  errorBeforeEffect: 0.02,
  errorAfterEffect: 0.02,
  hangAfterEffect: 0.003,
  hangWithLateEffect: 0.003,
  hangWithoutEffect: 0.003,
  cancelOnItsOwn: 0.005,
  substitute: 0.33,
  shipInParts: 0.05,
  cancelRefused: 0.05,
  cancelPending: 0.1,
  cancelOvertaken: 0.05,
  callbackBeforeAnswer: 0.05,
  callbackNever: 0.01,
  callbackTwice: 0.05,
  callbackOutOfOrder: 0.3,
};

/** A process that is expected to run until it is ended from here. */
class Child {
  protected readonly child: ChildProcess;
  private readonly exit: Promise<unknown[]>;
  private ending = false;
  private printed = false;

  constructor(
    readonly name: string,
    args: string[],
    env: object,
    logs: string,
    protected readonly fail: (problem: string) => void,
  ) {
    // Linux shares the processor out by session. Each server has its own, and would starve a crowd that shared one.
    this.child = spawn(process.execPath, ['--import', TETHER, ...args], {
      env: { ...cleanEnvironment(), ...env },
      detached: true,
    });
    const keep = (text: string | Buffer) => appendFileSync(join(logs, `${name}.log`), text);
    this.child.stdout!.on('data', keep).once('data', () => (this.printed = true));
    this.child.stderr!.on('data', keep);
    const kill = () => this.signal('SIGKILL');
    process.on('exit', kill);
    this.exit = once(this.child, 'close');
    void this.exit.then(([code, signal]) => {
      process.off('exit', kill);
      if (!this.ending) fail(`${name} exited by itself, with ${code ?? signal}.`);
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** Resolves with the exit code. */
  async end(signal: NodeJS.Signals): Promise<unknown> {
    this.ending = true;
    this.signal(signal);
    return (await this.exit)[0];
  }

  untilStarted(): Promise<void> {
    return this.until('started', () => this.printed);
  }

  protected async until(what: string, check: () => boolean): Promise<void> {
    const hasEnded = () => this.child.exitCode !== null || this.child.signalCode !== null;
    await until(`${this.name} has ${what}`, () => check() || hasEnded(), PATIENCE_MS);
    if (hasEnded()) throw new Error(`${this.name} ended before it had ${what}.`);
  }
}

export class Worker extends Child {
  /** Its database is taken away, so its processors are right to stop. */
  mayHalt = false;
  private readonly takeovers: { processor: string; partitions: number[]; at: number }[] = [];

  constructor(
    readonly bridgePort: number,
    ...child: ConstructorParameters<typeof Child>
  ) {
    super(...child);
    createInterface(this.child.stdout!).on('line', (line) => {
      if (!/"msg":"(Took over|Stopped: .*)"/.test(line)) return;
      const { processor, partitions, msg } = JSON.parse(line);
      if (msg === 'Took over') this.takeovers.push({ processor, partitions, at: performance.now() });
      else if (processor && !this.mayHalt) this.fail(`${processor} of ${this.name} needs a person. ${msg}`);
    });
  }

  /** Nothing more passes between it and these ports, until the next call. */
  cutOff(ports: number[]): void {
    this.child.stdin!.write(`${JSON.stringify(ports)}\n`);
  }

  /** What it last took over. */
  get partitions(): { processor: string; partition: number }[] {
    const latest = new Map(this.takeovers.map(({ processor, partitions }) => [processor, partitions]));
    return [...latest].flatMap(([processor, partitions]) => partitions.map((partition) => ({ processor, partition })));
  }

  /** The first time since then, or Infinity. */
  tookOverAt(processor: string, partition: number, since: number): number {
    const isIt = (it) => it.at > since && it.processor === processor && it.partitions.includes(partition);
    return this.takeovers.find(isIt)?.at ?? Infinity;
  }

  untilJoined(since = 0): Promise<void> {
    const hasJoined = (name: string) =>
      this.takeovers.some(({ processor, partitions, at }) => processor === name && partitions.length > 0 && at > since);
    return this.until('joined', () => PROCESSORS.every(hasJoined));
  }
}

export class Fleet {
  readonly workers: Worker[] = [];
  readonly settings;
  private platform: Child | null = null;
  private started = 0;

  private constructor(
    stack: Stack,
    private readonly platformMongoUrl: string,
    private readonly platformPort: number,
    private readonly bridgePorts: number[],
    private readonly logs: string,
    private readonly fail: (problem: string) => void,
  ) {
    this.settings = {
      ...stack.env(),
      OUTBOUND_HTTP_PORT: '0',
      OUTBOUND_PLATFORM_URL: `http://127.0.0.1:${platformPort}`,
      OUTBOUND_PLATFORM_POLL: '10s',
      OUTBOUND_WEBHOOK_SECRET: `whsec_${randomBytes(24).toString('base64')}`,
      OUTBOUND_BUSINESS_TYPES: JSON.stringify(BUSINESS_TYPES),
    };
  }

  /** `fail` hears of each process that exits or halts by itself. */
  static async plan(stack: Stack, platformStack: Stack, logs: string, fail: (problem: string) => void): Promise<Fleet> {
    return new Fleet(
      stack,
      platformStack.env().OUTBOUND_MONGO_URL,
      await freePort(),
      await Promise.all(range(MOST_WORKERS).map(freePort)),
      logs,
      fail,
    );
  }

  subscribe(url: string, types: string[]): void {
    const shop = { url, types, secret: `whsec_${randomBytes(24).toString('base64')}` };
    Object.assign(this.settings, { OUTBOUND_SUBSCRIBERS: JSON.stringify({ shop }) });
  }

  addWorker(): Worker {
    const name = `worker-${++this.started}`;
    const port = this.bridgePorts.find((port) => this.workers.every((worker) => worker.bridgePort !== port))!;
    const env = {
      ...this.settings,
      OUTBOUND_BRIDGE_PORT: String(port),
      OUTBOUND_MONGO_URL: `${this.settings.OUTBOUND_MONGO_URL}&appName=${name}`,
    };
    const worker = new Worker(port, name, ['--import', NETWORK, OUTBOUND, 'run'], env, this.logs, this.fail);
    this.workers.push(worker);
    return worker;
  }

  endWorker(worker: Worker, signal: NodeJS.Signals): Promise<unknown> {
    this.workers.splice(this.workers.indexOf(worker), 1);
    return worker.end(signal);
  }

  startPlatform(): Promise<void> {
    const urls = this.bridgePorts.map((port) => `http://127.0.0.1:${port}/callbacks`);
    const args = [
      `--port=${this.platformPort}`,
      `--database=${PLATFORM_DATABASE}`,
      `--shelf=${PLATFORM_DATABASE}`,
      `--behaviour=${JSON.stringify(MISBEHAVIOUR)}`,
      '--callback-url',
    ];
    const env = {
      SIMULATOR_SECRET: this.settings.OUTBOUND_WEBHOOK_SECRET,
      SIMULATOR_MONGO_URL: this.platformMongoUrl,
      SIMULATOR_TOKEN: '',
    };
    this.platform = new Child('platform', [SIMULATOR, ...args, ...urls], env, this.logs, this.fail);
    return this.platform.untilStarted();
  }

  async killPlatform(): Promise<void> {
    await this.platform?.end('SIGKILL');
  }

  async killAll(): Promise<void> {
    await Promise.all([this.killPlatform(), ...this.workers.map((worker) => worker.end('SIGKILL'))]);
  }
}
