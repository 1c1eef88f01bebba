import { Option, type Command } from 'commander';
import { findLevels } from '../../../processors/matching/index.js';
import type { Level } from '../../../src/contract/level.js';
import { parseBooks } from '../../../src/input/stock-query.js';
import { withFileFlags } from '../file-flags.js';
import { say, sayJson } from '../output.js';
import type { CountOptions } from '../stock-count.js';
import type { ImportOptions } from '../stock-import.js';
import type { OperationOptions } from '../stock-operations.js';
import { jsonOption, timeOrDuration, timeoutOption, warehouseName, wholeNumber, withDeployment } from '../support.js';

export function addStockCommands(program: Command): void {
  const stock = program.command('stock').description('receive, count and change copies, and see what there is');
  addFileCommands(stock);

  stock
    .command('levels')
    .description('print what is available, held and backordered')
    .argument('<isbn...>')
    .addOption(jsonOption())
    .action((given: string[], { json }: { json?: boolean }) =>
      withDeployment(async ({ config, db }) => {
        const isbns = parseBooks(given, config);
        const levels = await findLevels(db, isbns, config.grades);
        if (json) for (const level of levels) await sayJson(level);
        else for (const line of describeLevels(isbns, levels)) await say(line);
      }),
    );

  const ifStatus = ['--if-status <status>', 'refuse a copy that has another, such as quarantined'] as const;
  const withPlace = (command: Command) =>
    command
      .addOption(new Option('--condition <condition>', 'default: as it was').choices(['good', 'defective']))
      .option('--grade <grade>', 'default: as it was')
      .option('--warehouse <name>', 'default: as it was');
  withPlace(addOperation(stock, 'restock', 'put shipped copies back in stock', '[sn...]'))
    .option('--request <id>', 'the request that shipped them; without SNs, all that it shipped')
    .hook('preAction', (restock) => {
      if (restock.args.length === 0 && restock.opts().request === undefined)
        restock.error('error: give SNs or --request');
    });
  withPlace(addOperation(stock, 'restore', 'put quarantined or written-off copies back in stock')).option(...ifStatus);
  addOperation(stock, 'move', 'take free copies to another warehouse').requiredOption('--warehouse <name>', 'where to');
  addOperation(stock, 'regrade', 'give free copies another grade').requiredOption('--grade <grade>', 'the new one');
  withPlace(addOperation(stock, 'correct', 'change what is recorded of free copies'))
    .option('--supplier <name>', 'default: as it was')
    .option('--received-at <time>', 'ISO 8601; default: as it was');
  addOperation(stock, 'mark-defective', 'move free or held copies to the defective stock');
  addOperation(stock, 'write-off', 'take free, held or quarantined copies out of stock').option(...ifStatus);
  addOperation(
    stock,
    'block',
    'keep books from being matched or ordered, and name the requests that have them',
    '<isbn...>',
  );
  addOperation(stock, 'unblock', 'put books on sale again, and serve those who waited', '<isbn...>');
}

function addFileCommands(stock: Command): void {
  const similarSns = () =>
    new Option('--allow-similar-sns', 'take a new SN that differs from a known one only in case or leading zeros');
  withFileFlags(stock.command('import'))
    .description('receive the copies of a CSV, TSV or xlsx file, and wait until that is done')
    .argument('<file>')
    .option('--dry-run', 'only read the file; needs no server')
    .option('--skip-invalid', 'import the valid rows of a file that has bad ones')
    .option('--update', 'also correct the free copies whose rows differ from the records')
    .addOption(
      new Option('--overwrite', 'as --update, even where a row undoes a later change').implies({ update: true }),
    )
    .addOption(similarSns())
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action(async (file: string, options: ImportOptions) =>
      (await import('../stock-import.js')).importStock(file, options),
    );

  stock
    .command('export')
    .description('print the free and held copies as CSV that `stock import` reads back')
    .option('--warehouse <name>', 'only this one', warehouseName)
    .addOption(jsonOption())
    .action((options: { warehouse?: string; json?: boolean }) =>
      withDeployment(async (deployment) => (await import('../stock-export.js')).exportStock(deployment, options)),
    );

  withFileFlags(stock.command('count'))
    .description('compare a scan of the shelves with the records, and exit 1 if a difference is left')
    .argument('<file>', 'a list of SNs, or a stock file')
    .requiredOption('--warehouse <name>', 'the one that was scanned, all of it', warehouseName)
    .option(
      '--since <time>',
      'when the scan began, or how long ago; --apply needs it',
      (text) => (timeOrDuration(text), text),
    )
    .option('--apply', 'write off what is missing, and put what was found in stock here')
    .option('--confirm <number>', 'how many changes --apply makes, when they are implausibly many', wholeNumber(1e9))
    .addOption(similarSns())
    .hook('preAction', (count) => {
      if (count.opts().apply && count.opts().since === undefined)
        count.error('error: --apply needs --since, the time when the scan began, so that it spares what came after');
    })
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action(async (file: string, options: CountOptions) =>
      (await import('../stock-count.js')).countStock(file, options),
    );
}

function addOperation(stock: Command, operation: string, description: string, subjects = '<sn...>'): Command {
  return stock
    .command(operation)
    .description(description)
    .argument(subjects)
    .option('--reason <text>', 'for `outbound trace`')
    .option('--operation-id <id>', 'makes running this again a repeat (default: a new one)')
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action((given: string[], options: OperationOptions) =>
      withDeployment(async (deployment) => {
        const { changeBooks, changeCopies } = await import('../stock-operations.js');
        return (subjects.includes('isbn') ? changeBooks : changeCopies)(deployment, operation, given, options);
      }),
    );
}

function describeLevels(isbns: string[], levels: Level[]): string[] {
  const columns = ['isbn', 'warehouse', 'condition', 'grade', 'available', 'held', 'backordered'] as const;
  const rows = [columns, ...levels.map((level) => columns.map((column) => String(level[column] ?? '-')))];
  const widths = columns.map((_, at) => Math.max(...rows.map((row) => row[at]?.length ?? 0)));
  const table = rows.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  const absent = isbns.filter((isbn) => !levels.some((level) => level.isbn === isbn));
  return [...(levels.length > 0 ? table : []), ...absent.map((isbn) => `${isbn}  none`)];
}
