import type { Command } from 'commander';

/** The commands that reach into local/, which production never loads. */
export function addLocalCommands(program: Command): void {
  program
    .command('stack')
    .description('run Kafka, the schema registry, MongoDB and Redis on this machine')
    .argument('<action>', 'up, down, status or reset')
    .action(async (action: string) => {
      const { stackCommand } = await import('../../../local/stack/command.js');
      process.exitCode = await stackCommand([action]);
    });
}
