import { stackCommand } from './command.js';

process.exitCode = await stackCommand(process.argv.slice(2));
