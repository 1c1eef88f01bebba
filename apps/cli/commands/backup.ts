import type { Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { counted, say, sayJson } from '../output.js';
import { jsonOption, patiently } from '../support.js';

export function addBackup(program: Command): void {
  program
    .command('backup')
    .description('copy the database for mongorestore; workers can go on')
    .argument('<folder>', 'a folder that does not exist yet')
    .addOption(jsonOption())
    .action(async (folder: string, { json }: { json?: boolean }) => {
      const config = loadConfig();
      const { backUp } = await import('../../operations/restore/backup.js');
      const report = await patiently(undefined, (progress) => backUp(config, folder, (it) => progress.update(it)));
      if (json) return sayJson(report);
      await say(`Copied ${counted(report.documents, 'document')} of ${report.database} to ${report.folder}.`);
    });
}
