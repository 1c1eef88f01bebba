import { spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { untilAtRest, untilHandled } from '../../apps/operations/queries/awaiting.js';
import { setUp } from '../../apps/operations/setup/setup.js';
import { ROLES } from '../../apps/worker/roles.js';
import { startService } from '../../apps/worker/service.js';
import { embeddedSimulator } from '../../local/simulator/embedded.js';
import { findRequest, loadRequests } from '../../processors/requests/index.js';
import { toStored } from '../../processors/requests/stored.js';
import { chunked } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { INPUT_OF, PROCESSORS, topicNames } from '../../src/contract/topics.js';
import { openDeployment } from '../../src/deployment.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { applyStock } from '../../src/kafka/apply-stock.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import { withAdmin } from './kafka-admin.js';
import { testStack } from './stack.js';
import { until } from './until.js';

const BIN = fileURLToPath(new URL('../../bin/outbound.js', import.meta.url));
const PATIENCE_MS = 90_000;

/** The environment of this process without the settings of the user's own deployment. */
export function cleanEnvironment() {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('OUTBOUND_')));
}

/** Starts the built command line. `finished` resolves with its exit code and output. */
export function spawnCli(args: string[], settings = {}, input = '') {
  const child = spawn(process.execPath, [BIN, ...args], { env: { ...cleanEnvironment(), ...settings } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.end(input);
  const json = () =>
    output.stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const finished = once(child, 'close').then(([code]) => ({ code, ...output, json }));
  return { child, output, finished };
}

export type System = Awaited<ReturnType<typeof openSystem>>;

/** A new namespace on the test stack, set up, with no worker yet. `close` stops what it started and removes it. */
export async function openSystem(settings = {}) {
  const env = {
    ...(await testStack()).env(),
    OUTBOUND_NAMESPACE: `test-${randomBytes(4).toString('hex')}`,
    OUTBOUND_HTTP_PORT: '0',
    OUTBOUND_BRIDGE_PORT: '0',
    OUTBOUND_BUSINESS_TYPES: '{"purchase":{"packingWindow":"50ms"},"defective-return":{"packingWindow":"50ms"}}',
    ...settings,
  };
  const config = loadConfig(env);
  await setUp(config);
  const deployment = await openDeployment(config);
  const { db, gateway } = deployment;
  const stops = [];
  const logLines = [];

  const stopWorkers = () => Promise.all(stops.splice(0).map((stop) => stop()));
  const show = (requestId) => findRequest(db, requestId);
  const stored = async (requestId) => (await loadRequests(db, [requestId])).get(requestId);
  return {
    env,
    config,
    deployment,
    db,
    gateway,
    /** What the in-process workers have logged. */
    logLines,
    show,
    stopWorkers,

    /** A request as its rules see it. */
    stored,

    /** Changes a stored request behind its owner's back. */
    async rewrite(requestId, change) {
      const request = await stored(requestId);
      change(request);
      await db.collection('requests').replaceOne({ _id: requestId }, toStored(request));
    },

    /** Starts a worker in this process, and waits until it is at work. */
    async run({ substitute, ...options } = {}) {
      const logger = pino({ level: 'debug' }, { write: (line) => logLines.push(JSON.parse(line)) });
      const service = await startService(config, {
        roles: ROLES,
        simulator: embeddedSimulator(substitute),
        logger,
        ...options,
      });
      stops.push(() => service.stop());
      await until('the processors have started', () =>
        Object.values(service.health()).every((p) => p.status !== 'joining'),
      );
      return service;
    },

    /** Starts `outbound run` as a process of its own. */
    spawnWorker(args = ['--simulate-platform'], more = {}) {
      const worker = spawnCli(['run', ...args], { ...env, ...more });
      stops.push(() => (worker.child.kill('SIGTERM'), worker.finished));
      return worker;
    },

    cli: (args: string[], input = '') => spawnCli(args, env, input).finished,

    /** Applies stock operations, receives by default, and returns their events. */
    async stock(operations) {
      const parsed = operations.map((operation) =>
        parseStockOperation({ operationId: randomUUID(), ...operation }, config),
      );
      const events = [];
      await applyStock(
        gateway,
        chunked(parsed, 1_000),
        (event) => events.push(event),
        AbortSignal.timeout(PATIENCE_MS),
      );
      return events;
    },

    /** Sends commands and waits until they are handled. */
    async send(...commands) {
      const appended = await gateway.send(
        'commands',
        commands.map((command) => toCommandRecord(parseCommand(command, config))),
      );
      await untilHandled(db, appended, AbortSignal.timeout(PATIENCE_MS));
    },

    /** Waits until the requests are at rest and all is published, and returns them. */
    async atRest(...requestIds) {
      await untilAtRest(db, requestIds, { signal: AbortSignal.timeout(PATIENCE_MS) });
      return Promise.all(requestIds.map(show));
    },

    /** Waits until the workers have read every record of the inputs and the inboxes, every book is saved, and nothing moves. */
    caughtUp() {
      return until('the workers have caught up', async () => {
        const checkpoints = await db.collection('checkpoints').find().toArray();
        for (const processor of PROCESSORS) {
          const own = checkpoints.filter((checkpoint) => checkpoint.processor === processor);
          for (const [source, topic] of Object.entries({ inbox: processor, input: INPUT_OF[processor] })) {
            const ends =
              topic && (await gateway.offsets(topicNames(config.namespace, own[0].layout.epoch)[topic], 'end'));
            if (ends && own.some((checkpoint) => checkpoint[source].offset < ends.get(checkpoint.partition)))
              return false;
          }
        }
        const allSeen = checkpoints.every((from) => checkpoints.every((to) => from.sent[to._id] === to.seen[from._id]));
        const unsaved = await db.collection('partitions').findOne({ 'unsaved.0': { $exists: true } });
        const left = await Promise.all(['steps', 'outbox'].map((name) => db.collection(name).countDocuments()));
        return allSeen && !unsaved && left.every((count) => count === 0);
      });
    },

    untilState(requestId, state, attempt?) {
      return until(`${requestId} is ${state}`, async () => {
        const view = await show(requestId);
        return view?.state === state && (attempt ?? view.attempt) === view.attempt && view;
      });
    },

    /** All that an output topic holds now, repeats included. */
    async read(topic) {
      const all = [];
      for await (const { values } of await gateway.tail(topic, { from: 'start', follow: false })) {
        for (const value of values) all.push(value);
      }
      return all;
    },

    async close() {
      await stopWorkers();
      await withAdmin(gateway.kafka, async (admin) => {
        const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(`${config.namespace}.`));
        await admin.deleteTopics({ topics });
      });
      await dropDatabase(db).finally(() => deployment.close());
    },
  };
}
