import { Command } from 'commander';
import { settingWarnings } from '../../src/config/environment.js';
import { ActionNeeded, messageOf } from '../../src/errors.js';
import { readPackageFile } from '../../src/package-files.js';
import { addBackup } from './commands/backup.js';
import { addListCommand } from './commands/list.js';
import { addLocalCommands } from './commands/local.js';
import { addPlatformCommands } from './commands/platform.js';
import { addRequestCommands } from './commands/requests.js';
import { addRun } from './commands/run.js';
import { addSetup } from './commands/setup.js';
import { addStockCommands } from './commands/stock.js';
import { addInspectionCommands } from './commands/inspection.js';
import { addStatusCommands } from './commands/status.js';
import { addMaintenanceCommands } from './commands/maintenance.js';
import { addWarehouseCommands } from './commands/warehouses.js';
import { warn } from './output.js';

const USAGE_ERROR = 2;
const { version } = JSON.parse(readPackageFile('package.json')) as { version: string };

const program = new Command('outbound')
  .description(
    'The outbound service of a book warehouse. Settings are OUTBOUND_* variables: see docs/configuration.md.',
  )
  .version(version)
  .option('--config <file>', 'read settings from a file of NAME=value lines')
  .on('option:config', (file: string) => (process.env.OUTBOUND_CONFIG = file))
  .hook('preAction', (_program, command) => {
    // A worker has them in its log.
    if (command.name() !== 'run') for (const warning of settingWarnings()) warn(warning);
  })
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : USAGE_ERROR));

addSetup(program);
addRun(program);
addStockCommands(program);
addWarehouseCommands(program);
addRequestCommands(program);
addListCommand(program);
addInspectionCommands(program);
addStatusCommands(program);
addBackup(program);
addMaintenanceCommands(program);
addPlatformCommands(program);
addLocalCommands(program);

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  const message = messageOf(error);
  for (const line of message.split('\n')) warn(line);
  if (!(error instanceof ActionNeeded) && message.includes('ECONNREFUSED 127.0.0.1')) {
    warn('`outbound stack up` starts the local servers.');
  }
  if (process.env.OUTBOUND_LOG_LEVEL === 'debug') console.error(error);
  process.exitCode = 1;
}

// An idle fetch from Kafka would otherwise keep the process for up to a second more.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
