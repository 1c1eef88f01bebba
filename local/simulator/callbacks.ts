import type { CallbackRecord } from '../../src/contract/types.js';
import { happens, type OrderState, type Random } from './order.js';

type News = Omit<CallbackRecord, 'callbackId' | 'packageId' | 'orderId' | 'platform'>;

/** Queues the callbacks for something that happened to an order. Their faults never touch the order itself. */
export function announce(state: OrderState, orderId: string, news: News, now: number, random: Random): void {
  const { settings, packageId } = state;
  const queue = (at: number, callback: CallbackRecord) =>
    state.deliveries.push({ number: ++state.deliveriesMade, at, tries: 0, callback });
  const newCallback = (changes: Partial<CallbackRecord>): CallbackRecord => ({
    callbackId: `${orderId}-${state.deliveriesMade + 1}`,
    packageId,
    orderId,
    platform: null,
    ...news,
    ...changes,
  });
  const onTime = now + settings.callbackAfterMs;

  if (happens(settings.callbackUnknownOrder, random)) {
    queue(onTime, newCallback({ packageId: `unknown-${orderId}`, orderId: `unknown-${orderId}` }));
  }
  if (happens(settings.callbackWrongOrderId, random)) queue(onTime, newCallback({ orderId: `unknown-${orderId}` }));
  if (happens(settings.callbackNever, random)) return;

  const withForeignSn = news.type === 'shipped' && happens(settings.callbackForeignSn, random);
  const callback = newCallback(withForeignSn ? { sns: [...news.sns, settings.foreignSn] } : {});
  const lastPart = state.steps.findLast((step) => step.kind === 'ship');
  const overtaken = lastPart && happens(settings.callbackOutOfOrder, random);
  const at = overtaken ? lastPart.at + settings.callbackAfterMs + settings.lateMs : onTime;
  queue(at, callback);
  if (happens(settings.callbackTwice, random)) queue(at + settings.lateMs, callback);
}
