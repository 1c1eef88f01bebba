import { createInterface } from 'node:readline/promises';
import { InvalidArgumentError, type Command } from 'commander';
import { loadConfig } from '../../../src/config/config.js';
import { ActionNeeded, messageOf } from '../../../src/errors.js';
import { parseIsbn } from '../../../src/input/isbn.js';
import { say, sayJson, warn } from '../output.js';
import { duration, jsonOption } from '../support.js';

interface Options {
  isbn: string;
  sn: string;
  warehouse?: string;
  ship?: number;
  yes?: boolean;
  json?: boolean;
}

export function addPlatformCommands(program: Command): void {
  program
    .command('platform')
    .description('work with the central platform')
    .command('check')
    .description('try the platform against the contract, with orders of its own; exit 1 if a rule is broken')
    .option('--isbn <isbn>', 'the book to order', isbn, '9780306406157')
    .option('--sn <sn>', 'the copy to order: one that the platform knows, and that is not on sale', 'PLATFORM-CHECK')
    .option('--warehouse <name>', 'where it is, unless in the default warehouse')
    .option('--ship <duration>', 'leave an order open for up to this long, for the warehouse to ship it', duration)
    .option('--yes', 'do not ask before creating orders')
    .addOption(jsonOption())
    .action(checkAction);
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
  const platform = await loadPlatform(config.platform);
  const ending = ship === undefined ? 'cancels them' : 'leaves one to be shipped';
  if (!yes) await confirm(`This creates up to two orders for the copy ${sn} on the platform, and ${ending}.`);

  const trial = {
    copy: { isbn, sn, warehouse: warehouse ?? config.defaultWarehouse },
    patienceMs: config.platform.timeoutMs,
    shipWithinMs: ship ?? null,
    tell: warn,
  };
  for await (const verdict of checkPlatform(platform, trial)) {
    const { rule, result, detail } = verdict;
    if (result === 'broken') process.exitCode = 1;
    await (json ? sayJson(verdict) : say(`${result.padEnd(10)}${rule.padEnd(24)}${detail}`));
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
