import { randomUUID } from 'node:crypto';
import { Option, type Command } from 'commander';
import { findCopies } from '../../../processors/matching/index.js';
import type { StockEvent } from '../../../src/contract/types.js';
import { ActionNeeded } from '../../../src/errors.js';
import { parseStockOperation } from '../../../src/input/stock-operation.js';
import { withFileFlags } from '../file-flags.js';
import { say, sayJson } from '../output.js';
import type { ImportOptions } from '../stock-import.js';
import { jsonOption, NO_WORKER_HINT, patiently, timeoutOption, withDeployment } from '../support.js';

interface OperationOptions {
  operationId?: string;
  request?: string;
  condition?: string;
  warehouse?: string;
  reason?: string;
  timeout?: number;
  json?: boolean;
}

export function addStockCommands(program: Command): void {
  const stock = program.command('stock').description('receive copies and change them');
  withFileFlags(stock.command('import'))
    .description('receive the copies of a CSV, TSV or xlsx file, and wait until that is done')
    .argument('<file>')
    .option('--dry-run', 'only read the file; needs no server')
    .option('--skip-invalid', 'import the valid rows of a file that has bad ones')
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action(async (file: string, options: ImportOptions) =>
      (await import('../stock-import.js')).importStock(file, options),
    );

  const withPlace = (command: Command) =>
    command
      .addOption(new Option('--condition <condition>', 'default: as it was').choices(['good', 'defective']))
      .option('--warehouse <name>', 'default: as it was');
  withPlace(addOperation(stock, 'restock', 'put shipped copies back in stock')).requiredOption(
    '--request <id>',
    'the request that shipped them',
  );
  withPlace(addOperation(stock, 'restore', 'put quarantined or written-off copies back in stock'));
  addOperation(stock, 'mark-defective', 'move free copies to the defective stock');
  addOperation(stock, 'write-off', 'take free or quarantined copies out of stock');
}

function addOperation(stock: Command, operation: string, description: string): Command {
  return stock
    .command(operation)
    .description(description)
    .argument('<sn...>')
    .option('--reason <text>', 'goes into the log')
    .option('--operation-id <id>', 'makes running this again a repeat (default: a new one)')
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action((sns: string[], options: OperationOptions) =>
      withDeployment(async ({ db, gateway }) => {
        const { operationId = randomUUID(), request: requestId, condition, warehouse, reason } = options;
        const copies = await findCopies(db, sns);
        const unknown = sns.filter((sn) => !copies.has(sn));
        if (unknown.length > 0) throw new ActionNeeded(`No copy has SN ${unknown.join(', ')}. Nothing was changed.`);
        const operations = Array.from(copies.values(), ({ _id: sn, isbn }) =>
          parseStockOperation({ operation, operationId, sn, isbn, requestId, condition, warehouse, reason }),
        );

        const { applyStock } = await import('../../../src/kafka/apply-stock.js');
        const events: StockEvent[] = [];
        await patiently(options.timeout, (progress, signal) => {
          progress.update('waiting for the answer', NO_WORKER_HINT);
          return applyStock(gateway, [operations], (event) => events.push(event), signal);
        });
        for (const event of events) {
          if (event.outcome === 'refused') process.exitCode = 1;
          const why = event.reason ? ` (${event.reason}): ${event.detail}` : '';
          await (options.json ? sayJson(event) : say(`${event.sn}  ${event.outcome}${why}`));
        }
      }),
    );
}
