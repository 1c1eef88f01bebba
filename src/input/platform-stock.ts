// What a platform says about its copies. Unknown fields are ignored, because it may add some.
import { z } from 'zod';
import { missing } from './bad-input.js';
import { id, isbn, name, optional, read, sn, time } from './fields.js';
import { refuseShopEan, type IsbnSettings } from './isbn.js';

const COPY = {
  sn,
  isbn,
  condition: optional(z.enum(['good', 'defective'])),
  grade: optional(name),
  // Nothing depends on these two, so a bad one must not keep a copy on sale.
  supplier: optional(name).catch(null),
  receivedAt: optional(time).catch(null),
};
const PLACING = ['received', 'returned', 'moved'] as const;

const withSn = z.object({ sn });
const copyOnHand = z.object({ ...COPY, warehouse: name });
const movement = z.object({
  ...COPY,
  type: z.enum([...PLACING, 'regraded', 'damaged', 'written-off', 'shipped']),
  sequence: z.int().nonnegative(),
  warehouse: optional(name),
  packageId: optional(id).catch(null),
});

export const isGone = ({ type }: { type: string }) => type === 'written-off' || type === 'shipped';

export function parseCopyOnHand(value: unknown, settings: IsbnSettings) {
  const copy = read(copyOnHand, value, 'the copy');
  refuseShopEan(copy.isbn, settings);
  return copy;
}

export function parseMovement(value: unknown, settings: IsbnSettings) {
  const parsed = read(movement, value, 'the movement');
  refuseShopEan(parsed.isbn, settings);
  if (parsed.warehouse === null && PLACING.some((type) => type === parsed.type)) throw missing('warehouse');
  return parsed;
}

/** Of a row that may be wrong in any other way. */
export function snIn(value: unknown): string | null {
  return withSn.safeParse(value).data?.sn ?? null;
}
