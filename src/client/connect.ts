import { z } from 'zod';
import { loadConfig, type Config } from '../config/config.js';
import { SETTING_VARIABLES, settingWarnings } from '../config/environment.js';
import type { StockEvent } from '../contract/types.js';
import { messageOf } from '../errors.js';
import { COMMAND_NAMES, madeUpId, parseCommand, type CommandName } from '../input/command.js';
import { anyFields, id, read, record } from '../input/fields.js';
import { parseBooks } from '../input/stock-query.js';
import { Gateway } from '../kafka/gateway.js';
import { traceparentOf } from '../tracing.js';
import { Calls } from './calls.js';
import { sendCommand } from './commands.js';
import { OutboundError } from './error.js';
import { fetchLevels } from './levels.js';
import { historyOf, statusFrom } from './reading.js';
import { answersTo, readOperations } from './stock.js';
import { openSubscription } from './subscription.js';
import type { Client, ConnectOptions } from './types.js';
import { StockWatcher, Watcher } from './watcher.js';

const USUAL_TIMEOUT_MS = 30_000;
const only = (names: string[]) => record(Object.fromEntries(names.map((name) => [name, z.unknown().optional()])));
const OPTIONS = only(['source', 'namespace', 'brokers', 'registryUrl', 'apiUrl', 'apiToken', 'settings', 'timeoutMs']);
const SETTING_NAMES = only(['OUTBOUND_CONFIG', ...SETTING_VARIABLES]);

/** Resolves once Kafka has answered and has the service's topics. All but `levels` need only Kafka and the registry. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  for (const warning of settingWarnings()) process.emitWarning(warning, 'OutboundWarning');
  const config = settingsFrom(options);
  const gateway = new Gateway(config);
  const calls = new Calls(options.timeoutMs ?? USUAL_TIMEOUT_MS);
  const watcher = new Watcher(gateway);
  const stockWatcher = new StockWatcher(gateway);

  const sender = (command: string) => (input: object) =>
    calls.run(async (signal) => {
      const fields = read(anyFields, input, 'the command');
      const [source, commandId] = [fields.source ?? options.source, fields.commandId ?? madeUpId()];
      return sendCommand(
        { gateway, watcher, calls },
        parseCommand({ traceparent: traceparentOf(), ...fields, command, source, commandId }, config),
        signal,
      );
    });

  const client: Client = {
    receive: (copies, { timeoutMs } = {}) =>
      calls.run(
        async (signal) =>
          unlessRefused(await answersTo({ gateway, stockWatcher }, readOperations(copies, config), signal)),
        timeoutMs,
      ),
    levels: (isbns, { timeoutMs } = {}) =>
      calls.run(
        (signal) => fetchLevels({ url: config.apiUrl, token: options.apiToken }, parseBooks(isbns, config), signal),
        timeoutMs,
      ),
    ...(Object.fromEntries(COMMAND_NAMES.map((name) => [name, sender(name)])) as Pick<Client, CommandName>),
    lookUp: (requestId, { timeoutMs } = {}) =>
      calls.run(
        async (signal) => statusFrom(await historyOf(gateway, read(id, requestId, 'requestId'), signal)),
        timeoutMs,
      ),
    subscribe: (from = {}) => calls.run((opening) => openSubscription(gateway, from, opening, calls)),
    async close() {
      await calls.close();
      await Promise.all([watcher.close(), stockWatcher.close()]);
      await gateway.close();
    },
  };

  try {
    await calls.run(() => gateway.offsets(gateway.names.events, 'end'));
  } catch (error) {
    void client.close();
    throw error;
  }
  return client;
}

function settingsFrom(options: ConnectOptions): Config {
  try {
    const { namespace, brokers, registryUrl, apiUrl, settings = {} } = options;
    // A misspelt option would quietly leave the client on another deployment.
    read(OPTIONS, options, 'options');
    read(SETTING_NAMES, settings, 'settings');
    const given = Object.entries({
      OUTBOUND_NAMESPACE: namespace,
      OUTBOUND_KAFKA_BROKERS: brokers?.toString(),
      OUTBOUND_REGISTRY_URL: registryUrl,
      OUTBOUND_API_URL: apiUrl,
    }).filter(([, value]) => value !== undefined);
    return loadConfig({ ...process.env, ...settings, ...Object.fromEntries(given) });
  } catch (error) {
    throw new OutboundError('invalid-settings', messageOf(error));
  }
}

function unlessRefused(answers: StockEvent[]): StockEvent[] {
  const refusals = answers.filter(({ outcome }) => outcome === 'refused');
  const [first] = refusals;
  if (!first) return answers;
  const message = `${refusals.length} of ${answers.length} refused, first ${JSON.stringify(first.sn)}: ${first.detail}`;
  throw new OutboundError(first.reason ?? first.outcome, message, { answers });
}
