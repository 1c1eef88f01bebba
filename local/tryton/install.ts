// Tryton is a separate program under the GPL. It is installed into the cache, and never linked or shipped.
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../src/digest.js';
import { cached } from '../stack/cache.js';
import { condaPackages } from '../stack/conda.js';
import { findProgram } from '../stack/processes.js';

const VERSION = '8.2.5';
const PACKAGES = [
  `trytond==${VERSION}`,
  'trytond-stock==8.2.3',
  'trytond-stock-lot==8.2.0',
  'trytond-stock-package-shipping==8.2.*',
  'trytond-stock-split==8.2.0',
];
const MODULES = ['stock_lot', 'stock_package_shipping', 'stock_split'];
/** An install with other packages or modules has another name, so it is never taken for this one. */
const NAME = `tryton-${VERSION}-${digestOf([PACKAGES, MODULES]).slice(0, 8)}`;

export interface Installed {
  python: string;
  /** A database with the modules activated and nothing in it. Activating them takes most of a minute. */
  template: string;
  passwordFile: string;
}

export async function installTryton(): Promise<Installed> {
  const folder = await cached(NAME, async ({ folder, run }) => {
    const { python, template, passwordFile } = filesIn(folder);
    await run([await findPython(), '-m', 'venv', folder]);
    await run([python, '-m', 'pip', 'install', '--no-cache-dir', ...PACKAGES]);
    await writeFile(template, '');
    await writeFile(passwordFile, randomBytes(18).toString('base64url'), { mode: 0o600 });
    const activate = ['--update', ...MODULES, '--activate-dependencies', '--email', 'admin@example.com'];
    await run([python, join(folder, 'bin/trytond-admin'), '--database', 'template', ...activate], {
      ...databasesIn(folder),
      TRYTONPASSFILE: passwordFile,
    });
  });
  return filesIn(folder);
}

/** Tryton's settings for SQLite files in a folder, in place of any that the user has for another Tryton. */
export function databasesIn(folder: string): Record<string, string> {
  return { TRYTOND_CONFIG: '', TRYTOND_DATABASE__URI: 'sqlite://', TRYTOND_DATABASE__PATH: folder };
}

function filesIn(folder: string): Installed {
  return {
    python: join(folder, 'bin/python'),
    template: join(folder, 'template.sqlite'),
    passwordFile: join(folder, 'password'),
  };
}

async function findPython(): Promise<string> {
  const python = findProgram('python3');
  const suits = 'import ensurepip, sqlite3, sys; assert sys.version_info >= (3, 10)';
  if (python !== null && spawnSync(python, ['-c', suits]).status === 0) return python;
  return join(await condaPackages('python=3.12'), 'bin/python');
}
