import { Option, type Command } from 'commander';
import type { DemoOptions } from '../../../local/demo/demo.js';
import { jsonOption, wholeNumber } from '../support.js';

/** About an hour of the demo's traffic. */
const START_OVER_AFTER = 15_000;

/** The commands that reach into local/, which production never loads. */
export function addLocalCommands(program: Command): void {
  program
    .command('stack')
    .description('run Kafka, the schema registry, MongoDB and Redis on this machine')
    .argument('<action>', 'up, down, status or reset')
    .option('--replicated', 'with up, three brokers and three MongoDB members')
    .action(async (action: string, { replicated }: { replicated?: boolean }) => {
      const { stackCommand } = await import('../../../local/stack/command.js');
      process.exitCode = await stackCommand(replicated ? [action, '--replicated'] : [action]);
    });

  program
    .command('demo')
    .description(
      'take some requests to shipped, in a namespace of its own; starts the local stack unless servers are set',
    )
    .addOption(
      new Option('--platform <name>', 'what ships the orders; Tryton is installed on first use')
        .choices(['simulator', 'tryton'])
        .default('simulator'),
    )
    .option('--serve', 'then keep the web console open with traffic flowing, until Ctrl-C')
    .option(
      '--start-over-after <requests>',
      'with --serve, when to remove the data and begin again',
      wholeNumber(1e6),
      START_OVER_AFTER,
    )
    .addOption(jsonOption())
    .action(async (options: DemoOptions) => {
      const { runDemo } = await import('../../../local/demo/demo.js');
      process.exitCode = await runDemo(options);
    });
}

export async function loadSimulator(substitute?: number) {
  return (await import('../../../local/simulator/embedded.js')).embeddedSimulator(substitute);
}
