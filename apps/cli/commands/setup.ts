import type { Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { counted, say, sayJson } from '../output.js';
import { jsonOption, wholeNumber } from '../support.js';

export function addSetup(program: Command): void {
  program
    .command('setup')
    .description('create the topics, schemas and indexes that are missing; exit 1 if any differ from their declaration')
    .option('--partitions <count>', 'for a new deployment, instead of the count in topics.yaml', wholeNumber(256))
    .addOption(jsonOption())
    .action(async ({ partitions, json }: { partitions?: number; json?: boolean }) => {
      const config = loadConfig();
      const { setUp } = await import('../../operations/setup/setup.js');
      const report = await setUp(config, partitions);
      if (report.drift.length > 0) process.exitCode = 1;
      if (json) return sayJson(report);
      for (const created of report.created) await say(`created ${created}`);
      for (const drift of report.drift) await say(`drift: ${drift}`);
      await say(
        report.drift.length > 0
          ? `${counted(report.drift.length, 'difference')} left as found.`
          : 'Everything is set up.',
      );
    });
}
