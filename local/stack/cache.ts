import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { cacheFolder } from './folders.js';
import { type Command, exclusively, runToEnd } from './processes.js';

const PROGRESS_EVERY_MS = 5000;

export interface Installation {
  /** Where the result goes. It never moves, since conda packages record their own path. */
  folder: string;
  /** For what is needed only while installing. It is private, so that installers never share a download cache. */
  downloads: string;
  run: (command: Command, env?: Record<string, string>) => Promise<void>;
}

type Installer = (installation: Installation) => Promise<void>;

const underWay = new Map<string, Promise<string>>();

/**
 * The folder of a download, installed on first use. `name` must hold the version. Every attempt has a folder of its
 * own and a link publishes the one that finished, so an interrupted attempt is never mistaken for an installation.
 */
export function cached(name: string, install: Installer, cache = cacheFolder()): Promise<string> {
  const entry = join(cache, name);
  if (!underWay.has(entry))
    underWay.set(
      entry,
      installOnce(entry, install).finally(() => underWay.delete(entry)),
    );
  return underWay.get(entry)!;
}

async function installOnce(entry: string, install: Installer): Promise<string> {
  const current = join(entry, 'current');
  if (!existsSync(current)) {
    await mkdir(entry, { recursive: true });
    await exclusively(
      `${entry}.lock`,
      async () => {
        if (!existsSync(current)) await symlink(basename(await attempt(entry, install)), current);
      },
      () => console.error(`Waiting for another install of ${basename(entry)}`),
    );
  }
  return realpath(current);
}

async function attempt(entry: string, install: Installer): Promise<string> {
  for (const leftover of await readdir(entry)) await rm(join(entry, leftover), { recursive: true, maxRetries: 5 });
  const folder = await mkdtemp(join(entry, 'install-'));
  await chmod(folder, 0o755);
  const downloads = await mkdtemp(join(entry, 'downloads-'));
  const log = join(entry, 'install.log');
  try {
    await withProgress(entry, () =>
      install({ folder, downloads, run: (command, env) => runToEnd(command, { cwd: downloads, log, env }) }),
    );
  } finally {
    await rm(downloads, { recursive: true, force: true });
  }
  return folder;
}

async function withProgress(entry: string, work: () => Promise<void>): Promise<void> {
  const name = basename(entry);
  const began = performance.now();
  const seconds = () => Math.round((performance.now() - began) / 1000);
  console.error(`Installing ${name} into ${dirname(entry)}`);
  const ticker = setInterval(() => {
    execFile('du', ['-sk', entry], (_vanishedFiles, size) => {
      console.error(`  ${name}: ${Math.round((Number.parseInt(size) || 0) / 1024)} MB after ${seconds()} s`);
    });
  }, PROGRESS_EVERY_MS);
  try {
    await work();
  } finally {
    clearInterval(ticker);
  }
  console.error(`Installed ${name} in ${seconds()} s`);
}
