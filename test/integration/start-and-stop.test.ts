import { once } from 'node:events';
import { connect } from 'node:net';
import { expect } from 'chai';
import { connect as connectClient } from '../../src/client/index.js';
import { newIsbn, reserve } from '../support/books.js';
import { openSystem, spawnCli } from '../support/system.js';
import { until } from '../support/until.js';

const STRAY = { OUTBOUND_KAFKA_BROKER: 'hunter2', OUTBOUND_HTTP_PORT: 'tcp://10.0.0.7:7400' };
const WARNING = 'OUTBOUND_KAFKA_BROKER is not a setting, and is ignored. The nearest is OUTBOUND_KAFKA_BROKERS.';

describe('a process', () => {
  let system, worker, started;
  const logged = () =>
    worker.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  before(async () => {
    system = await openSystem();
    // Without matching, a reserve has no outcome to wait for.
    worker = system.spawnWorker(['--simulate-platform', '--only', 'requests,dispatch,bridge,api'], STRAY);
    started = await until('it has started', () => logged().find(({ msg }) => msg === 'Started'));
    await until('it is ready', async () => (await fetch(`${started.url}/readyz`)).ok);
  });
  after(() => system?.close());

  it('warns once of a misspelt setting, and starts beside a Kubernetes service of its name', async () => {
    const warnings = logged().filter(({ msg }) => msg.includes('OUTBOUND_'));
    expect(warnings.map(({ level, msg }) => [level, msg])).to.deep.equal([[40, WARNING]]);
    expect(worker.output.stdout + worker.output.stderr).not.to.include('hunter2');
    const command = await spawnCli(['flags', 'list', '--json'], { ...system.env, ...STRAY }).finished;
    expect(command).to.include({ code: 0, stdout: '', stderr: `${WARNING}\n` });
  });

  it('hears the same from the client, as a warning of its own', async () => {
    const warnings = [];
    const { emitWarning, env } = process;
    Object.assign(process, { env: { ...env, ...STRAY }, emitWarning: (warning) => warnings.push(warning) });
    try {
      const { OUTBOUND_HTTP_PORT, ...settings } = system.env;
      await (await connectClient({ settings })).close();
    } finally {
      Object.assign(process, { env, emitWarning });
    }
    expect(warnings).to.deep.equal([WARNING]);
  });

  it('stops with 0 and leaves its groups, whatever its callers have left unfinished', async () => {
    const head = (path) => `POST ${path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n`;
    const sockets = [];
    for (const [url, path] of [
      [started.url, '/v1/requests'],
      [started.callbackUrl, '/callbacks'],
      [started.simulatorUrl, '/orders'],
    ]) {
      const halfABody = `${head(path)}Content-Length: 100\r\n\r\n{"half`;
      const keptAlive = 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n';
      for (const sent of ['', head(path), halfABody, keptAlive]) {
        const socket = connect({ port: Number(new URL(url).port), host: '127.0.0.1', allowHalfOpen: true });
        await once(socket, 'connect');
        socket.on('error', () => {}).write(sent);
        sockets.push(socket);
      }
    }
    const waiting = fetch(`${started.url}/v1/requests?wait=60s`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(reserve('waits', { [newIsbn()]: 1 })),
    });
    await system.untilState('waits', 'matching');

    worker.child.kill('SIGTERM');
    const { code } = await worker.finished;
    for (const socket of sockets) socket.destroy();
    expect(code).to.equal(0);
    expect((await waiting).status).to.equal(202);
    const [{ processors }] = (await system.cli(['status', '--json'])).json();
    expect(processors.map(({ workers }) => workers)).to.deep.equal([0, 0, 0, 0]);
  });
});
