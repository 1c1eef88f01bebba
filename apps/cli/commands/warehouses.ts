import type { Command } from 'commander';
import type { Deployment } from '../../../src/deployment.js';
import type { WarehouseView } from '../../operations/warehouses.js';
import { say, sayJson } from '../output.js';
import { jsonOption, warehouseName, withDeployment } from '../support.js';

type Options = { json?: boolean; move?: boolean };

const operations = () => import('../../operations/warehouses.js');

export function addWarehouseCommands(program: Command): void {
  const warehouses = program.command('warehouses').description('list, add, close and open warehouses');
  warehouses
    .command('list')
    .description('print each warehouse, and whether it is open')
    .addOption(jsonOption())
    .action((options: Options) =>
      withDeployment(async (deployment) => {
        for (const warehouse of await (await operations()).viewWarehouses(deployment)) await print(warehouse, options);
      }),
    );

  type Act = (deployment: Deployment, name: string, options: Options) => Promise<WarehouseView>;
  const add = (verb: string, description: string, act: Act) =>
    warehouses
      .command(verb)
      .description(description)
      .argument('<name>', 'in any case', warehouseName)
      .addOption(jsonOption())
      .action((name: string, options: Options) =>
        withDeployment(async (deployment) => print(await act(deployment, name, options), options)),
      );
  add('add', 'make a name known before anything is received there', async (deployment, name) =>
    (await operations()).addWarehouse(deployment, name),
  );
  add('close', 'give it no new order', async (deployment, name, { move = false }) =>
    (await operations()).closeWarehouse(deployment, name, move),
  ).option('--move', 'also send its unpicked orders to other warehouses that their requests allow');
  add('open', 'let the requests that wait for it go on', async (deployment, name) =>
    (await operations()).openWarehouse(deployment, name),
  );
}

function print(warehouse: WarehouseView, { json }: Options): Promise<void> {
  const { name, closedAt, move } = warehouse;
  const state = closedAt
    ? `closed since ${closedAt}${move ? ', and its unpicked orders move where they can' : ''}`
    : 'open';
  return json ? sayJson(warehouse) : say(`${name}  ${state}`);
}
