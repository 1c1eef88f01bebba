// What Tryton's locations mean for a copy that is in them.
import type { Condition } from '../../contract/types.js';
import { find, type Rpc } from './rpc.js';

export interface Place {
  /** A `dock` is a warehouse's input zone, where nothing is picked. `away` is all else, also the road between two. */
  kind: 'shelf' | 'dock' | 'customer' | 'away';
  warehouse: string | null;
  /** Null when no setting says which locations are for defective copies. */
  condition: Condition | null;
}

interface Location {
  id: number;
  type: string;
  code: string | null;
  parent: number | null;
  input_location: number | null;
  output_location: number | null;
  storage_location: number | null;
}

const FIELDS = ['type', 'code', 'parent', 'input_location', 'output_location', 'storage_location'];

export async function readPlaces(rpc: Rpc, ids: number[], defectiveCodes: string[]): Promise<Map<number, Place>> {
  const domain = [
    'OR',
    ['parent', 'parent_of', [...new Set(ids)]],
    ['type', '=', 'warehouse'],
    ['code', 'in', defectiveCodes],
  ];
  const all = await find<Location>(rpc, 'stock.location', domain, FIELDS);
  // A mistyped code would put defective copies on sale.
  const unknown = defectiveCodes.find((code) => !all.some((it) => it.code === code));
  if (unknown) throw new Error(`Tryton has no location with the code ${unknown}, which defectiveLocations names`);
  const byId = new Map(all.map((it) => [it.id, it]));
  const warehouses = all.filter(({ type }) => type === 'warehouse');

  function placeOf({ id, type }: Location): Place {
    const line: Location[] = [];
    for (let at = byId.get(id); at; at = byId.get(at.parent ?? 0)) line.push(at);
    const isIn = (zone: number | null) => line.some((it) => it.id === zone);
    // The input and output zones need not lie within their warehouse.
    const own = warehouses.find((it) => [it.id, it.input_location, it.output_location].some(isIn));
    if (type !== 'storage' || !own?.code)
      return { kind: type === 'customer' ? type : 'away', warehouse: null, condition: null };
    const isStored = isIn(own.storage_location);
    const isDefective = line.some(({ code }) => code !== null && defectiveCodes.includes(code));
    const isKnown = defectiveCodes.length > 0 && (isStored || ![own.input_location, own.output_location].some(isIn));
    const kind = isIn(own.input_location) && !isStored && !isDefective ? 'dock' : 'shelf';
    return { kind, warehouse: own.code, condition: isDefective ? 'defective' : isKnown ? 'good' : null };
  }
  return new Map(all.map((it) => [it.id, placeOf(it)]));
}
