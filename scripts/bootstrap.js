// Makes a checkout ready to run: checks Node, installs the locked dependencies and builds. Uses built-ins only.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));

function fail(message) {
  console.error(message);
  process.exit(1);
}

function checkNode() {
  const oldest = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(oldest, 'en', { numeric: true }) < 0) {
    fail(`This is Node ${process.versions.node}. Install Node ${oldest} or later.`);
  }
}

function isInstalledFromLockFile() {
  // npm writes this last, so an interrupted install has none.
  const record = 'node_modules/.package-lock.json';
  if (!existsSync(join(root, record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).every(([path, locked]) => {
    if (path === '') return true;
    // Optional packages include the binaries of every other platform.
    if (!(path in installed)) return locked.optional === true;
    return installed[path].version === locked.version;
  });
}

function run(description, program, args) {
  // Standard output belongs to the command that follows, which may print JSON.
  const { status } = spawnSync(program, args, {
    cwd: root,
    stdio: ['ignore', process.stderr, process.stderr],
    shell: process.platform === 'win32' && program === 'npm',
  });
  if (status !== 0) fail(`${description} failed.`);
}

checkNode();
if (!isInstalledFromLockFile()) {
  console.error('Installing dependencies with npm ci');
  run('npm ci', 'npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
}
if (!existsSync(join(root, 'dist'))) console.error('Building');
// The console refers to the service's project, which is built first.
run('The build', process.execPath, ['node_modules/typescript/bin/tsc', '--build', 'apps/console']);
