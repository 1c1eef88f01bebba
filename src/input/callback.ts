import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import type { Callback, CallbackRecord, StockHint } from '../contract/types.js';
import { DEFAULT_PLATFORM } from '../platform/routes.js';
import { id, list, name, optional, optionalText, read, sn } from './fields.js';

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
  platform: name.nullable().catch(null),
});
const hint = z.object({ type: z.literal('stock'), platform: name.catch(DEFAULT_PLATFORM) });

export function parseCallback(value: unknown): Callback | StockHint {
  const { data } = hint.safeParse(value);
  if (data) return { kind: 'StockHint', platform: data.platform };
  return { kind: 'Callback', ...read(callback, value, 'the callback') };
}

export function toCallbackRecord(message: Callback | StockHint, platform: string): CallbackRecord {
  const blank = { callbackId: '', packageId: '', orderId: '', sns: [], final: true };
  if (message.kind === 'StockHint')
    return { ...blank, type: 'stock', trackingNumber: null, carrier: null, reason: null, platform };
  const { kind, ...record } = message;
  return { ...record, platform };
}
