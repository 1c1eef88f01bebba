import type { Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { counted, say, sayJson } from '../output.js';
import { jsonOption, patiently, wholeNumber } from '../support.js';

export function addSetup(program: Command): void {
  program
    .command('setup')
    .description('create what is missing and migrate what is older; exit 1 if anything differs from its declaration')
    .option('--partitions <count>', 'for a new deployment, instead of the count in topics.yaml', wholeNumber(256))
    .option('--dry-run', 'change nothing, and say what would be done')
    .addOption(jsonOption())
    .action(async ({ partitions, dryRun, json }: { partitions?: number; dryRun?: boolean; json?: boolean }) => {
      const config = loadConfig();
      const { setUp } = await import('../../operations/setup/setup.js');
      const report = await patiently(undefined, (line) =>
        setUp(config, partitions, { dryRun, progress: (stage) => line.update(stage) }),
      );
      if (report.drift.length > 0) process.exitCode = 1;
      if (json) return sayJson(report);
      for (const created of report.created) await say(`${dryRun ? 'would create' : 'created'} ${created}`);
      for (const change of report.changed ?? []) await say(`${dryRun ? 'would change' : 'changed'} ${change}`);
      for (const { format, processor, documents, description } of report.migrations ?? []) {
        await say(
          `${dryRun ? 'would migrate' : 'migrated'} ${counted(documents, 'document')} of ${processor} to format ${format}: ${description}`,
        );
      }
      if (report.migrations && !dryRun)
        await say('Take a new backup now: the changelog cannot bring an older one up to date.');
      for (const note of report.notes ?? []) await say(note);
      for (const drift of report.drift) await say(`drift: ${drift}`);
      await say(
        report.drift.length > 0
          ? `${counted(report.drift.length, 'difference')} left as found.`
          : dryRun
            ? 'Nothing was changed.'
            : 'Everything is set up.',
      );
    });
}
