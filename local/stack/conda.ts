import { spawnSync } from 'node:child_process';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, type Installation } from './cache.js';
import { StackError } from './errors.js';
import { cacheFolder } from './folders.js';
import { findProgram } from './processes.js';

type Pinned = `${string}=${string}`;

const RATTLER = 'py-rattler==0.30.0';

const RATTLER_SCRIPT = `
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, cache, *specs):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # Rattler's threads can crash an interpreter that is shutting down.
`;

/** Installs pinned conda-forge packages, such as `postgresql=18.6`, into the cache. Returns the folder that holds `bin`. */
export function condaPackages(...specs: Pinned[]): Promise<string> {
  return condaPackagesIn(cacheFolder(), specs);
}

export function condaPackagesIn(cache: string, specs: Pinned[]): Promise<string> {
  const name = specs.map((spec) => spec.replace('=', '-')).join('_');
  return cached(name, (installation) => install(specs, installation), cache);
}

async function install(specs: string[], { folder, downloads, run }: Installation): Promise<void> {
  const conda = findProgram('micromamba') ?? findProgram('mamba') ?? findProgram('conda');
  if (conda !== null) {
    // Micromamba takes an empty folder for someone else's, and refuses it.
    await rmdir(folder);
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    return run([conda, 'create', '--yes', '--prefix', folder, ...channel, ...specs], { CONDA_PKGS_DIRS: downloads });
  }
  const python = findProgram('python3');
  if (python === null || spawnSync(python, ['-m', 'pip', '--version']).status !== 0) {
    throw new StackError('The local stack needs micromamba, mamba, conda or Python 3 with pip. Install one of them.');
  }
  const rattler = join(downloads, 'python');
  await run([python, '-m', 'pip', 'install', '--target', rattler, RATTLER]);
  await run([python, '-c', RATTLER_SCRIPT, folder, join(downloads, 'packages'), ...specs], { PYTHONPATH: rattler });
}
