import type { Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { counted, say, sayJson } from '../output.js';
import { jsonOption, patiently, wholeNumber } from '../support.js';

interface Options {
  json?: boolean;
  yes?: boolean;
  withoutChangelog?: boolean;
}

const NEXT = 'Start the workers, and run `outbound audit` once they have caught up.';

export function addMaintenanceCommands(program: Command): void {
  program
    .command('repartition')
    .description('raise the partition count of every topic, with the workers stopped')
    .argument('<count>', 'the new count', wholeNumber(256))
    .addOption(jsonOption())
    .action(repartitionAction);
  program
    .command('recover')
    .description('replay the changelog onto a restored database, and send lost inbox records again')
    .option('--without-changelog', 'if that is gone too: take off sale what has moved since, and name its requests')
    .addOption(jsonOption())
    .action(recoverAction);
  program
    .command('accept-loss')
    .description('show where a public input lost records or was recreated, with the workers stopped')
    .argument('<topic>', 'outbound.commands, stock.received or platform.callbacks')
    .option('--yes', 'give those records up, and resume at the oldest one that is left')
    .addOption(jsonOption())
    .action(acceptLossAction);
}

function inStages<Result>(work: (onStage: (stage: string) => void) => Promise<Result>): Promise<Result> {
  return patiently(undefined, (progress) => work((stage) => progress.update(stage)));
}

async function repartitionAction(count: number, { json }: Options): Promise<void> {
  const config = loadConfig();
  const { repartition } = await import('../../operations/procedures/repartition.js');
  const report = await inStages((onStage) => repartition(config, count, onStage));
  if (json) return sayJson(report);
  if (!report.changed) return say(`The deployment has ${counted(count, 'partition')} already.`);
  await say(`Finished ${counted(report.messagesInFlight, 'message')} in flight.`);
  await say(`Epoch ${report.epoch} has ${counted(count, 'partition')}. ${NEXT}`);
}

async function recoverAction({ json, withoutChangelog }: Options): Promise<void> {
  const config = loadConfig();
  const { recover } = await import('../../operations/restore/recover.js');
  const report = await inStages((onStage) => recover(config, onStage, { withoutChangelog }));
  if (json) return sayJson(report);
  const { stepsReplayed, messagesInFlight, salvaged } = report;
  await say(`Replayed ${counted(stepsReplayed, 'step')}, with ${counted(messagesInFlight, 'message')} in flight.`);
  for (const sn of salvaged?.sns ?? []) await say(`Copy ${sn} is off sale.`);
  for (const id of salvaged?.requestIds ?? []) await say(`Request ${id} has changed since the backup.`);
  for (const isbn of salvaged?.isbns ?? []) await say(`Book ${isbn} has had stock operations since. Count it.`);
  if (salvaged?.lostMessages)
    await say(`Lost ${counted(salvaged.lostMessages, 'message')} between processors. The audit names their requests.`);
  if (report.repartitionTo)
    await say(`The topics have grown. Run \`outbound repartition ${report.repartitionTo}\` first.`);
  await say(`Epoch ${report.epoch} is ready. ${NEXT}`);
}

async function acceptLossAction(name: string, { json, yes = false }: Options): Promise<void> {
  const config = loadConfig();
  const { acceptLoss } = await import('../../operations/procedures/accept-loss.js');
  const report = await inStages((onStage) => acceptLoss(config, name, yes, onStage));
  const { topic, losses } = report;
  if (losses.length > 0 && !yes) process.exitCode = 1;
  if (json) return sayJson(report);
  if (losses.length === 0) return say(`${topic} has lost nothing that is unread.`);
  for (const { partition, was, resumesAt, lost } of losses) {
    const what = lost === null ? 'was recreated or cut short' : `lost ${counted(lost, 'unread record')}`;
    await say(`${topic}/${partition} ${what}: it ${yes ? 'resumes' : 'would resume'} at ${resumesAt}, not ${was}.`);
  }
  await say(
    yes ? `Have upstream send again what got no answer. ${NEXT}` : 'Nothing changed. Add --yes to accept this.',
  );
}
