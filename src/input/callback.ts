import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import type { Callback } from '../contract/types.js';
import { id, list, optional, optionalText, read, sn } from './fields.js';

/** Unknown fields are ignored, because the platform may add some. */
const callback = z.object({
  callbackId: id,
  packageId: id,
  orderId: id,
  type: z.enum(['shipped', 'cancelled']),
  trackingNumber: optionalText.transform((value) => value?.trim() ?? null).pipe(id.nullable()),
  // Release 0.1.0 passed over this field, whatever it held.
  carrier: id.nullable().catch(null),
  sns: list(sn, LIMITS.copiesPerPackage)
    .nullish()
    .transform((sns) => [...new Set(sns)]),
  final: optional(z.boolean(), true),
  reason: optionalText,
});

export function parseCallback(value: unknown): Callback {
  return { kind: 'Callback', ...read(callback, value, 'the callback') };
}
