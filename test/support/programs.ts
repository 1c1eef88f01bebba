import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { condaPackages } from '../../local/stack/conda.js';
import { cleanEnvironment } from './system.js';

/** Resolves with the program's output once it has exited by itself with 0. */
export function runProgram([program, ...args]: string[], { env = {}, input = '', ...options } = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    const settings = { env: { ...cleanEnvironment(), ...env }, timeout: 100_000, ...options };
    const child = execFile(program, args, settings, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
    // A program may exit without reading its input. Its exit code tells whether that is a failure.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** The folder that holds kcat. */
export async function kcatFolder(): Promise<string> {
  return join(await condaPackages('kafkacat=1.7.1', 'librdkafka=2.13'), 'bin');
}
