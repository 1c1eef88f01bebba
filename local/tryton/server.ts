// A Tryton server on loopback, with a new database that ends with it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { copyFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StackError } from '../stack/errors.js';
import { freePort, HOST, isListening } from '../stack/ports.js';
import { POLL_MS } from '../stack/processes.js';
import { databasesIn, installTryton } from './install.js';

const DATABASE = 'warehouse';
const START_LIMIT_MS = 120_000;

/** Runs until its standard input closes, so that it does not outlive a parent that is killed. */
const SERVE = `
import os, shutil, sys, threading
from trytond.cli import main

def leave_with_parent():
    sys.stdin.read()
    shutil.rmtree(os.getcwd(), ignore_errors=True)
    os._exit(0)

threading.Thread(target=leave_with_parent, daemon=True).start()
main()
`;

export interface TrytonServer {
  /** With the database's name. */
  url: string;
  adminPassword: string;
  stop(): Promise<void>;
}

/** `settings` are Tryton's own environment variables. */
export async function startTryton(settings: Record<string, string> = {}): Promise<TrytonServer> {
  const { python, template, passwordFile } = await installTryton();
  const port = await freePort();
  const folder = await mkdtemp(join(tmpdir(), 'book-outbound-tryton-'));
  await copyFile(template, join(folder, `${DATABASE}.sqlite`));
  const log = join(folder, 'log');
  const output = openSync(log, 'a');
  const child = spawn(python, ['-c', SERVE, '--database', DATABASE], {
    cwd: folder,
    env: { ...process.env, ...settings, ...databasesIn(folder), TRYTOND_WEB__LISTEN: `${HOST}:${port}` },
    stdio: ['pipe', output, output],
    // Ctrl-C is for the parent, which may have work to finish here.
    detached: true,
  });
  closeSync(output);
  const exited = once(child, 'exit');
  async function stop(): Promise<void> {
    child.kill('SIGKILL');
    await exited;
    await rm(folder, { recursive: true, force: true });
  }

  const deadline = Date.now() + START_LIMIT_MS;
  while (!(await isListening(port))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      const said = await readFile(log, 'utf8');
      await stop();
      throw new StackError(`Tryton did not start.\n${said}`);
    }
    await sleep(POLL_MS);
  }
  return { url: `http://${HOST}:${port}/${DATABASE}`, adminPassword: await readFile(passwordFile, 'utf8'), stop };
}
