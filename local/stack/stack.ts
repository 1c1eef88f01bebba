import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { extname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { allFinished, hasCode, StackError } from './errors.js';
import { userStackFolder } from './folders.js';
import { DEFAULT_PORTS, freePorts, HOST, isFree, isListening, type Ports } from './ports.js';
import { exclusively, identify, launch, livePid, POLL_MS } from './processes.js';
import {
  BROKERS,
  DATA,
  MEMBERS,
  REPLICATED_NAMES,
  SERVER_NAMES,
  type ServerName,
  SERVERS,
  type Site,
} from './servers.js';

export { BROKERS, MEMBERS, SERVER_NAMES, type ServerName, StackError };

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
const PORTS_FILE = 'ports.json';
const REPLICATED_FILE = 'replicated';

export interface StackOptions {
  /** For a new home. One that has been used keeps the ports recorded in it. */
  ports?: Ports;
  /** Three brokers and three MongoDB members. A home that holds data stays as it is. */
  replicated?: boolean;
  /** Returns the broker properties to add or replace. */
  kafkaProperties?: Site['kafkaProperties'];
}

export interface ServerStatus {
  name: ServerName;
  /** `external` is a server that answers on this stack's port but was started by something else, such as Compose. */
  state: 'running' | 'unresponsive' | 'stopped' | 'external';
  pid: number | null;
  address: string;
}

/** Kafka, a schema registry, MongoDB and Redis as detached processes. All that is known of them is in `home`. */
export class Stack {
  readonly home: string;
  readonly ports: Ports;
  readonly replicated: boolean;
  readonly names: readonly ServerName[];
  private readonly kafkaProperties: Site['kafkaProperties'];

  constructor(home: string, options: StackOptions = {}) {
    const { ports = DEFAULT_PORTS, replicated = false, kafkaProperties = () => ({}) } = options;
    this.home = resolve(home);
    const recorded = this.exists() ? (JSON.parse(readFileSync(join(this.home, PORTS_FILE), 'utf8')) as Ports) : {};
    this.ports = { ...ports, ...recorded };
    const holdsData = REPLICATED_NAMES.some((name) => existsSync(this.dataDir(name)));
    this.replicated = holdsData ? existsSync(join(this.home, REPLICATED_FILE)) : replicated;
    this.names = this.replicated ? REPLICATED_NAMES : SERVER_NAMES;
    this.kafkaProperties = kafkaProperties;
  }

  env() {
    const hosts = (names: readonly ServerName[]) => names.map((name) => `${HOST}:${this.ports[name]}`).join();
    return {
      OUTBOUND_KAFKA_BROKERS: this.replicated ? hosts(BROKERS) : this.address('kafka'),
      OUTBOUND_REGISTRY_URL: this.address('registry'),
      OUTBOUND_MONGO_URL: this.replicated ? `mongodb://${hosts(MEMBERS)}/?replicaSet=rs0` : this.address('mongodb'),
      OUTBOUND_REDIS_URL: this.address('redis'),
    };
  }

  /** Starts what is not running and waits until all are ready. A complete external stack is used as it is. */
  async up(): Promise<void> {
    if ((await this.status()).every(({ state }) => state === 'external')) return;
    await this.starting(this.names);
  }

  async down(): Promise<void> {
    await allFinished(this.names.map((name) => this.stop(name)));
  }

  /** Stops the servers and deletes their data. */
  async reset(): Promise<void> {
    if (!this.exists()) return;
    await exclusively(join(this.home, 'lock'), async () => {
      await allFinished(this.names.map((name) => this.kill(name)));
      for (const name of [...this.names, REPLICATED_FILE])
        await rm(join(this.home, name), { recursive: true, force: true });
    });
  }

  status(): Promise<ServerStatus[]> {
    return Promise.all(
      this.names.map(async (name): Promise<ServerStatus> => {
        const pid = this.pid(name);
        const [ifReady, otherwise] =
          pid === null ? (['external', 'stopped'] as const) : (['running', 'unresponsive'] as const);
        return { name, state: (await this.isReady(name)) ? ifReady : otherwise, pid, address: this.address(name) };
      }),
    );
  }

  /** Resolves once the servers are ready for work. A broker or a member is not until most of its kind run. */
  start(...names: ServerName[]): Promise<void> {
    return this.starting(names);
  }

  /** The server stops answering and keeps its sockets open, as one does whose machine or network has gone. */
  hang(name: ServerName): void {
    this.signal(name, 'SIGSTOP');
  }

  /** Lets a server that hangs go on, and resolves once it is ready for work. */
  resume(name: ServerName): Promise<void> {
    this.signal(name, 'SIGCONT');
    return this.untilReady(name);
  }

  /** Asks the server to shut down, kills it if it will not, and resolves once it has gone. */
  async stop(name: ServerName): Promise<void> {
    if (!(await this.end(name, 'SIGTERM'))) await this.kill(name);
  }

  /** Sends SIGKILL and resolves once the server has gone. */
  async kill(name: ServerName): Promise<void> {
    if (!(await this.end(name, 'SIGKILL'))) throw new StackError(`${name} (pid ${this.pid(name)}) survived SIGKILL.`);
  }

  pid(name: ServerName): number | null {
    const file = this.pidFile(name);
    return existsSync(file) ? livePid(readFileSync(file, 'utf8')) : null;
  }

  dataDir(name: ServerName): string {
    return join(this.home, name, DATA);
  }

  logFile(name: ServerName): string {
    return join(this.home, name, 'server.log');
  }

  private exists(): boolean {
    return existsSync(join(this.home, PORTS_FILE));
  }

  address(name: ServerName): string {
    return SERVERS[name].address(this.ports);
  }

  private pidFile(name: ServerName): string {
    return join(this.home, name, 'pid');
  }

  private async starting(names: readonly ServerName[]): Promise<void> {
    if (process.platform === 'win32') throw new StackError('On Windows, run the local stack in WSL or Docker Compose.');
    this.claimHome();
    await exclusively(join(this.home, 'lock'), async () => {
      const stopped = names.filter((name) => this.pid(name) === null);
      for (const name of stopped) await this.requireFreePorts(name);
      if (this.replicated) writeFileSync(join(this.home, REPLICATED_FILE), '');
      await allFinished(stopped.map((name) => this.launch(name)));
    });
    await allFinished(names.map((name) => this.untilReady(name)));
  }

  /** `reset` deletes below the home, so it must not be a folder that holds anything else. */
  private claimHome(): void {
    mkdirSync(this.home, { recursive: true });
    const files = readdirSync(this.home);
    if (files.includes(PORTS_FILE)) return;
    if (files.length > 0) {
      throw new StackError(`${this.home} holds other files. Set OUTBOUND_STACK_HOME to a new or empty folder.`);
    }
    writeFileSync(join(this.home, PORTS_FILE), JSON.stringify(this.ports));
  }

  private async requireFreePorts(name: ServerName): Promise<void> {
    for (const port of SERVERS[name].listensOn.map((key) => this.ports[key])) {
      if (await isFree(port)) continue;
      throw new StackError(`Port ${port}, which ${name} needs, is busy. Stop what uses it (see lsof -i :${port}).`);
    }
  }

  private site(name: ServerName): Site {
    const { home, ports, replicated, kafkaProperties } = this;
    return { folder: join(home, name), log: this.logFile(name), ports, replicated, kafkaProperties };
  }

  private async launch(name: ServerName): Promise<void> {
    const site = this.site(name);
    await mkdir(this.dataDir(name), { recursive: true });
    const server = launch(await SERVERS[name].prepare(site), { cwd: site.folder, log: site.log, detached: true });
    if (server.pid !== undefined) writeFileSync(this.pidFile(name), identify(server.pid) ?? '');
    server.unref();
    await once(server, 'spawn');
  }

  private async untilReady(name: ServerName): Promise<void> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (!(await this.isReady(name, { initialise: true }))) {
      const problem =
        this.pid(name) === null ? 'stopped while starting' : performance.now() > deadline ? 'does not answer' : null;
      if (problem !== null) throw new StackError(`${name} ${problem}. Its output is in ${this.logFile(name)}`);
      await sleep(2 * POLL_MS);
    }
  }

  private async isReady(name: ServerName, { initialise = false } = {}): Promise<boolean> {
    if (!(await isListening(this.ports[name]))) return false;
    try {
      if (initialise) await SERVERS[name].initialise?.(this.site(name));
      await SERVERS[name].probe(this.address(name));
      return true;
    } catch {
      return false;
    }
  }

  private signal(name: ServerName, signal: NodeJS.Signals): void {
    const pid = this.pid(name);
    try {
      if (pid !== null) process.kill(pid, signal);
    } catch (error) {
      if (!hasCode(error, 'ESRCH')) throw error;
    }
  }

  private async end(name: ServerName, signal: NodeJS.Signals): Promise<boolean> {
    const pid = this.pid(name);
    if (pid === null) return true;
    this.signal(name, signal);
    // One that hangs would not hear it.
    this.signal(name, 'SIGCONT');
    const deadline = performance.now() + STOP_TIMEOUT_MS;
    while (this.pid(name) === pid && performance.now() < deadline) await sleep(POLL_MS);
    return this.pid(name) !== pid;
  }
}

/** The stack of `npm run stack` and the demo. */
export function userStack(options: StackOptions = {}): Stack {
  return new Stack(userStackFolder(), options);
}

export class ScratchStack extends Stack {
  /** Kills the servers and deletes the home. */
  async remove(): Promise<void> {
    await this.reset();
    await rm(this.home, { recursive: true, force: true });
  }
}

/**
 * A running stack in a temporary folder, on free ports. It is removed when this process ends, however it ends.
 * With `only`, the other servers are not started.
 */
export async function scratchStack(
  options: StackOptions & { only?: readonly ServerName[] } = {},
): Promise<ScratchStack> {
  const home = await mkdtemp(join(tmpdir(), 'outbound-stack-'));
  removeWhenThisProcessEnds(home);
  const stack = new ScratchStack(home, { ...options, ports: options.ports ?? (await freePorts()) });
  try {
    await stack.start(...(options.only ?? stack.names));
  } catch (error) {
    // The logs go with the folder, so the error carries their ends.
    const logs = stack.names.map((name) => stack.logFile(name)).filter(existsSync);
    const ends = logs.map((log) => `\n--- ${log}\n${readFileSync(log, 'utf8').slice(-1500)}`);
    await stack.remove();
    throw error instanceof StackError && error.message.includes(home)
      ? new StackError(error.message + ends.join(''))
      : error;
  }
  return stack;
}

/** No handler of ours runs after SIGKILL, but the system closes our pipes, and a detached shell waits for that. */
function removeWhenThisProcessEnds(home: string): void {
  const extension = extname(import.meta.url);
  const loader = extension === '.ts' ? ['--import', createRequire(import.meta.url).resolve('tsx')] : [];
  const reaper = [process.execPath, ...loader, fileURLToPath(new URL(`reaper${extension}`, import.meta.url)), home];
  const watcher = spawn('/bin/sh', ['-c', 'read _; [ -d "$0" ] && exec "$@"', home, ...reaper], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref();
}
