// Chooses among a request's warehouses.
import { required, sumOf } from '../../../src/collections.js';
import type { Warehouses } from '../../../src/warehouses.js';
import { isTravelling, type Part, type Request, type RequestLine } from '../request.js';
import { unpackedCopies } from './copies.js';

/** Those that it may draw on, or that the change under way would have it draw on. */
export function allowedFor({ change, terms }: Request, known: Warehouses): string[] {
  return known.spellAll((change?.command.kind !== 'Pause' && change?.command.warehouses) || terms.warehouses);
}

export function isUsable({ ruledOut, change }: Request, known: Warehouses, warehouse: string): boolean {
  const isNamedAnew = change?.command.kind === 'Amend' && change.command.warehouses !== null;
  return known.isOpen(warehouse) && (isNamedAnew || !ruledOut.includes(warehouse));
}

/** Those of its terms that can give it copies now. */
export function usableFor(request: Request, known: Warehouses): string[] {
  return known.spellAll(request.terms.warehouses).filter((warehouse) => isUsable(request, known, warehouse));
}

/** Those that have its copies, and then those that have shipped for it. */
export function warehousesInUse(request: Request): string[] {
  const { parts } = request;
  const all = [...parts.filter(isTravelling), ...unpackedCopies(request), ...parts.filter(hasSentAny)];
  return [...new Set(all.map(({ warehouse }) => warehouse))];
}

export const hasSentAny = ({ status, copies, flags }: Part) => status === 'shipped' && (copies.length > 0 || !!flags);

/** It has sent nothing from any warehouse, so it may still change to another. */
export const isUnbound = ({ parts }: Request) => !parts.some((part) => isTravelling(part) || hasSentAny(part));

/** A backorder that may not be split takes its copies wherever they arrive, and then gathers them in one warehouse. */
export function maySpread(request: Request): boolean {
  const { terms, change } = request;
  return terms.split || (terms.fill === 'backorder' && !change && isUnbound(request));
}

/** Those in use go first, which keeps the parcels few. */
export function candidatesFor(request: Request, known: Warehouses): string[] {
  const allowed = allowedFor(request, known);
  if (allowed.length === 1 || request.rounds === 0) return allowed;
  const inUse = warehousesInUse(request).filter((warehouse) => allowed.includes(warehouse));
  return inUse.length > 0 && !maySpread(request) ? inUse.slice(0, 1) : [...new Set([...inUse, ...allowed])];
}

/** Why none of its warehouses can give anything, if that is so. */
export function whyNoWarehouse(request: Request, known: Warehouses, among: string[]): string | null {
  if (among.some((warehouse) => isUsable(request, known, warehouse))) return null;
  if (among.some((warehouse) => known.find(warehouse)?.closed)) return 'warehouse-closed';
  return among.some((warehouse) => known.find(warehouse)) ? 'platform-refused' : 'unknown-warehouse';
}

/**
 * The first warehouse that can fill everything leads. Failing that, each next one is whichever gives most of the rest,
 * which keeps them few. Stock may move before it is taken, so a request that may spread keeps the others in reserve.
 */
export function planRoute(lines: RequestLine[], among: string[], spreads: boolean) {
  const rest = lines.map(({ quantity, offers = [] }) => ({ quantity, offers }));
  const gives = (index: number) => sumOf(rest, ({ quantity, offers }) => Math.min(quantity, offers[index] ?? 0));
  const unplanned = new Map(among.entries());
  const route: string[] = [];
  /** How many of the route it takes to fill the lines. */
  let needs = Infinity;
  while (unplanned.size > 0 && (spreads || route.length === 0)) {
    const best = [...unplanned.keys()].reduce((one, other) => (gives(other) > gives(one) ? other : one));
    for (const line of rest) line.quantity = Math.max(0, line.quantity - (line.offers[best] ?? 0));
    route.push(required(unplanned.get(best), 'warehouse'));
    unplanned.delete(best);
    if (rest.every(({ quantity }) => quantity === 0)) needs = Math.min(needs, route.length);
  }
  return { route, needs };
}
