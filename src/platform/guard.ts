// Stands between the service and any adapter, which may throw, hang or answer with anything.
import { TimedOut, within } from '../deadline.js';
import { messageOf } from '../errors.js';
import { causeOf, checkAnswer, checkOrder, checkPage, unknown, type Operation } from './answers.js';
import type { NewOrder, Platform, PlatformAnswer, PlatformSettings } from './platform.js';

/** A shorter text, such as a country code, occurs in innocent words. */
const SHORTEST_CONFIDENTIAL = 4;

export interface Unchecked {
  create(order: NewOrder, signal: AbortSignal): unknown;
  cancel(packageId: string, signal: AbortSignal): unknown;
  query(packageId: string, signal: AbortSignal): unknown;
  ordersSince(time: number): AsyncIterable<unknown>;
  movementsSince?(cursor: string | null, signal: AbortSignal): unknown;
  onHand?(cursor: string | null, signal: AbortSignal): unknown;
}

export function guard(adapter: Unchecked, { token, timeoutMs }: Omit<PlatformSettings, 'url'>): Required<Platform> {
  const confidentialIn = (order?: NewOrder) =>
    [token, order?.shipping?.note, ...(Object.values(order?.address ?? {}) as unknown[])].filter(
      (text): text is string => typeof text === 'string' && text.length >= SHORTEST_CONFIDENTIAL,
    );
  const describe = (error: unknown, confidential: string[]) =>
    error instanceof TimedOut ? `no answer within ${timeoutMs} ms` : causeOf(messageOf(error), confidential);

  async function ask(
    operation: Operation,
    packageId: string,
    call: (signal: AbortSignal) => unknown,
    order?: NewOrder,
  ): Promise<PlatformAnswer> {
    const confidential = confidentialIn(order);
    try {
      const answer = await within(timeoutMs, (signal) => Promise.resolve(call(signal)));
      return checkAnswer(operation, packageId, answer, confidential);
    } catch (error) {
      return unknown(describe(error, confidential));
    }
  }

  /** Whoever takes the page checks its rows, so that a bad one holds up no other. */
  async function page<Page>(method: 'movementsSince' | 'onHand', rows: string, cursor: string | null) {
    try {
      const answer = await within(timeoutMs, async (signal) => (await adapter[method]?.(cursor, signal)) ?? null);
      return checkPage(answer, rows, cursor) as Page | null;
    } catch (error) {
      throw new Error(describe(error, confidentialIn()), { cause: error });
    }
  }

  async function* list(time: number): AsyncGenerator<unknown, void> {
    yield* adapter.ordersSince(time);
  }

  return {
    // A copy, since dispatch keeps the address in its cache.
    create: (order) =>
      ask('create', order.packageId, (signal) => adapter.create(structuredClone(order), signal), order),
    cancel: (packageId) => ask('cancel', packageId, (signal) => adapter.cancel(packageId, signal)),
    query: (packageId) => ask('query', packageId, (signal) => adapter.query(packageId, signal)),
    movementsSince: (cursor) => page('movementsSince', 'movements', cursor),
    onHand: (cursor) => page('onHand', 'copies', cursor),
    async *ordersSince(time) {
      const orders = list(time);
      try {
        for (;;) {
          const { done, value } = await within(timeoutMs, () => orders.next());
          if (done) return;
          yield checkOrder(value);
        }
      } catch (error) {
        throw new Error(`The platform did not list its orders: ${describe(error, confidentialIn())}`, { cause: error });
      } finally {
        // Not awaited: it queues behind a call that hangs.
        orders.return().catch(() => {});
      }
    },
  };
}
