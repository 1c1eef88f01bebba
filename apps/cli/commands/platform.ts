import { createInterface } from 'node:readline/promises';
import { InvalidArgumentError, type Command } from 'commander';
import { loadConfig, type Config } from '../../../src/config/config.js';
import type { PlatformChoice } from '../../../src/config/platforms.js';
import { ActionNeeded, messageOf } from '../../../src/errors.js';
import { parseIsbn } from '../../../src/input/isbn.js';
import { routeFor, titleOf } from '../../../src/platform/routes.js';
import { say, sayJson, warn } from '../output.js';
import type { SyncOptions } from '../platform-sync.js';
import { duration, jsonOption, timeoutOption, wholeNumber, withDeployment } from '../support.js';

interface Options {
  isbn: string;
  sn: string;
  warehouse?: string;
  ship?: number;
  yes?: boolean;
  json?: boolean;
}

export function addPlatformCommands(program: Command): void {
  const group = program.command('platform').description('work with the platforms');
  group
    .command('sync')
    .description("compare each platform's stock with ours; exit 1 if a difference is left")
    .option('--warehouse <name>', 'only the platform of this warehouse')
    .option('--apply', 'settle the differences, and turn on all of the stock feed')
    .option(
      '--confirm <number>',
      'with --apply, allow this many changes although they are a large share',
      wholeNumber(1e9),
    )
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action((options: SyncOptions & { warehouse?: string }) =>
      withDeployment(async (deployment) => {
        const { syncPlatforms } = await import('../platform-sync.js');
        await syncPlatforms(deployment, platformsFor(deployment.config, options.warehouse), options);
      }),
    );
  group
    .command('check')
    .description('try each platform against the contract, with orders of its own; exit 1 if a rule is broken')
    .option('--isbn <isbn>', 'the book to order', isbn, '9780306406157')
    .option('--sn <sn>', 'the copy to order: one that the platform knows, and that is not on sale', 'PLATFORM-CHECK')
    .option('--warehouse <name>', 'where it is; only the platform of this warehouse is tried')
    .option('--ship <duration>', 'leave an order open for up to this long, for the warehouse to ship it', duration)
    .option('--yes', 'do not ask before creating orders')
    .addOption(jsonOption())
    .action(checkAction);
}

/** With none that is set, the default one, whose loading says what to set. */
function platformsFor({ platforms }: Config, warehouse?: string): PlatformChoice[] {
  if (warehouse !== undefined) return [routeFor(platforms, warehouse)];
  return platforms.filter(({ address }) => address !== null || platforms.length === 1);
}

function isbn(text: string): string {
  try {
    return parseIsbn(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

async function checkAction({ isbn, sn, warehouse, ship, yes, json }: Options): Promise<void> {
  const config = loadConfig();
  const { loadPlatform } = await import('../../../src/platform/load.js');
  const { checkPlatform } = await import('../../operations/platform-check/check.js');
  for (const choice of platformsFor(config, warehouse)) {
    const platform = await loadPlatform(choice);
    const ending = ship === undefined ? 'cancels them' : 'leaves one to be shipped';
    if (!yes)
      await confirm(`This creates up to two orders for the copy ${sn} on ${titleOf(choice.name)}, and ${ending}.`);
    if (!json && config.platforms.length > 1) await say(`Trying ${titleOf(choice.name)}:`);
    const trial = {
      copy: { isbn, sn, warehouse: warehouse ?? choice.warehouses[0] ?? config.defaultWarehouse },
      patienceMs: choice.timeoutMs,
      shipWithinMs: ship ?? null,
      shopEans: config.shopEans,
      tell: warn,
    };
    for await (const verdict of checkPlatform(platform, trial)) {
      const { rule, result, detail } = verdict;
      if (result === 'broken') process.exitCode = 1;
      await (json
        ? sayJson({ platform: choice.name, ...verdict })
        : say(`${result.padEnd(10)}${rule.padEnd(24)}${detail}`));
    }
  }
}

async function confirm(warning: string): Promise<void> {
  if (!process.stdin.isTTY) throw new ActionNeeded(`${warning} Add --yes to go on.`);
  warn(warning);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go on? [y/N] ').catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new ActionNeeded('Nothing was created.');
}
