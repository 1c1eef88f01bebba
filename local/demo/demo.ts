import { isDeepStrictEqual } from 'node:util';
import { counted, Progress, say, sayJson, warn } from '../../apps/cli/output.js';
import { loadConfig, type Config } from '../../src/config/config.js';
import { ActionNeeded } from '../../src/errors.js';
import { userStack } from '../stack/stack.js';
import { installTryton } from '../tryton/install.js';
import { BOOKS } from './catalogue.js';
import { describeJourney } from './journey.js';
import { withSandbox, type DemoPlatform, type Sandbox } from './sandbox.js';
import { receiveStock, SCENES } from './story.js';
import { sendTraffic } from './traffic.js';

const STORY_PATIENCE_MS = 180_000;
/** npm passes on the Ctrl-C that the terminal has already sent here. */
const SAME_SIGNAL_MS = 1_000;
const INTERRUPTED = 130;
const PLATFORMS = { simulator: 'a simulated platform', tryton: 'a Tryton server of its own and staff who ship' };

export interface DemoOptions {
  platform: DemoPlatform;
  serve?: boolean;
  json?: boolean;
  /** After so many requests the namespace is removed and a new one begins, which bounds the storage. */
  startOverAfter: number;
}

/** Returns the exit code. With `json`, standard output has one line for each request, and the words go to standard error. */
export async function runDemo(options: DemoOptions): Promise<number> {
  const { platform, serve = false, json = false, startOverAfter } = options;
  const tell = async (line = '') => (json ? void (line && warn(line)) : say(line));
  const { config, isLocal } = await findServers(tell);
  // Before Ctrl-C is caught, since the first time takes a minute.
  if (platform === 'tryton') await installTryton();
  const interrupted = interruption();
  let http = serve ? config.http : { ...config.http, host: '127.0.0.1', port: 0 };
  let isServing = false;

  async function play(sandbox: Sandbox): Promise<void> {
    const signal = AbortSignal.any([interrupted, AbortSignal.timeout(STORY_PATIENCE_MS)]);
    try {
      const copies = await receiveStock(sandbox, signal);
      if (isServing) return;
      await tell(`Received ${counted(copies, 'copy', 'copies')} of ${Object.keys(BOOKS).length} titles.`);
      await playScenes(sandbox, signal, json);
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new ActionNeeded('The demo did not finish in time. OUTBOUND_LOG_LEVEL=debug shows what it waits for.');
    }
  }

  async function keepServing(sandbox: Sandbox): Promise<void> {
    http = { ...http, port: Number(new URL(sandbox.url).port || 80) };
    if (!isServing) {
      await tell();
      if (json) await sayJson({ url: sandbox.url, namespace: sandbox.deployment.config.namespace });
      await tell(`The console is at ${sandbox.url}/#q=order-1004 with traffic flowing. Ctrl-C ends it.`);
    }
    isServing = true;
    await sendTraffic(sandbox, startOverAfter, interrupted);
  }

  do {
    await tell(
      isServing ? 'Starting again with no data.' : `Setting up a namespace for the demo, with ${PLATFORMS[platform]}.`,
    );
    await withSandbox({ ...config, http }, platform, async (sandbox) => {
      try {
        await play(sandbox);
        if (serve) await keepServing(sandbox);
      } catch (error) {
        if (!interrupted.aborted) throw error;
      }
    });
  } while (serve && !interrupted.aborted);

  const [demo, down] =
    process.env.npm_lifecycle_event === 'demo'
      ? ['npm run demo --', 'npm run stack -- down']
      : ['npx outbound demo', 'npx outbound stack down'];
  await tell();
  await tell(
    `The demo's data is removed.${serve ? '' : ` \`${demo} --serve\` shows the web console with live traffic.`}`,
  );
  if (isLocal) await tell(`The local servers are still running. \`${down}\` stops them.`);
  return interrupted.aborted && !isServing ? INTERRUPTED : 0;
}

async function findServers(tell: (line: string) => Promise<void>): Promise<{ config: Config; isLocal: boolean }> {
  const given = loadConfig();
  const addresses = ({ kafka, registry, mongoUrl, redis }: Config) => [
    kafka.brokers,
    registry.url,
    mongoUrl,
    redis.url,
  ];
  if (!isDeepStrictEqual(addresses(given), addresses(loadConfig({})))) {
    await tell('Using the servers that your OUTBOUND_* settings name.');
    return { config: given, isLocal: false };
  }
  await tell('Starting Kafka, the schema registry, MongoDB and Redis on this machine.');
  const stack = userStack();
  await stack.up();
  return { config: { ...loadConfig(stack.env()), http: given.http, logLevel: given.logLevel }, isLocal: true };
}

/** The scenes run at once, and are told in order. */
async function playScenes(sandbox: Sandbox, signal: AbortSignal, json: boolean): Promise<void> {
  const progress = new Progress();
  if (process.stderr.isTTY) progress.update('the requests are on their way');
  const played = await Promise.all(
    SCENES.map(async (scene) => ({ title: scene.title, requests: await scene.play(sandbox, signal) })),
  ).finally(() => progress.end());
  for (const { title, requests } of played) {
    if (json) for (const request of requests) await sayJson(request);
    else for (const line of ['', title, ...requests.flatMap(describeJourney)]) await say(line);
  }
}

/** Aborted by SIGINT or SIGTERM, so that the demo can clear up. A later one ends the process at once. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Infinity;
  const onSignal = () => {
    if (Date.now() - firstAt > SAME_SIGNAL_MS) process.exit(INTERRUPTED);
    firstAt = Math.min(firstAt, Date.now());
    controller.abort();
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return controller.signal;
}
