// What dead letters and flags have in common: each waits until a person resolves it.
import type { Collection, Filter } from 'mongodb';
import { iso, isoOrNull } from '../time.js';

interface Item {
  _id: string;
  at: number;
  resolvedAt: number | null;
}

export interface ListOptions {
  /** Also those that are resolved. */
  all?: boolean;
  limit?: number;
}

export const LISTED_BY_DEFAULT = 100;

export function newestFirst<Kind extends Item>(items: Collection<Kind>, { all, limit }: ListOptions) {
  const filter = (all ? {} : { resolvedAt: null }) as Filter<Kind>;
  return items.find(filter, { sort: { at: -1 }, limit: limit ?? LISTED_BY_DEFAULT, allowDiskUse: true });
}

export function timesOf({ at, resolvedAt }: Item) {
  return { at: iso(at), resolvedAt: isoOrNull(resolvedAt) };
}

export function countUnresolved<Kind extends Item>(items: Collection<Kind>): Promise<number> {
  return items.countDocuments({ resolvedAt: null } as Filter<Kind>, { hint: 'unresolved' });
}
