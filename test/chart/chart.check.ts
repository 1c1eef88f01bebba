// `npm run test:chart`. It is apart from the other tests, since it downloads Kubernetes. No pod runs.
import { execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { parseAllDocuments } from 'yaml';
import { condaPackages } from '../../local/stack/conda.js';
import { freePort, HOST } from '../../local/stack/ports.js';
import { FORMAT_VERSION } from '../../src/engine/checkpoint.js';
import { SECRET, startStub } from '../platform/fixtures.js';
import { openSystem, spawnCli } from '../support/system.js';
import { until } from '../support/until.js';

describe('the Helm chart, on a real API server', () => {
  const [children, token] = [[], randomUUID()];
  let folder, bin, system, platform, ports, server;
  const file = (name, text) => writeFile(join(folder, name), text, { mode: 0o600 }).then(() => join(folder, name));
  const helm = async (...args) => {
    const env = { KUBECONFIG: join(folder, 'kubeconfig'), HOME: folder };
    return (await promisify(execFile)(join(bin, 'helm'), args, { env })).stdout;
  };
  const installed = async () => parseAllDocuments(await helm('get', 'manifest', 'books')).map((it) => it.toJS());

  before(async function () {
    this.timeout(900_000);
    bin = join(await condaPackages('kubernetes-helm=4.2.0', 'kubernetes-server=1.34.3', 'etcd=3.4.16'), 'bin');
    folder = await mkdtemp(join(tmpdir(), 'outbound-chart-'));
    const [store, peer, api, http, bridge] = await Promise.all(Array.from({ length: 5 }, freePort));
    [ports, server] = [{ http, bridge }, `https://${HOST}:${api}`];
    const start = (program, flags) =>
      children.push(
        spawn(
          join(bin, program),
          Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
          { stdio: 'ignore' },
        ),
      );
    const etcd = `http://${HOST}:${store}`;
    start('etcd', {
      'data-dir': join(folder, 'etcd'),
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': `http://${HOST}:${peer}`,
    });
    const key = await file(
      'key',
      generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
    );
    start('kube-apiserver', {
      'etcd-servers': etcd,
      'bind-address': HOST,
      'advertise-address': HOST,
      'endpoint-reconciler-type': 'none',
      'secure-port': api,
      'cert-dir': folder,
      'token-auth-file': await file('tokens', `${token},admin,admin,system:masters`),
      'service-account-issuer': server,
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
    });
    const config = {
      clusters: [{ name: 'own', cluster: { server, 'certificate-authority': join(folder, 'apiserver.crt') } }],
      users: [{ name: 'own', user: { token } }],
      contexts: [{ name: 'own', context: { cluster: 'own', user: 'own' } }],
      'current-context': 'own',
    };
    await file('kubeconfig', JSON.stringify(config));
    platform = await startStub((response) => response.writeHead(404).end());
    system = await openSystem({ OUTBOUND_PLATFORM_URL: platform.url });
    const secrets = { OUTBOUND_API_TOKEN: token, OUTBOUND_WEBHOOK_SECRET: SECRET };
    for (const [name, value] of Object.entries(secrets)) await file(name, `${value}\n`);
    const own = {
      OUTBOUND_HTTP_HOST: HOST,
      OUTBOUND_BRIDGE_HOST: HOST,
      OUTBOUND_HTTP_PORT: http,
      OUTBOUND_BRIDGE_PORT: bridge,
    };
    const values = {
      image: 'book-outbound:test',
      settings: { ...system.env, ...own },
      secret: { keys: Object.keys(secrets), path: folder },
    };
    await file('values.json', JSON.stringify(values));
    await until('the API server takes the chart', () =>
      helm('upgrade', '--install', 'books', 'chart', '-f', join(folder, 'values.json')),
    );
  });
  after(async () => {
    for (const child of children) child.kill('SIGKILL');
    await Promise.all([system?.close(), platform?.close()]);
    await rm(folder, { recursive: true, force: true });
  });

  it('renders a job and a worker that run, with probes that pass and a token from a file', async () => {
    const all = await installed();
    expect(all.map(({ kind }) => kind)).to.have.members(['Deployment', 'Service', 'PodDisruptionBudget', 'Job']);
    const [job, worker] = ['Job', 'Deployment'].map(
      (kind) => all.find((it) => it.kind === kind).spec.template.spec.containers[0],
    );
    const start = ({ args, env }) => spawnCli(args, Object.fromEntries(env.map(({ name, value }) => [name, value])));
    expect([job.command, worker.command, (await start(job).finished).code]).to.eql([['outbound'], ['outbound'], 0]);
    const running = start(worker);
    try {
      const statusOf = async (path, headers = {}) =>
        (await fetch(`http://${HOST}:${ports.http}${path}`, { headers })).status;
      for (const { httpGet } of [worker.livenessProbe, worker.readinessProbe])
        await until(`${httpGet.path} passes`, async () => (await statusOf(httpGet.path)) === 200);
      expect([
        await statusOf('/v1/requests'),
        await statusOf('/v1/requests', { authorization: `Bearer ${token}` }),
      ]).to.eql([401, 200]);
    } finally {
      running.child.kill('SIGTERM');
    }
    expect((await running.finished).code).to.equal(0);
  });

  it('keeps its workers through an upgrade, and replaces them when the format changes', async () => {
    const upgrade = async (chart) => {
      await helm('upgrade', 'books', chart, '--reuse-values');
      return (await installed()).find(({ kind }) => kind === 'Deployment').metadata.name;
    };
    expect(await upgrade('chart')).to.equal(`books-format-${FORMAT_VERSION}`);
    const next = join(folder, 'next');
    await cp('chart', next, { recursive: true });
    await file('next/Chart.yaml', (await readFile('chart/Chart.yaml', 'utf8')).replace(/format: .*/, "format: '99'"));
    expect(await upgrade(next)).to.equal('books-format-99');
  });
});
