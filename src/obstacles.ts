// What keeps a request from going on until a person acts. One processor sets it, and the others only read it.
import { digestOf } from './digest.js';
import type { StateReader, Stored } from './engine/ports.js';
import type { Warehouses } from './warehouses.js';

/** A warehouse that is closed or unknown, a book that is blocked, or a flag that is not resolved. */
export type ObstacleKind = 'warehouse' | 'book' | 'flag';

/** It has a document for each blocked book. */
export const BLOCKS = 'blocks';

export const obstacle = (kind: ObstacleKind, name: string) => `${kind}:${name}`;

export function namesIn(obstacles: Iterable<string>, kind: ObstacleKind): string[] {
  return [...obstacles].flatMap((it) => (it.startsWith(`${kind}:`) ? it.slice(kind.length + 1) : []));
}

/** The id comes from the content, so that a repeat is flagged once, and a flag can be named before it is stored. */
export function flagIdOf(packageId: string, reason: string, sns: string[], callback: (string | null)[] = [null, null]) {
  return digestOf([packageId, reason, ...callback, sns]);
}

export async function stillStanding(obstacles: string[], state: StateReader, warehouses: Warehouses) {
  const find = <Document extends Stored>(collection: string, ids: string[]) =>
    ids.length > 0 ? state.find<Document>(collection, ids) : [];
  const flagIds = namesIn(obstacles, 'flag');
  const [blocks, flags] = await Promise.all([
    find(BLOCKS, namesIn(obstacles, 'book')),
    find<Stored & { resolvedAt: number | null }>('flags', flagIds),
  ]);
  const resolved = new Set(flags.flatMap(({ _id, resolvedAt }) => (resolvedAt === null ? [] : _id)));
  return new Set([
    ...namesIn(obstacles, 'warehouse').flatMap((name) => (warehouses.isOpen(name) ? [] : obstacle('warehouse', name))),
    ...blocks.map(({ _id }) => obstacle('book', _id)),
    ...flagIds.flatMap((id) => (resolved.has(id) ? [] : obstacle('flag', id))),
  ]);
}
