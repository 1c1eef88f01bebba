import { LIMITS } from '../contract/limits.js';
import type { Callback, CallbackType } from '../contract/types.js';
import { readBoolean, readChoice, readId, readList, readObject, readSn, readTextOrNull } from './fields.js';

const TYPES: readonly CallbackType[] = ['shipped', 'cancelled'];

/** Checks a callback of the central platform. Unknown fields are ignored, because the platform may add some. */
export function parseCallback(value: unknown): Callback {
  const fields = readObject(value, 'the callback');
  const sns = readList(fields.sns ?? [], 'sns', LIMITS.copiesPerPackage);
  const trackingNumber = readTextOrNull(fields.trackingNumber, 'trackingNumber');
  return {
    kind: 'Callback',
    callbackId: readId(fields.callbackId, 'callbackId'),
    packageId: readId(fields.packageId, 'packageId'),
    orderId: readId(fields.orderId, 'orderId'),
    type: readChoice(fields.type, 'type', TYPES),
    trackingNumber: trackingNumber && readId(trackingNumber.trim(), 'trackingNumber'),
    sns: [...new Set(Array.from(sns, (sn, index) => readSn(sn, `sns[${index}]`)))],
    final: readBoolean(fields.final ?? true, 'final'),
    reason: readTextOrNull(fields.reason, 'reason'),
  };
}
