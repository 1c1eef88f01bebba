// What the rules will look at for some messages. Each answer depends on what has been loaded before it.
import { required } from '../../src/collections.js';
import type { Match, Ship } from '../../src/contract/types.js';
import type { Delivery } from '../../src/engine/processor.js';
import { holdIdOf, warehousesOf, type Copy, type Hold, type PoolKey } from './records.js';
import type { MatchingMessage } from './rules/decide.js';
import { LoadedPool } from './rules/loaded-pool.js';
import { copyAfter, operationKey } from './rules/operations.js';
import { copiesToRelease, heldByName, placesIn } from './rules/settling.js';
import type { Stock } from './rules/stock.js';

export type Deliveries = Delivery<MatchingMessage>[];

/** Of one level, with all its grades. */
export interface PoolNeed extends PoolKey {
  partition: number;
  /** How many copies may be taken out. */
  demand: number;
  /** How many of them may be released again in the same step. */
  undone: number;
  /** Copies that may be added or removed. */
  copies: Copy[];
  /** More happens than taking the oldest copies, so Redis's candidates will not do. */
  exact: boolean;
  grows: boolean;
  bySupplier: boolean;
  /** A `fill: all` line draws on it, and must know its rivals if it falls short. */
  allOrNothing: boolean;
}

export function holdsNeeded(deliveries: Deliveries): string[] {
  return deliveries.flatMap(({ partition, message }) =>
    'sn' in message || (message.kind === 'Match' && message.round === 1) ? [] : holdIdOf(message, partition),
  );
}

/** The SNs that left and are not simply the hold's own, and all that it holds of the part. */
export function aboutShip(stock: Stock, partition: number, ship: Ship) {
  const byName = heldByName(stock.holds.get(holdIdOf(ship, partition)));
  const places = placesIn(ship);
  const held = new Set(places.flatMap((sn) => byName.get(sn)?.sn ?? []));
  return { places, held, foreign: snsLeftIn(ship).filter((sn) => !held.has(sn)) };
}

const snsLeftIn = ({ shipments }: Ship) => shipments.flatMap(({ sns }) => sns);

export function copiesNeeded(stock: Stock, deliveries: Deliveries) {
  const copies: string[] = [];
  /** Copies whose holder matters, under the ISBN that a sender says they have. */
  const holdings: { sn: string; isbn?: string }[] = [];
  const operations: string[] = [];
  const needHolding = (named: (typeof holdings)[number]) => {
    copies.push(named.sn);
    holdings.push(named);
  };
  for (const { partition, message } of deliveries) {
    switch (message.kind) {
      case 'StockOperation':
        copies.push(message.sn);
        if (message.operation === 'receive') break;
        holdings.push(message);
        operations.push(operationKey(message));
        break;
      case 'Match':
        for (const { isbn, sns } of message.lines) for (const sn of sns) needHolding({ sn, isbn });
        break;
      case 'Release': {
        const hold = stock.holds.get(holdIdOf(message, partition));
        for (const { sn } of hold ? copiesToRelease(hold, message) : []) copies.push(sn);
        break;
      }
      case 'Ship': {
        const { places, held, foreign } = aboutShip(stock, partition, message);
        for (const sn of [...places, ...held]) copies.push(sn);
        for (const sn of foreign) needHolding({ sn });
        break;
      }
      case 'Departed':
        needHolding(message);
    }
  }
  return { copies, holdings, operations };
}

export function newNeed({ isbn, warehouse, condition }: PoolKey, partition: number): PoolNeed {
  return {
    isbn,
    warehouse,
    condition,
    partition,
    demand: 0,
    undone: 0,
    copies: [],
    exact: false,
    grows: false,
    bySupplier: false,
    allOrNothing: false,
  };
}

export function poolsNeeded(stock: Stock, deliveries: Deliveries, now: number): Map<string, PoolNeed> {
  const needs = new Map<string, PoolNeed>();
  /** A copy can move between the pools of its ISBN within the step, so all of those are read exactly. */
  const exactIsbns = new Set<string>();
  const released = new Set(
    deliveries.flatMap(({ partition, message }) => (message.kind === 'Release' ? holdIdOf(message, partition) : [])),
  );
  const need = (partition: number, isbn: string, warehouse: string, { condition }: Match | Hold | Copy): PoolNeed => {
    const id = stock.poolIdFor({ warehouse, condition }, isbn);
    let found = needs.get(id);
    if (!found) needs.set(id, (found = newNeed({ isbn, warehouse, condition }, partition)));
    return found;
  };
  const needCopy = (partition: number, copy: Copy, grows: boolean) => {
    const pool = need(partition, copy.isbn, copy.warehouse, copy);
    pool.copies.push(copy);
    pool.grows ||= grows;
    exactIsbns.add(copy.isbn);
  };
  const needQueues = (partition: number, hold: Hold | null | undefined) => {
    for (const isbn of hold?.waitingFor ?? []) {
      for (const warehouse of hold ? warehousesOf(hold) : [])
        exactIsbns.add(need(partition, isbn, warehouse, hold as Hold).isbn);
    }
  };
  const copyOf = (sn: string) => required(stock.copy(sn), 'copy');

  for (const { partition, message } of deliveries) {
    switch (message.kind) {
      case 'Match': {
        const isUndone = released.size > 0 && released.has(holdIdOf(message, partition));
        const asksAgain = message.fill === 'backorder' && message.round > 1;
        if (asksAgain) needQueues(partition, stock.holds.get(holdIdOf(message, partition)));
        const warehouses = warehousesOf(message);
        const isPlain = !isUndone && !asksAgain && message.supplier === null && warehouses.length === 1;
        for (const { isbn, quantity, sns, grades } of message.lines) {
          for (const warehouse of warehouses) {
            const pool = need(partition, isbn, warehouse, message);
            pool.demand += quantity;
            if (isUndone) pool.undone += quantity;
            pool.bySupplier ||= message.supplier !== null;
            pool.allOrNothing ||= message.fill === 'all' && !message.survey;
          }
          if (!isPlain || sns.length > 0 || grades.length > 0) exactIsbns.add(isbn);
          for (const sn of sns) if (stock.copy(sn)?.isbn === isbn) needCopy(partition, copyOf(sn), false);
        }
        break;
      }
      case 'Release': {
        const hold = stock.holds.get(holdIdOf(message, partition));
        for (const { sn } of hold ? copiesToRelease(hold, message) : []) needCopy(partition, copyOf(sn), true);
        needQueues(partition, hold);
        break;
      }
      case 'Ship': {
        const { held, foreign } = aboutShip(stock, partition, message);
        const isbns = new Set(foreign.map((sn) => copyOf(sn).isbn));
        for (const sn of foreign) needCopy(partition, copyOf(sn), false);
        if (isbns.size > 0)
          for (const sn of held) if (isbns.has(copyOf(sn).isbn)) needCopy(partition, copyOf(sn), true);
        break;
      }
      case 'Departed':
        needCopy(partition, copyOf(message.sn), false);
        break;
      case 'StockOperation': {
        const copy = stock.copy(message.sn);
        // It may yet be received earlier in the step.
        exactIsbns.add(message.isbn);
        if (message.operation === 'receive' ? copy !== null : copy?.isbn !== message.isbn) break;
        if (copy) needCopy(partition, copy, false);
        needCopy(partition, copyAfter(stock, message, copy, now), true);
      }
    }
  }
  if (exactIsbns.size > 0) for (const pool of needs.values()) pool.exact = exactIsbns.has(pool.isbn);
  return needs;
}

/** True when the bulk load has surely covered a message, whatever the messages before it did. */
export function isPrepared(stock: Stock, partition: number, message: MatchingMessage): boolean {
  if (message.kind === 'Ship') {
    const { places, held, foreign } = aboutShip(stock, partition, message);
    return foreign.length === 0 && places.every((sn) => held.has(sn));
  }
  if (message.kind !== 'Match' || message.supplier !== null || message.warehouses.length > 0) return false;
  if (message.fill === 'backorder' && message.round > 1) return false;
  return message.lines.every(({ isbn, quantity, sns, grades }) => {
    const pool = stock.pool(stock.poolIdFor(message, isbn));
    return (
      !(pool instanceof LoadedPool) || (sns.length + grades.length === 0 && !pool.grades && pool.canServe(quantity))
    );
  });
}
