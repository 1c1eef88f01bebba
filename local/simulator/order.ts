import type { Address, CallbackRecord } from '../../src/contract/types.js';
import type { NewOrder, PlatformOrder } from '../../src/platform/platform.js';
import type { Settings } from './behaviour.js';

export type Random = () => number;

export type Call =
  | { kind: 'create'; packageId: string; order: NewOrder }
  | { kind: 'cancel'; packageId: string }
  | { kind: 'query'; packageId: string };

/** Something that the platform will do to an order. */
export type Step =
  | { kind: 'late-call'; at: number; call: Call }
  | { kind: 'ship'; at: number; sns: string[]; final: boolean }
  | { kind: 'cancel'; at: number; reason: string };

/** A callback that has not been acknowledged. */
export interface Delivery {
  number: number;
  at: number;
  tries: number;
  callback: CallbackRecord;
}

/** All that the platform knows under one idempotency key. */
export interface OrderState {
  packageId: string;
  /** Null until a create takes effect, and for good after a refusal. */
  order: PlatformOrder | null;
  createdAt: number | null;
  address: Address | null;
  /** The one that the order asked for. */
  carrier?: string | null;
  refusal: string | null;
  refusedSns?: string[];
  cancelRequest: 'pending' | 'refused' | null;
  /** As of the last create, cancel or intervention, so that any process plays the order out in the same way. */
  settings: Settings;
  /** Earliest first. */
  steps: Step[];
  deliveries: Delivery[];
  deliveriesMade: number;
  /** The named SNs that the shipments so far stand for. Without it, they are the SNs that left. */
  served?: string[];
  /** With a shelf, the stays that its shipments ended. No two orders have one in common. */
  picks?: string[];
}

export function happens(chance: number, random: Random): boolean {
  return chance > 0 && random() < chance;
}

export function plan(state: OrderState, step: Step): void {
  state.steps = [...state.steps, step].sort((a, b) => a.at - b.at);
}

/** The books that the order may yet take from the shelf. */
export function isbnsToPick({ order, steps }: OrderState): string[] {
  const late = steps.flatMap((step) =>
    step.kind === 'late-call' && step.call.kind === 'create' ? [step.call.order] : [],
  );
  const orders = order?.status === 'open' ? [order] : late;
  return [...new Set(orders.flatMap(({ items }) => items.map(({ isbn }) => isbn)))];
}

/** When the order next needs attention. */
export function dueAt({ steps, deliveries }: OrderState): number | null {
  const times = [...steps, ...deliveries].map(({ at }) => at);
  return times.length > 0 ? Math.min(...times) : null;
}
