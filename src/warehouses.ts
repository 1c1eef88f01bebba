// The warehouses that a deployment knows, by name.
import { closest } from 'fastest-levenshtein';
import type { Db } from 'mongodb';
import type { Clock, Stored } from './engine/ports.js';

export interface Warehouse extends Stored {
  /** As it was first written. */
  name: string;
  /** With `move`, its unpicked orders go elsewhere. */
  closed: { at: number; move: boolean } | null;
}

export const WAREHOUSES = 'warehouses';

/** Case and width do not tell names apart. */
export const foldName = (name: string) => name.normalize('NFKC').toUpperCase().toLowerCase();

/** As one of these is spelt. An unknown name stays as it is. */
export const spellLike = (names: readonly string[], name: string | null) =>
  name && (names.find((it) => foldName(it) === foldName(name)) ?? name);

/** Its id is its folded name, so two spellings that come at once cannot both be added. */
export const newWarehouse = (name: string): Warehouse => ({ _id: foldName(name), name, closed: null });

export const listWarehouses = (db: Db) => db.collection<Warehouse>(WAREHOUSES).find({}, { hint: '_id_' }).toArray();

/** All warehouses at one moment. */
export class Warehouses {
  private readonly byName: Map<string, Warehouse>;
  private readonly byId: Map<string, Warehouse>;

  constructor(
    readonly stored: Warehouse[],
    /** It is known before anything is received there. */
    private readonly usual: string,
  ) {
    this.byName = new Map(stored.map((it) => [it.name, it]));
    this.byId = new Map([newWarehouse(usual), ...stored].map((it) => [it._id, it]));
  }

  get all(): Warehouse[] {
    return [...this.byId.values()].sort((one, other) => one.name.localeCompare(other.name, 'en'));
  }

  /** The exact spelling goes first, since an upgrade keeps names apart that differ only in case. */
  find(name: string): Warehouse | undefined {
    return this.byName.get(name) ?? this.byId.get(foldName(name));
  }

  /** An unknown name stays as it is. */
  readonly spell = (name: string): string => this.find(name)?.name ?? name;

  spellAll(names: string[]): string[] {
    return names.length === 1 ? names.map(this.spell) : [...new Set(names.map(this.spell))];
  }

  isOpen(name: string): boolean {
    return this.find(name)?.closed === null;
  }

  isStored(name: string): boolean {
    return this.byName.has(this.spell(name));
  }

  with(warehouse: Warehouse): Warehouses {
    return new Warehouses([...this.stored, warehouse], this.usual);
  }

  describeUnknown(name: string): string {
    const nearest = this.byId.get(closest(foldName(name), [...this.byId.keys()]));
    return `There is no warehouse ${JSON.stringify(name)}. The nearest name is ${JSON.stringify(nearest?.name)}.`;
  }
}

export async function readWarehouses({ db, config }: { db: Db; config: { defaultWarehouse: string } }) {
  return new Warehouses(await listWarehouses(db), config.defaultWarehouse);
}

/** With a step or two, a change then takes effect within five seconds. */
const FRESH_MS = 2_000;

/** What an owner knows of the warehouses between its steps. */
export class WarehouseCache {
  known: Warehouses;
  private readAt = -Infinity;

  constructor(
    private readonly list: () => Promise<Warehouse[]>,
    private readonly usual: string,
  ) {
    this.known = new Warehouses([], usual);
  }

  /** An unknown name may have been added just now. */
  isBehind(clock: Clock, names: string[]): boolean {
    return clock.now() - this.readAt > FRESH_MS || names.some((name) => !this.known.find(name));
  }

  async read(clock: Clock): Promise<Warehouses> {
    const now = clock.now();
    const known = new Warehouses(await this.list(), this.usual);
    if (now >= this.readAt) Object.assign(this, { known, readAt: now });
    return known;
  }
}
