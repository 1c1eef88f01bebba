import type { Address, Shipment, Shipping } from '../contract/types.js';

export interface OrderItem {
  sn: string;
  isbn: string;
  requestId: string;
  attempt: number;
}

export interface NewOrder {
  /** The idempotency key: the platform answers every create for one package as it answered the first. */
  packageId: string;
  warehouse: string;
  businessType: string;
  address: Address;
  shipping: Shipping | null;
  items: OrderItem[];
}

/** The whole truth about an order when it was read. `shipped` and `cancelled` are final. */
export interface PlatformOrder {
  packageId: string;
  orderId: string;
  status: 'open' | 'shipped' | 'cancelled';
  items: OrderItem[];
  shipments: Shipment[];
}

export type PlatformAnswer =
  /** To a cancel, an order that is still open means that the platform has not decided yet. */
  | { outcome: 'order'; order: PlatformOrder }
  /** A final no: the order will never exist, or will not be cancelled. `sns` are the copies that are to blame. */
  | { outcome: 'refused'; reason: string; sns?: string[] }
  | { outcome: 'not-found' }
  /** A timeout, an outage or an answer outside the contract. The call may have taken effect. */
  | { outcome: 'unknown'; cause: string; retryAfterMs: number | null };

/**
 * The central platform. An adapter may throw, which counts as `unknown`, and `signal` is aborted when its time is up.
 * The service sees it through a guard, whose three calls about one order never throw.
 */
export interface Platform {
  create(order: NewOrder, signal?: AbortSignal): Promise<PlatformAnswer>;
  cancel(packageId: string, signal?: AbortSignal): Promise<PlatformAnswer>;
  query(packageId: string, signal?: AbortSignal): Promise<PlatformAnswer>;
  /** The orders created at or after a time, oldest first. Throws when the platform cannot list them. */
  ordersSince(time: number): AsyncIterable<PlatformOrder>;
}

/** OUTBOUND_PLATFORM_URL, _TOKEN and _TIMEOUT. */
export interface PlatformSettings {
  url: string | null;
  token: string | null;
  timeoutMs: number;
}

/** The default export of an adapter's module. It should not need the platform to be up. */
export type PlatformAdapter = (settings: PlatformSettings) => Platform | Promise<Platform>;
