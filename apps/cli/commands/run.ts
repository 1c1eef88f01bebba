import { InvalidArgumentError, Option, type Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { settingWarnings } from '../../../src/config/environment.js';
import { ROLES, type Role } from '../../worker/roles.js';
import { startTracing } from '../../worker/tracing.js';
import { untilInterrupted } from '../support.js';
import { loadSimulator } from './local.js';

/** A step that hangs on a dead server is safe to abandon: it commits whole or not at all. */
const SHUTDOWN_LIMIT_MS = 20_000;

interface RunOptions {
  only?: Role[];
  simulatePlatform?: boolean;
  substitute?: number;
}

export function addRun(program: Command): void {
  program
    .command('run')
    .description('run the service until SIGINT or SIGTERM')
    .option('--only <roles>', `some of ${ROLES.join(',')}`, parseRoles)
    .option('--simulate-platform', 'use the built-in simulator as the central platform')
    .addOption(
      new Option('--substitute <share>', 'simulate a platform that ships another copy for this share, from 0 to 1')
        .argParser(parseShare)
        .implies({ simulatePlatform: true }),
    )
    .option('--json', 'log JSON lines, as it always does')
    .action(async ({ only, simulatePlatform = false, substitute }: RunOptions) => {
      const config = loadConfig();
      const [{ pino }, { startService }] = await Promise.all([import('pino'), import('../../worker/service.js')]);
      const logger = pino({ level: config.logLevel });
      for (const warning of settingWarnings()) logger.warn(warning);
      const interrupted = untilInterrupted().then(() => {
        logger.info('Stopping');
        setTimeout(() => process.exit(1), SHUTDOWN_LIMIT_MS).unref();
      });
      const simulator = simulatePlatform ? await loadSimulator(substitute) : undefined;
      const stopTracing = await startTracing();
      const service = await startService(config, { roles: only ?? ROLES, simulator, logger });
      await interrupted;
      await service.stop();
      await stopTracing();
      logger.info('Stopped');
    });
}

function parseShare(text: string): number {
  if (!/^(0?\.\d+|0|1(\.0+)?)$/.test(text)) throw new InvalidArgumentError('Give a number from 0 to 1, such as 0.33.');
  return Number(text);
}

function parseRoles(text: string): Role[] {
  return text.split(',').map((name) => {
    const role = ROLES.find((known) => known === name.trim());
    if (!role) throw new InvalidArgumentError(`The roles are ${ROLES.join(', ')}.`);
    return role;
  });
}
