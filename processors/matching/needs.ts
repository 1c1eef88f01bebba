// What the rules will look at for some messages. Each answer depends on what has been loaded before it.
import type { Match } from '../../src/contract/types.js';
import type { Delivery } from '../../src/engine/processor.js';
import { copyAfter, operationKey } from './rules/operations.js';
import { holdIdOf, listingOf, type Copy, type Hold, type Listing, type PoolKey } from './records.js';
import type { MatchingMessage } from './rules/decide.js';
import { copiesToRelease } from './rules/settling.js';
import type { Stock } from './rules/stock.js';

export type Deliveries = Delivery<MatchingMessage>[];

export interface PoolNeed extends PoolKey {
  partition: number;
  /** How many copies may be taken out. */
  demand: number;
  /** Copies that may be added or removed. */
  listings: Listing[];
  /** More happens than taking the oldest copies, so Redis's candidates will not do. */
  exact: boolean;
  grows: boolean;
  bySupplier: boolean;
  /** A `fill: all` line draws on it, and must know its rivals if it falls short. */
  allOrNothing: boolean;
}

export function holdsNeeded(deliveries: Deliveries): string[] {
  return deliveries.flatMap(({ partition, message }) =>
    message.kind === 'StockOperation' || (message.kind === 'Match' && message.round === 1)
      ? []
      : holdIdOf(message, partition),
  );
}

export function copiesNeeded(stock: Stock, deliveries: Deliveries) {
  const copies: string[] = [];
  /** Copies whose holder matters, under the ISBN that they are said to have. */
  const holdings: { sn: string; isbn: string }[] = [];
  const operations: string[] = [];
  for (const { partition, message } of deliveries) {
    if (message.kind === 'StockOperation') {
      copies.push(message.sn);
      if (message.operation === 'receive') continue;
      holdings.push(message);
      operations.push(operationKey(message));
    } else if (message.kind === 'Match') {
      for (const { isbn, sns } of message.lines) {
        for (const sn of sns) {
          copies.push(sn);
          holdings.push({ sn, isbn });
        }
      }
    } else if (message.kind === 'Release') {
      const hold = stock.holds.get(holdIdOf(message, partition));
      for (const { sn } of hold ? copiesToRelease(hold, message) : []) copies.push(sn);
    }
  }
  return { copies, holdings, operations };
}

export function poolsNeeded(stock: Stock, deliveries: Deliveries, now: number): Map<string, PoolNeed> {
  const needs = new Map<string, PoolNeed>();
  /** A copy can move between the pools of its ISBN within the step, so all of those are read exactly. */
  const exactIsbns = new Set<string>();
  const released = new Set(
    deliveries.flatMap(({ partition, message }) => (message.kind === 'Release' ? holdIdOf(message, partition) : [])),
  );

  const need = (partition: number, isbn: string, place: Match | Hold | Copy): PoolNeed => {
    const id = stock.poolIdFor(place, isbn);
    let found = needs.get(id);
    if (!found) {
      const { warehouse, condition } = place;
      const flags = { exact: false, grows: false, bySupplier: false, allOrNothing: false };
      needs.set(id, (found = { isbn, warehouse, condition, partition, demand: 0, listings: [], ...flags }));
    }
    return found;
  };
  const needListing = (partition: number, copy: Copy, grows: boolean) => {
    const pool = need(partition, copy.isbn, copy);
    pool.listings.push(listingOf(copy));
    pool.grows ||= grows;
    exactIsbns.add(copy.isbn);
  };

  for (const { partition, message } of deliveries) {
    if (message.kind === 'Match') {
      const isUndone = released.size > 0 && released.has(holdIdOf(message, partition));
      for (const { isbn, quantity, sns } of message.lines) {
        const pool = need(partition, isbn, message);
        pool.demand += quantity;
        pool.bySupplier ||= message.supplier !== null;
        pool.allOrNothing ||= message.fill === 'all';
        if (isUndone || pool.bySupplier || sns.length > 0) exactIsbns.add(isbn);
        for (const sn of sns) {
          const copy = stock.copy(sn);
          if (copy?.isbn === isbn) pool.listings.push(listingOf(copy));
        }
      }
    } else if (message.kind === 'Release') {
      const hold = stock.holds.get(holdIdOf(message, partition));
      if (!hold) continue;
      for (const { sn } of copiesToRelease(hold, message)) needListing(partition, stock.copy(sn) as Copy, true);
      for (const isbn of hold.waitingFor) exactIsbns.add(need(partition, isbn, hold).isbn);
    } else if (message.kind === 'StockOperation') {
      const copy = stock.copy(message.sn);
      const isReceive = message.operation === 'receive';
      if (isReceive ? copy !== null : copy?.isbn !== message.isbn) {
        // It may yet be received earlier in the step.
        exactIsbns.add(message.isbn);
        continue;
      }
      if (copy) needListing(partition, copy, false);
      needListing(partition, copyAfter(stock, message, copy, now), true);
    }
  }
  if (exactIsbns.size > 0) for (const pool of needs.values()) pool.exact = exactIsbns.has(pool.isbn);
  return needs;
}
