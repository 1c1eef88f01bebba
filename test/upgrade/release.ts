// The releases, built from git history, and the command lines that the upgrade tests drive.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached } from '../../local/stack/cache.js';
import { cleanEnvironment } from '../support/system.js';

export const RELEASES = {
  '0.1.0': { commit: '680aa5872a946cfff3887efc0dad4f9ee211fb98', format: 1, clock: 'dist/src/runtime/clock.js' },
  '0.2.0': { commit: 'cc80baf873dc64fa91980216d75262484fde11bb', format: 2, clock: 'dist/src/engine/clock.js' },
};

export type Release = (typeof RELEASES)[keyof typeof RELEASES];

/** The folder of this checkout. */
export const PRESENT = fileURLToPath(new URL('../..', import.meta.url));

/** The folder of the release. The first call on a machine installs and builds it. */
export function installRelease({ commit }: Release): Promise<string> {
  return cached(`release-${commit.slice(0, 7)}`, async ({ folder, downloads, run }) => {
    if (spawnSync('git', ['-C', PRESENT, 'cat-file', '-e', commit]).status !== 0) {
      throw new Error(
        `The upgrade test builds commit ${commit}, which git cannot find here. ` +
          'In a shallow clone, run `git fetch --unshallow`. In a copy without history, clone the repository instead.',
      );
    }
    const archive = join(downloads, 'release.tar');
    await run(['git', '-C', PRESENT, 'archive', '--output', archive, commit]);
    await run(['tar', '-xf', archive, '-C', folder]);
    await run(['npm', 'ci', '--prefix', folder, '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
    await run([process.execPath, join(folder, 'node_modules/typescript/bin/tsc'), '--project', folder, '--noCheck']);
  });
}

export function startProgram(script: string, args: string[], env = {}, input = '') {
  const child = spawn(process.execPath, [script, ...args], { env: { ...cleanEnvironment(), ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const finished = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), finished);
  return { child, output, finished, stop };
}

export const jsonLines = (text: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
