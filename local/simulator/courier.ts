import type { Logger } from 'pino';
import type { Webhook } from 'standardwebhooks';
import { chunked } from '../../src/collections.js';
import { httpCall } from '../../src/platform/http-call.js';
import { dueAt, type Delivery, type OrderState } from './order.js';
import { update, type OrderStore, type Stored } from './store.js';

/** How soon work is noticed that a process which has died left in a shared store. */
const IDLE_POLL_MS = 1000;
/** Under load, one look at the store serves all that fell due in this time. */
const SHORTEST_PAUSE_MS = 10;
const MOST_ORDERS_IN_FLIGHT = 128;
const CALLBACK_TIMEOUT_MS = 6000;
/** Other processes leave a callback alone for this long once one has begun to send it. */
const LEASE_MS = CALLBACK_TIMEOUT_MS + 1000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;

interface CourierOptions {
  store: OrderStore;
  /** Does all that was planned up to now. */
  catchUp: (state: OrderState) => Promise<OrderState>;
  /** Orders that pick from one shelf at once would take the same copies, and all but one would have to begin again. */
  oneAtATime: boolean;
  urls: URL[];
  webhook: Webhook;
  logger: Logger;
}

export interface Courier {
  /** Makes sure that the courier is awake when this order next needs it. */
  watch(state: OrderState | null): void;
  /** Says once that the feed has news. The next poll makes up for a hint that is lost. */
  hint(): Promise<void>;
  stop(): Promise<void>;
}

/** Moves orders on as real time passes, and sends their callbacks until each is acknowledged. */
export function startCourier({ store, catchUp, oneAtATime, urls, webhook, logger }: CourierOptions): Courier {
  const sending = new Set<Promise<void>>();
  let stopped = false;
  let rounds = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;
  let wakeAt = Infinity;
  const warn = (err: unknown) => logger.warn({ err }, 'the simulator cannot use its store and will try again');

  function wakeBy(time: number): void {
    const at = Math.max(time, Date.now() + SHORTEST_PAUSE_MS);
    if (stopped || at >= wakeAt) return;
    clearTimeout(timer);
    wakeAt = at;
    timer = setTimeout(() => {
      // Until the round begins, `wakeAt` stays in the past, so that no second one queues up behind it.
      rounds = rounds.then(async () => {
        wakeAt = Infinity;
        await round().catch(warn);
        wakeBy(Date.now() + IDLE_POLL_MS);
      });
    }, at - Date.now());
  }

  function watch(state: OrderState | null): void {
    const due = state && dueAt(state);
    if (due !== null) wakeBy(Math.min(due, Date.now() + IDLE_POLL_MS));
  }

  async function round(): Promise<void> {
    if (sending.size >= MOST_ORDERS_IN_FLIGHT) await Promise.race(sending);
    if (stopped) return;
    const due = await store.due(Date.now(), MOST_ORDERS_IN_FLIGHT - sending.size);
    for (const orders of chunked(due, oneAtATime ? 1 : MOST_ORDERS_IN_FLIGHT)) {
      if (stopped) return;
      const failure = (await Promise.allSettled(orders.map(attend))).find(({ status }) => status === 'rejected');
      if (failure?.status === 'rejected') throw failure.reason;
    }
    wakeBy(Math.min((await store.nextDueAt()) ?? Infinity, Date.now() + IDLE_POLL_MS));
  }

  /** Leaves an order to whoever changed it first: if it is still due, the next round finds it. */
  async function attend({ version, state }: Stored): Promise<void> {
    const advanced = await catchUp(state);
    const now = Date.now();
    const due = advanced.deliveries.filter(({ at }) => at <= now);
    const deliveries = advanced.deliveries.map((it) => (due.includes(it) ? { ...it, at: now + LEASE_MS } : it));
    const leased = { version: version + 1, state: { ...advanced, deliveries } };
    if (!(await store.swap(leased)) || due.length === 0) return;
    const task = deliver(leased, due)
      .catch(warn)
      .finally(() => sending.delete(task));
    sending.add(task);
  }

  async function deliver(leased: Stored, due: Delivery[]): Promise<void> {
    const { packageId, createdAt } = leased.state;
    // Orders start at different URLs, and each try takes the next one.
    const urlFor = ({ tries }: Delivery) => urls[((createdAt ?? 0) + tries) % urls.length]!;
    const acknowledged = new Map(
      await Promise.all(due.map(async (it) => [it.number, await send(urlFor(it), it.callback)] as const)),
    );
    const settle = (delivery: Delivery): Delivery[] => {
      if (!acknowledged.has(delivery.number)) return [delivery];
      if (acknowledged.get(delivery.number)) return [];
      const pause = Math.min(FIRST_RETRY_MS * 2 ** delivery.tries, LONGEST_RETRY_MS);
      return [{ ...delivery, at: Date.now() + pause, tries: delivery.tries + 1 }];
    };
    const change = (state: OrderState | null) => ({
      state: state && { ...state, deliveries: state.deliveries.flatMap(settle) },
    });
    watch((await update(store, packageId, change, leased)).state);
  }

  async function send(url: URL, callback: { callbackId: string; type: string }): Promise<boolean> {
    const { callbackId } = callback;
    const body = JSON.stringify(callback);
    const now = new Date();
    try {
      const { status } = await httpCall(url, {
        method: 'POST',
        path: url.pathname + url.search,
        headers: {
          'content-type': 'application/json',
          'webhook-id': callbackId,
          'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
          'webhook-signature': webhook.sign(callbackId, now, body),
        },
        body,
        timeoutMs: CALLBACK_TIMEOUT_MS,
        maxBytes: 100_000,
      });
      // A 4xx is a wrong secret or URL, which no retry will cure.
      if (status >= 300) logger[status < 500 ? 'warn' : 'debug']({ callbackId, status }, 'a callback was refused');
      return status < 300;
    } catch (err) {
      logger.debug({ callbackId, err }, 'a callback was not delivered');
      return false;
    }
  }

  wakeBy(Date.now());
  return {
    watch,
    hint: async () => void (await send(urls[0]!, { callbackId: `stock-${Date.now()}`, type: 'stock' })),
    async stop() {
      stopped = true;
      clearTimeout(timer);
      await rounds;
      await Promise.all(sending);
    },
  };
}
