// Which physical copies leave for the ones that an order names.
import { groupBy } from '../../src/collections.js';
import { happens, type OrderState, type Random } from './order.js';

/** A copy that the warehouse has taken in and not written off, whether or not it has left since. */
export interface ShelfCopy {
  sn: string;
  isbn: string;
  warehouse: string;
  condition: string;
  /** How often it came back after it had shipped. */
  returns: number;
}

export interface Stockroom {
  copiesOf(isbns: string[]): ShelfCopy[];
  /** The stays that have ended, of all orders. */
  gone: ReadonlySet<string>;
}

/** Names one stay of a copy on the shelf. A stay ends once, so a copy leaves again only after it came back. */
export function stayOf({ sn, returns }: Pick<ShelfCopy, 'sn' | 'returns'>): string {
  return `${returns}:${sn}`;
}

/**
 * The SNs that leave for `named`, which it notes in the draft's `picks`. A picker takes a like copy by chance, and
 * whenever the named one has left. When none is there, the shipment is short.
 */
export function pick(state: OrderState, named: string[], stockroom: Stockroom, random: Random): string[] {
  const items = state.order?.items ?? [];
  const copies = stockroom.copiesOf([...new Set(items.map(({ isbn }) => isbn))]);
  const bySn = new Map(copies.map((copy) => [copy.sn, copy]));
  const likes = groupBy(copies, kindOf);
  const ordered = new Set(items.map(({ sn }) => sn));
  const picks = new Set(state.picks);
  const isThere = (stay: string) => !picks.has(stay) && !stockroom.gone.has(stay);

  function choose(sn: string) {
    const copy = bySn.get(sn);
    const own = copy ?? { sn, returns: 0 };
    const itself = isThere(stayOf(own)) ? own : null;
    if (!copy || (itself && !happens(state.settings.substitute, random))) return itself;
    const others = likes.get(kindOf(copy))!.filter((other) => !ordered.has(other.sn) && isThere(stayOf(other)));
    // The last resort is a copy that this order has passed over.
    const [passedOver = null] = itself ? [] : spared.filter((it) => kindOf(it) === kindOf(copy) && isThere(stayOf(it)));
    return others[Math.floor(random() * others.length)] ?? itself ?? passedOver;
  }

  const toCome = new Set([...named, ...state.steps.flatMap((step) => (step.kind === 'ship' ? step.sns : []))]);
  const spared = copies.filter(({ sn }) => ordered.has(sn) && !toCome.has(sn));
  const leaving = named.flatMap((sn) => {
    const chosen = choose(sn);
    if (chosen) picks.add(stayOf(chosen));
    if (chosen?.sn !== sn && bySn.has(sn)) spared.push(bySn.get(sn)!);
    return chosen ? [chosen.sn] : [];
  });
  state.picks = [...picks];
  return leaving;
}

function kindOf({ isbn, warehouse, condition }: ShelfCopy): string {
  return `${isbn}/${condition}/${warehouse}`;
}
