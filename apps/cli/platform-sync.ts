import { startFeedAt } from '../../processors/dispatch/index.js';
import type { PlatformChoice } from '../../src/config/platforms.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded, messageOf } from '../../src/errors.js';
import { limitGarbage } from '../../src/heap.js';
import { loadPlatform } from '../../src/platform/load.js';
import { titleOf } from '../../src/platform/routes.js';
import { withComparison, type Comparison } from '../operations/platform-stock.js';
import { refuseImplausible } from '../operations/plausible.js';
import { describe, isSettled, settle, unsettled, type Reported } from './differences.js';
import { counted, say, sayJson, warn } from './output.js';

export interface SyncOptions {
  apply?: boolean;
  confirm?: number;
  timeout?: number;
  json?: boolean;
}

/** A platform that fails keeps no other from being synced. */
export async function syncPlatforms(deployment: Deployment, choices: PlatformChoice[], options: SyncOptions) {
  limitGarbage(20);
  for (const choice of choices) {
    const platform = await loadPlatform(choice);
    const work = (comparison: Comparison) => sync(deployment, choice, comparison, options);
    await withComparison(deployment, choice.name, platform, warn, work).catch((error: unknown) => {
      warn(`The sync with ${titleOf(choice.name)} did not finish. ${messageOf(error)}`);
      process.exitCode = 1;
    });
  }
}

async function sync(
  deployment: Deployment,
  { name, address }: PlatformChoice,
  { count, cursorToStart, differences }: Comparison,
  { apply, confirm, timeout, json }: SyncOptions,
): Promise<void> {
  if (!count && cursorToStart === null) throw new ActionNeeded('It does not list its stock.');
  const totals = { differences: 0, settled: 0 };
  async function report(some: Reported[]): Promise<void> {
    for (const difference of some) {
      totals.differences++;
      totals.settled += Number(isSettled(difference));
      await (json ? sayJson({ platform: name, ...difference }) : say(describe(difference)));
    }
  }
  if (apply && count) {
    await refuseImplausible(deployment.db, { source: 'platform' }, count, differences(), confirm);
    await settle(deployment, 'sync', differences(), report, timeout);
  } else for await (const batch of differences()) await report(batch.map(unsettled));
  if (apply && address && cursorToStart !== null) await startFeedAt(deployment, name, address, cursorToStart);
  if (totals.settled < totals.differences) process.exitCode = 1;

  const { matching = 0, reserved = 0, meanwhile = 0 } = count ?? {};
  if (json) return sayJson({ platform: name, matching, reserved, meanwhile, ...totals });
  const found = `${matching} as recorded, ${counted(totals.differences, 'difference')}, ${totals.settled} settled`;
  await say(
    count
      ? `Compared with ${titleOf(name)}: ${found}.`
      : `Nothing was compared: ${titleOf(name)} does not list its stock.`,
  );
  if (reserved + meanwhile > 0)
    await say(`Allowed for ${reserved} in orders, and ${meanwhile} that changed meanwhile.`);
  if (cursorToStart !== null)
    await say(apply ? 'All of its stock feed is on.' : '--apply also turns on all of its stock feed.');
}
