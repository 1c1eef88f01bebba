// Keeps a scan or a list that is cut short, or is of another site, from emptying a warehouse.
import type { Db } from 'mongodb';
import { copiesOnHand } from '../../processors/matching/index.js';
import { required, sumOf } from '../../src/collections.js';
import { ActionNeeded } from '../../src/errors.js';
import type { Count, Difference, Survey } from './stock-count.js';

/** Shelves lose a few copies in a hundred. */
const PLAUSIBLE_SHARE = 0.05;
/** In a small warehouse a handful is more than that. */
const [HANDFUL, HANDFUL_SHARE] = [5, 0.25];

const isPlausible = (changed: number, onHand: number) =>
  changed <= onHand * (changed <= HANDFUL ? HANDFUL_SHARE : PLAUSIBLE_SHARE);

export type Differences = AsyncIterable<Difference[]> | Iterable<Difference[]>;

/** Throws unless the changes are a plausible share of each warehouse, or their number is confirmed. */
export async function refuseImplausible(
  db: Db,
  { source }: Pick<Survey, 'source'>,
  { onRecord }: Count,
  differences: Differences,
  confirmed?: number,
): Promise<void> {
  const [byOperation, byWarehouse, movedFrom] = [
    new Map<string, number>(),
    new Map<string, number>(),
    new Map<string, number>(),
  ];
  const add = (tally: Map<string, number>, key: string) => tally.set(key, (tally.get(key) ?? 0) + 1);
  for await (const batch of differences) {
    for (const { operation, seen, warehouse } of batch) {
      if (operation === null) continue;
      const place = required(seen?.warehouse ?? warehouse, 'warehouse');
      add(byOperation, operation);
      // A platform loads the first stock of a warehouse, whose name it cannot have mistyped.
      if (source === 'scan' || operation !== 'receive' || onRecord.has(place)) add(byWarehouse, place);
      if (operation === 'move') add(movedFrom, required(warehouse, 'warehouse'));
    }
  }
  const changes = sumOf(byOperation.values(), (count) => count);
  if (changes === 0 || changes === confirmed) return;
  const [noun, list] = source === 'scan' ? ['count', 'file'] : ['sync', 'platform'];
  const refuse = (doubt: string, warehouse = [...byWarehouse.keys()].join(', ') || 'its stock') =>
    new ActionNeeded(
      `Nothing was changed: ${doubt} (${Array.from(byOperation, (it) => it.join(' ')).join(', ')}). Check that the ${list} lists all of ${warehouse}, and no ` +
        `other site. Without --apply, the ${noun} names each copy. If they are right, add --confirm ${changes}.`,
    );
  if (confirmed !== undefined) throw refuse(`the number of changes is ${changes}, not ${confirmed}`);

  for (const [warehouse, changed] of byWarehouse) {
    const onHand = onRecord.get(warehouse) ?? 0;
    if (!isPlausible(changed, onHand))
      throw refuse(`the ${noun} has ${changed} changes for ${warehouse}, which has ${onHand} on record`, warehouse);
  }
  for (const [warehouse, moved] of movedFrom) {
    let there = 0;
    for await (const batch of copiesOnHand(db, warehouse)) if (isPlausible(moved, (there += batch.length))) break;
    if (!isPlausible(moved, there))
      throw refuse(`the ${noun} takes ${moved} from ${warehouse}, which has ${there} on record`);
  }
}
