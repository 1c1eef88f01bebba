// Which platform serves a warehouse, and which one has a package.
import { foldName } from '../warehouses.js';

/** The name of the platform that serves every warehouse without one of its own. */
export const DEFAULT_PLATFORM = 'default';

export interface Route {
  name: string;
  /** A digest of its adapter and URL, which tells whether a name still means the same system. Null if it is not set. */
  address: string | null;
  /** Empty for the default platform. */
  warehouses: string[];
}

/** The default platform comes first. */
export type Routes<Some extends Route = Route> = readonly [Some, ...Some[]];

export function routeFor<Some extends Route>(routes: Routes<Some>, warehouse: string): Some {
  const isIt = (name: string) => foldName(name) === foldName(warehouse);
  return routes.find(({ warehouses }) => warehouses.some(isIt)) ?? routes[0];
}

export interface Routed {
  platform: string;
  /** Of the platform that it was first sent to, or that last showed its order. */
  platformAddress?: string | null;
}

/** A platform is known by its address under any name, and else by its name at a new address. */
export function routeOf<Some extends Route>(routes: Routes<Some>, { platform, platformAddress }: Routed) {
  const named = routes.find(({ name, address }) => name === platform && address !== null);
  if (!platformAddress || named?.address === platformAddress) return named;
  // Several accounts may share an address.
  const [there, another] = routes.filter(({ address }) => address === platformAddress);
  return there && !another ? there : named;
}

export const titleOf = (name: string) => (name === DEFAULT_PLATFORM ? 'the platform' : `the platform of ${name}`);
