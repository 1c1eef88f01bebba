import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cp, mkdir, mkdtemp, readdir, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { examplesOf } from '../support/examples.js';
import { runProgram } from '../support/programs.js';
import { testStack } from '../support/stack.js';
import { cleanEnvironment, openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const NOT_IN_A_CLONE = new Set(['.git', '.env', 'node_modules', 'dist']);
const INSTALL_MS = 600_000;
/** Without --no, npx would fetch another package of that name if ours were missing. */
const OUTBOUND = ['npx', '--no', '--', 'outbound'];

const CONSUMER = `
import { connect, OutboundError, type AmendInput, type OutboundEvent } from 'book-outbound';
const client = await connect({ source: 'shop' });
const sent = await client.cancel({ requestId: 'r1', attempt: 1 });
export const event: OutboundEvent = await sent.outcome('cancelled', { timeoutMs: 1 });
export const reasonOf = (error: unknown) => error instanceof OutboundError && error.reason;
export const attempt: number = sent.attempt;
const amend: AmendInput = { requestId: 'r1', holdUntil: new Date(), lines: [{ isbn: '9780141439518', grades: ['new'] }] };
await (await client.amend(amend)).outcome('applied');
await client.cancel({ requestId: 'r1', everyAttempt: true });
// @ts-expect-error a cancel names its attempt
await client.cancel({ requestId: 'r1' });
// @ts-expect-error there is no such goal
await sent.outcome('delivered');
`;

const LOADED = `
import { createRequire } from 'node:module';
const exported = Object.keys(await import('book-outbound'));
console.log(JSON.stringify({ exported, files: Object.keys(createRequire(import.meta.url).cache) }));
`;

describe('the package', () => {
  let folder;

  async function install(name, specifier) {
    const cwd = join(folder, name);
    await mkdir(cwd);
    // It keeps npm from looking for a project further up.
    await writeFile(join(cwd, 'package.json'), '{}');
    const flags = ['--prefer-offline', '--no-audit', '--no-fund'];
    await runProgram(['npm', 'install', ...flags, specifier], { cwd, timeout: INSTALL_MS });
  }

  before(async function () {
    this.timeout(2 * INSTALL_MS);
    folder = await mkdtemp(join(tmpdir(), 'outbound-package-'));
    // Packing builds, which must not happen under the other tests.
    const cwd = join(folder, 'source');
    await cp(ROOT, cwd, { recursive: true, filter: (path) => !NOT_IN_A_CLONE.has(relative(ROOT, path)) });
    const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Copy']]) await runProgram([...git, ...args], { cwd });
    await symlink(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));

    const fromTarball = async () => {
      await runProgram(['npm', 'pack', '--pack-destination', folder], { cwd, timeout: INSTALL_MS });
      const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
      await install('tarball', join(folder, tarball));
    };
    const installs = await Promise.allSettled([fromTarball(), install('git', `git+${pathToFileURL(cwd).href}`)]);
    for (const result of installs) if (result.status === 'rejected') throw result.reason;
  });
  after(() => rm(folder, { recursive: true, force: true }));

  for (const origin of ['tarball', 'git']) {
    it(`installed from a ${origin === 'git' ? 'git URL' : origin}, takes the client example to shipped`, async () => {
      const example = examplesOf('README.md').find(({ code }) => code.includes("from 'book-outbound'"));
      const cwd = join(folder, origin);
      await writeFile(join(cwd, 'example.mjs'), example.code);

      const namespace = { OUTBOUND_NAMESPACE: `test-${randomBytes(4).toString('hex')}` };
      const env = { ...(await testStack()).env(), ...namespace, OUTBOUND_HTTP_PORT: '0', OUTBOUND_BRIDGE_PORT: '0' };
      let worker, system;
      try {
        await runProgram([...OUTBOUND, 'setup'], { cwd, env });
        const [npx, ...args] = [...OUTBOUND, 'run', '--simulate-platform'];
        worker = spawn(npx, args, { cwd, env: { ...cleanEnvironment(), ...env }, detached: true });
        let log = '';
        worker.stdout.on('data', (text) => (log += text));
        worker.stderr.pipe(process.stderr);
        const printed = await runProgram([process.execPath, 'example.mjs'], { cwd, env });

        // Opening it sets the namespace up, so that waits until the installed command has shown that it can.
        system = await openSystem(namespace);
        const shipped = (await system.read('events')).find(({ type }) => type === 'shipped');
        expect(printed).to.include(shipped.packages[0].trackingNumbers[0]);
        const [, url] = await until('the worker has logged its URL', () => /"url":"([^"]+)"/.exec(log));
        for (const path of ['/', '/v1/openapi.json']) expect((await fetch(url + path)).status, path).to.equal(200);
      } finally {
        if (worker?.exitCode === null) {
          process.kill(-worker.pid, 'SIGKILL');
          await once(worker, 'close');
        }
        await (system ?? (await openSystem(namespace))).close();
      }
    });
  }

  it('runs the demo', async () => {
    const env = { ...(await testStack()).env(), OUTBOUND_HTTP_PORT: '0', OUTBOUND_BRIDGE_PORT: '0' };
    expect(await runProgram([...OUTBOUND, 'demo'], { cwd: join(folder, 'git'), env })).to.match(/TRK-\w+/);
  });

  it('exports little, and loads no driver but Kafka’s', async () => {
    const options = { cwd: join(folder, 'tarball'), input: LOADED };
    const { exported, files } = JSON.parse(await runProgram([process.execPath, '--input-type=module'], options));
    expect(exported).to.have.members(['connect', 'OutboundError']);
    expect(files.some((file) => file.includes('/kafkajs/'))).to.equal(true);
    expect(files.filter((file) => /node_modules\/(mongodb|ioredis|fastify)\//.test(file))).to.eql([]);
  });

  it('has types that compile in a strict project', async () => {
    const cwd = join(folder, 'tarball');
    await writeFile(join(cwd, 'consumer.mts'), CONSUMER);
    const tsc = [process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc')];
    const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', '--listFiles'];
    const files = await runProgram([...tsc, ...flags, 'consumer.mts'], { cwd });
    expect(files).to.include('client/index.d.ts');
    expect(files).to.not.match(/node_modules\/(mongodb|ioredis|kafkajs)\//);
  });
});
