import type { Address, Condition, Shipment, Shipping } from '../contract/types.js';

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

export interface CopyOnHand {
  sn: string;
  isbn: string;
  warehouse: string;
  /** Left out when the platform does not know. */
  condition?: Condition | null;
  grade?: string | null;
  supplier?: string | null;
  receivedAt?: number | string | null;
}

/** What happened to one copy. It may come twice, late or out of order. */
export interface StockMovement extends Omit<CopyOnHand, 'warehouse'> {
  type: 'received' | 'returned' | 'moved' | 'regraded' | 'damaged' | 'written-off' | 'shipped';
  /** A whole number that is higher for each later movement of the copy, and the same for a repeat. */
  sequence: number;
  /** Where the copy is now. The first three types need it. */
  warehouse?: string | null;
  /** The order that it was shipped in, or whose shipment the return undoes. */
  packageId?: string | null;
}

export interface StockPage {
  /** Where to go on, at once if `hasMore`. */
  cursor: string;
  hasMore: boolean;
}

/**
 * A warehouse system. An adapter may throw, which counts as `unknown`, and `signal` is aborted when its time is up.
 * The service sees it through a guard, whose three calls about one order never throw.
 */
export interface Platform {
  create(order: NewOrder, signal?: AbortSignal): Promise<PlatformAnswer>;
  cancel(packageId: string, signal?: AbortSignal): Promise<PlatformAnswer>;
  query(packageId: string, signal?: AbortSignal): Promise<PlatformAnswer>;
  /** The orders created at or after a time, oldest first. Throws when the platform cannot list them. */
  ordersSince(time: number): AsyncIterable<PlatformOrder>;
  /** Without a cursor, no movements and the cursor of this moment. Null when the platform keeps no feed. */
  movementsSince?(
    cursor: string | null,
    signal?: AbortSignal,
  ): Promise<(StockPage & { movements: StockMovement[] }) | null>;
  /** Without a cursor, the first page. Null when the platform cannot list its stock. */
  onHand?(cursor: string | null, signal?: AbortSignal): Promise<(StockPage & { copies: CopyOnHand[] }) | null>;
}

/** OUTBOUND_PLATFORM_URL, _TOKEN, _TIMEOUT and _OPTIONS, and OUTBOUND_SHOP_EANS. */
export interface PlatformSettings {
  url: string | null;
  token: string | null;
  timeoutMs: number;
  options?: Record<string, unknown>;
  shopEans?: boolean;
}

/** The default export of an adapter's module. It should not need the platform to be up. */
export type PlatformAdapter = (settings: PlatformSettings) => Platform | Promise<Platform>;
