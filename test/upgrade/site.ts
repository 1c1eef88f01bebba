// One namespace and one platform, on which the release and then the present version run.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { Webhook } from 'standardwebhooks';
import { freePort } from '../../local/stack/ports.js';
import { loadConfig } from '../../src/config/config.js';
import { Gateway } from '../../src/kafka/gateway.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import { connectMongo } from '../../src/mongo/connect.js';
import { withAdmin } from '../support/kafka-admin.js';
import { testStack } from '../support/stack.js';
import { until } from '../support/until.js';
import { installRelease, jsonLines, PRESENT, startProgram, type Release } from './release.js';

export type Site = Awaited<ReturnType<typeof openSite>>;
export type Version = Site['release'];

export async function openSite(release: Release, settings = {}) {
  const releaseFolder = await installRelease(release);
  const namespace = `upgrade-${randomBytes(4).toString('hex')}`;
  const secret = `whsec_${randomBytes(24).toString('base64')}`;
  const [httpPort, bridgePort] = [await freePort(), await freePort()];
  const apiUrl = `http://127.0.0.1:${httpPort}`;
  const callbackUrl = `http://127.0.0.1:${bridgePort}/callbacks`;
  const programs = [];
  const clients = [];

  const env = {
    ...(await testStack()).env(),
    OUTBOUND_NAMESPACE: namespace,
    OUTBOUND_HTTP_PORT: '0',
    OUTBOUND_BRIDGE_PORT: String(bridgePort),
    OUTBOUND_WEBHOOK_SECRET: secret,
    // Polling would make up for a callback that the upgrade lost.
    OUTBOUND_PLATFORM_POLL: '1h',
  };
  const config = loadConfig(env);
  const gateway = new Gateway(config);
  const { client: mongo, db } = await connectMongo(config);

  const platformDb = mongo.db(`${db.databaseName}-platform`);
  // Format 1 knows no shipment of other copies than were named, which is what a shelf is for.
  const shelf = release.format > 1 ? ['--database', platformDb.databaseName, '--shelf', db.databaseName] : null;
  const simulator = startProgram(
    join(releaseFolder, 'dist/local/simulator/main.js'),
    ['--callback-url', callbackUrl, ...(shelf ?? [])],
    { SIMULATOR_SECRET: secret, ...(shelf && { SIMULATOR_MONGO_URL: config.mongoUrl }) },
  );
  programs.push({ name: 'the platform', ...simulator });
  const [platformUrl] = await until('the platform listens', () => simulator.output.stdout.match(/^http\S+(?=\n)/));
  Object.assign(env, { OUTBOUND_PLATFORM_URL: platformUrl }, settings);

  function version(name: string, folder: string) {
    function start(args: string[], { input = '', settings = {} } = {}) {
      const program = startProgram(join(folder, 'bin/outbound.js'), args, { ...env, ...settings }, input);
      programs.push({ name: `${name}: outbound ${args.join(' ')}`, ...program });
      return program;
    }
    async function exits(code: number, args: string[], options = {}) {
      const { child, finished } = start(args, options);
      await until(`${name} ends \`outbound ${args.join(' ')}\``, () => child.exitCode !== null);
      const result = await finished;
      expect(result.code, `${name}: outbound ${args.join(' ')}\n${result.stdout}${result.stderr}`).to.equal(code);
      return result;
    }
    async function run(args: string[], settings = {}) {
      const worker = start(['run', ...args], { settings });
      const { url } = await until(`${name} has started \`run ${args.join(' ')}\``, () => {
        if (worker.child.exitCode !== null) throw new Error(worker.output.stderr);
        return jsonLines(worker.output.stdout).find(({ msg }) => msg === 'Started');
      });
      await until(`${name} is ready`, async () => (await call('GET', `${url}/readyz`)).status === 200);
      const partitions = async (name: string) => (await call('GET', `${url}/readyz`)).body.processors[name].partitions;
      return { ...worker, partitions };
    }
    return {
      start,
      /** Runs a command, which must end with this exit code. */
      exits,
      json: async (args: string[], options = {}) => jsonLines((await exits(0, [...args, '--json'], options)).stdout),
      run,
      /** The API and the bridge, at the same addresses for both versions. */
      serve: () => run(['--only', 'api,bridge'], { OUTBOUND_HTTP_PORT: String(httpPort) }),
    };
  }

  const older = version('the release', releaseFolder);

  /** One of the release's processors, in a process of its own. */
  async function runAlone(processor: string) {
    const worker = await older.run(['--only', processor], {
      NODE_OPTIONS: `--import=${new URL('stop-clock.js', import.meta.url).href}`,
      CLOCK_MODULE: pathToFileURL(join(releaseFolder, release.clock)).href,
    });
    function stopClock() {
      worker.child.kill('SIGUSR2');
      return until(`the clock of ${processor} stops`, () => worker.output.stderr.includes('stands still'));
    }
    return { ...worker, stopClock };
  }

  async function ok(method: string, url: string, body?, headers?) {
    const answer = await call(method, url, body, headers);
    expect(answer.status, `${method} ${url}: ${JSON.stringify(answer.body)}`).to.be.within(200, 299);
    return answer.body;
  }
  const show = (requestId: string) => ok('GET', `${apiUrl}/v1/requests/${encodeURIComponent(requestId)}`);

  return {
    namespace,
    releaseFolder,
    env,
    db,
    gateway,
    release: older,
    runAlone,
    present: version('the present version', PRESENT),

    http: (method: string, path: string, body?) => call(method, apiUrl + path, body),
    get: (path: string) => ok('GET', apiUrl + path),
    post: (path: string, body) => ok('POST', apiUrl + path, body),
    show,
    reaches: (requestId: string, state: string, attempt?: number) =>
      until(`${requestId} is ${state}`, async () => {
        const view = await show(requestId);
        expect(view, JSON.stringify(view.timeline.at(-1))).to.include({ state, attempt: attempt ?? view.attempt });
        return view;
      }),

    platform: {
      behave: (behaviour) => ok('PUT', `${platformUrl}/behaviour`, behaviour),
      ship: (packageId: string) => ok('POST', `${platformUrl}/warehouse/${packageId}/ship`),
      cancel: (packageId: string) => ok('POST', `${platformUrl}/warehouse/${packageId}/cancel`),
      orders: async () => (await ok('GET', `${platformUrl}/orders`)).orders,
      callBack(callback) {
        const at = new Date();
        return ok('POST', callbackUrl, callback, {
          'webhook-id': callback.callbackId,
          'webhook-timestamp': String(Math.floor(at.getTime() / 1_000)),
          'webhook-signature': new Webhook(secret).sign(callback.callbackId, at, JSON.stringify(callback)),
        });
      },
    },

    /** A new instance of the release's client. */
    async connect() {
      const { connect } = await import(pathToFileURL(join(releaseFolder, 'dist/src/client/index.js')).href);
      const brokers = config.kafka.brokers;
      const client = await connect({ source: 'shop', namespace, brokers, registryUrl: config.registry.url });
      clients.push(client);
      return client;
    },

    /** The last warnings and errors of each process that is still running. */
    complaints: () =>
      programs
        .filter(({ child }) => child.exitCode === null && child.signalCode === null)
        .flatMap(({ name, output }) =>
          `${output.stdout}${output.stderr}`
            .split('\n')
            .filter((line) => /^\{"level":[456]0/.test(line))
            .slice(-5)
            .map((line) => `${name}: ${line}`),
        ),

    async close() {
      await Promise.all([...clients.map((it) => it.close()), ...programs.map((it) => it.stop('SIGKILL'))]);
      await withAdmin(gateway.kafka, async (admin) => {
        const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(`${namespace}.`));
        await admin.deleteTopics({ topics });
      });
      await Promise.all([db, platformDb].map((it) => dropDatabase(it))).finally(() =>
        Promise.all([gateway.close(), mongo.close()]),
      );
    },
  };
}

async function call(method: string, url: string, body?, headers = {}) {
  const sent = body && { body: JSON.stringify(body), headers: { 'content-type': 'application/json', ...headers } };
  const response = await fetch(url, { method, ...sent });
  const text = await response.text();
  const isJson = response.headers.get('content-type')?.includes('json');
  return { status: response.status, body: isJson ? JSON.parse(text) : text };
}
