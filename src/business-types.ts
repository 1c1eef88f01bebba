import type { Condition } from './contract/types.js';

/** A request keeps the values it was accepted with, so changing them affects new requests only. */
export interface BusinessType {
  /** The copies it draws on. */
  condition: Condition;
  /** How long a reservation waits for its confirm. */
  holdMs: number;
  /** How long after the start of an attempt its `holdUntil` may be. */
  longestHoldMs: number;
  /** How long a backorder waits for stock. */
  backorderMs: number;
  /** How long a package stays open for more requests. */
  packingWindowMs: number;
  /** The most copies in one package. */
  packageSize: number;
}

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

export const PURCHASE: BusinessType = {
  condition: 'good',
  holdMs: 30 * MINUTE,
  longestHoldMs: 7 * DAY,
  backorderMs: 14 * DAY,
  packingWindowMs: 2_000,
  packageSize: 500,
};

export const DEFAULT_BUSINESS_TYPES: ReadonlyMap<string, BusinessType> = new Map([
  ['purchase', PURCHASE],
  ['defective-return', { ...PURCHASE, condition: 'defective', holdMs: DAY }],
]);

/** Best first. */
export const DEFAULT_GRADES = ['new', 'like-new', 'very-good', 'good', 'acceptable'];
