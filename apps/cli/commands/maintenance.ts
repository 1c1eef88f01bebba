import type { Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { counted, say, sayJson } from '../output.js';
import { jsonOption, patiently, wholeNumber } from '../support.js';

interface Options {
  json?: boolean;
  yes?: boolean;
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
    .description('catch a restored database up with Kafka and the platform, before any worker starts')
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

async function recoverAction({ json }: Options): Promise<void> {
  const config = loadConfig();
  const { recover } = await import('../../operations/recovery/recover.js');
  const report = await inStages((onStage) => recover(config, onStage));
  if (json) return sayJson(report);
  await say(`Finished ${counted(report.messagesInFlight, 'message')} in flight.`);
  await say(`Rolled back ${counted(report.copiesRolledBack, 'copy', 'copies')} in the log.`);
  await say(`Caught up ${counted(report.requestsCaughtUp, 'request')}.`);
  await say(
    `Checked ${counted(report.ordersChecked, 'open order')} and adopted ${counted(report.ordersAdopted, 'order')}.`,
  );
  for (const id of report.displacedRequests) await say(`Request ${id} gave up copies that an order has.`);
  for (const sn of report.correctedSns)
    await say(`Copy ${sn} was put on sale for its order without a stock operation.`);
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
