import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, closeSync, constants, openSync, readFileSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, StackError } from './errors.js';

export type Command = readonly [program: string, ...args: string[]];

export const POLL_MS = 50;

export function findProgram(name: string, folders = process.env.PATH?.split(delimiter) ?? []): string | null {
  return folders.map((folder) => resolve(join(folder, name))).find(isExecutable) ?? null;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

interface Launch {
  cwd: string;
  /** The file that the program's output is appended to. */
  log: string;
  env?: Record<string, string>;
  detached?: boolean;
}

export function launch([program, ...args]: Command, { cwd, log, env, detached }: Launch) {
  const output = openSync(log, 'a');
  try {
    return spawn(program, args, { cwd, detached, env: { ...process.env, ...env }, stdio: ['ignore', output, output] });
  } finally {
    closeSync(output);
  }
}

export async function runToEnd(command: Command, options: Launch): Promise<void> {
  const [code] = (await once(launch(command, options), 'exit')) as [number | null];
  if (code !== 0) throw new StackError(`${command[0]} failed. Its output is in ${options.log}`);
}

/** Names one process for good. A pid alone does not, because the system hands it out again. */
export function identify(pid: number): string | null {
  const birth = process.platform === 'linux' ? birthFromProc(pid) : birthFromPs(pid);
  return birth === null ? null : `${pid} ${birth}`;
}

/** The pid of an identified process, or null once it has ended. */
export function livePid(identity: string): number | null {
  const pid = Number.parseInt(identity);
  return pid > 0 && identify(pid) === identity ? pid : null;
}

function birthFromProc(pid: number): string | null {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, threads, startTime] = [fields[0], fields[17], fields[19]];
    // A zombie still holds its ports and file locks until its last thread has gone.
    if (state === 'Z' && Number(threads) <= 1) return null;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${startTime}`;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return null;
    throw error;
  }
}

function birthFromPs(pid: number): string | null {
  const env = { ...process.env, LC_ALL: 'C', TZ: 'UTC' };
  const { stdout } = spawnSync('ps', ['-o', 'stat=,lstart=', '-p', String(pid)], { encoding: 'utf8', env });
  const [state, ...started] = stdout.trim().split(/\s+/);
  return !state || state.startsWith('Z') ? null : started.join(' ');
}

/** Runs `work` while no other process does. The lock is a link that names its owner, so a dead owner's is taken over. */
export async function exclusively<T>(lock: string, work: () => Promise<T>, onWait?: () => void): Promise<T> {
  for (let tries = 0; !tryLock(lock); tries++) {
    if (tries === 0) onWait?.();
    await sleep(POLL_MS);
  }
  try {
    return await work();
  } finally {
    rmSync(lock, { force: true });
  }
}

function tryLock(lock: string): boolean {
  try {
    symlinkSync(identify(process.pid)!, lock);
    return true;
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  // Removing a dead owner's lock is itself locked, or a second waiter could remove the first one's new lock.
  if (isAbandoned(lock) && tryLock(`${lock}.takeover`)) {
    if (isAbandoned(lock)) rmSync(lock, { force: true });
    rmSync(`${lock}.takeover`, { force: true });
    return tryLock(lock);
  }
  return false;
}

function isAbandoned(lock: string): boolean {
  try {
    return livePid(readlinkSync(lock)) === null;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return false;
    throw error;
  }
}
