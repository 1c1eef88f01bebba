// What operators do with warehouses, at every entrance.
import { required } from '../../src/collections.js';
import { LIMITS } from '../../src/contract/limits.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded } from '../../src/errors.js';
import { changeAsOperator } from '../../src/operator-step.js';
import { isoOrNull } from '../../src/time.js';
import { newWarehouse, readWarehouses, WAREHOUSES, type Warehouse } from '../../src/warehouses.js';

export class UnknownWarehouse extends ActionNeeded {}

export type WarehouseView = ReturnType<typeof viewOf>;

function viewOf({ name, closed }: Warehouse) {
  return {
    name,
    state: closed ? 'closed' : 'open',
    closedAt: isoOrNull(closed?.at ?? null),
    move: closed?.move ?? false,
  };
}

export async function viewWarehouses(deployment: Deployment): Promise<WarehouseView[]> {
  return (await readWarehouses(deployment)).all.map(viewOf);
}

/** The warehouse that a person means. */
export async function findWarehouse(deployment: Pick<Deployment, 'db' | 'config'>, name: string): Promise<Warehouse> {
  const known = await readWarehouses(deployment);
  const warehouse = known.find(name);
  if (!warehouse) throw new UnknownWarehouse(known.describeUnknown(name));
  return warehouse;
}

/** One that is known stays as it is. */
export async function addWarehouse(deployment: Deployment, name: string): Promise<WarehouseView> {
  const known = await readWarehouses(deployment);
  const warehouse = known.find(name);
  if (!warehouse && known.stored.length >= LIMITS.warehouses)
    throw new ActionNeeded(`A deployment has at most ${LIMITS.warehouses} warehouses.`);
  return store(deployment, warehouse ?? newWarehouse(name), (it) => it);
}

/** Each closing with `move` has its requests try again to go elsewhere. */
export async function closeWarehouse(deployment: Deployment, name: string, move: boolean): Promise<WarehouseView> {
  const close = (it: Warehouse) => (it.closed && !move ? it : { ...it, closed: { at: Date.now(), move } });
  return store(deployment, await findWarehouse(deployment, name), close);
}

export async function openWarehouse(deployment: Deployment, name: string): Promise<WarehouseView> {
  return store(deployment, await findWarehouse(deployment, name), (it) => (it.closed ? { ...it, closed: null } : it));
}

async function store(deployment: Deployment, warehouse: Warehouse, edit: (warehouse: Warehouse) => Warehouse) {
  const stored = await changeAsOperator<Warehouse>(deployment, WAREHOUSES, warehouse._id, (it) =>
    edit(it ?? warehouse),
  );
  return viewOf(required(stored, 'warehouse'));
}
