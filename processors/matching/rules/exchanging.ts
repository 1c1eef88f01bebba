// The warehouse shipped other copies than an order named. Its word on what has left wins.
import { groupBy, required } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Departed, Ship, Shipment, Swap } from '../../../src/contract/types.js';
import { warehousesOf, type Copy, type HeldCopy, type Hold } from '../records.js';
import { SUBSTITUTED, type StockContext } from './context.js';
import type { Holding } from './stock.js';

/** Room for one copy in a part. It has none when its own left in another order and nothing took its place. */
export interface Place {
  sn: string;
  held: HeldCopy | undefined;
}

/** Each attempt hears once of all that one shipment changed for it. */
class News {
  private readonly swaps = new Map<Hold, Swap[]>();

  add(hold: Hold, { _id: sn, isbn }: Copy, by: Copy | null, left: boolean): void {
    const replacement = by && { sn: by._id, warehouse: by.warehouse, grade: by.grade ?? null, supplier: by.supplier };
    this.swaps.set(hold, [...(this.swaps.get(hold) ?? []), { isbn, sn, by: replacement, left }]);
  }

  send(context: StockContext, ship: Ship | null): void {
    for (const [{ requestId, attempt }, swaps] of this.swaps) {
      const part = ship && swaps.some(({ left }) => left) ? ship.part : null;
      context.reply({ kind: 'Exchanged', requestId, attempt, part, swaps, reason: SUBSTITUTED });
    }
  }
}

/** Gives each copy that left the place of one that stayed, where it fits. Returns the places that are still open. */
export function exchange(
  context: StockContext,
  hold: Hold,
  ship: Ship,
  places: Place[],
  left: Map<string, Shipment>,
): Place[] {
  const { stock } = context;
  const { packageId } = ship;
  const copyOf = (sn: string) => required(stock.copy(sn), 'copy of a shipment');
  const open = groupBy(places, ({ sn }) => copyOf(sn).isbn);
  const news = new News();

  // A copy that went bad or missing may have left after all. After that one, a copy of the same grade has the first right.
  const rights: ((copy: Copy, other: Copy) => boolean)[] = [
    (copy, other) => copy === other,
    (copy, other) => copy.condition === hold.condition && (copy.grade ?? null) === (other.grade ?? null),
    (copy) => copy.condition === hold.condition,
  ];
  for (const mayReplace of rights) {
    for (const [sn, shipment] of left) {
      const copy = copyOf(sn);
      if (stock.statusOf(copy) === 'shipped') continue;
      const candidates = open.get(copy.isbn) ?? [];
      const index = candidates.findIndex((place) => mayReplace(copy, copyOf(place.sn)));
      const [place] = index < 0 ? [] : candidates.splice(index, 1);
      if (!place) continue;
      left.delete(sn);
      if (!warehousesOf(hold).includes(copy.warehouse)) hold.warehouses = [...warehousesOf(hold), copy.warehouse];

      const stayed = copyOf(place.sn);
      const loser = takeOffSale(context, copy, stayed._id);
      if (place.held) takeOffSale(context, stayed, sn);
      const particulars = { ...shipment, packageId, reason: SUBSTITUTED, exchangedWith: stayed._id };
      context.settle(hold, context.reserve(hold, copy, [stayed._id]), 'shipped', particulars);
      if (copy.condition !== hold.condition)
        context.flag(packageId, sn, `A copy left that is ${copy.condition}: tell the buyer.`, 'other-grade');
      news.add(hold, stayed, copy, true);
      const heir = place.held && stayed.warehouse === copy.warehouse ? loser : null;
      if (loser) news.add(loser.hold, copy, heir && stayed, false);
      // Its request judges whether the copy will do, and gives it back if not.
      if (heir) context.reserve(heir.hold, stayed, [...(heir.copy.replaces ?? []), sn]);
      else if (place.held) stock.list(stayed);
    }
  }
  for (const sn of left.keys()) writeOff(context, copyOf(sn), packageId, news);
  news.send(context, ship);
  return [...open.values()].flat();
}

/** Of an SN that was unknown, only the owner of its book takes note, and only if its receive missed the departure. */
export function onDeparted(context: StockContext, departed: Departed): void {
  const { sn, packageId, partitions } = departed;
  const copy = context.stock.copy(sn);
  if (partitions !== null && (!copy || copy.writtenOff || !isOwner(context.partition, departed, copy))) return;
  const news = new News();
  writeOff(context, required(copy, 'copy of a shipment'), packageId, news);
  news.send(context, null);
}

export function isOwner(partition: number, { partitions }: Departed, { isbn }: Copy): boolean {
  return partitions === null || partitionOf(isbn, partitions) === partition;
}

/** Takes a copy out of its pool and its hold. Returns the holding of an attempt that counted on it. */
function takeOffSale(context: StockContext, copy: Copy, exchangedWith: string | null): Holding | null {
  const { stock } = context;
  const holding = stock.holding(copy._id);
  const status = stock.statusOf(copy);
  if (copy.writtenOff) stock.overrule(copy);
  if (status === 'available') {
    stock.unlist(copy);
    return null;
  }
  if (holding) stock.unhold(holding.hold, [holding.copy]);
  else stock.saveCopy(Object.assign(copy, { writtenOff: false }));
  context.logMoved(status === 'held' ? 'released' : 'restored', copy, holding, { reason: SUBSTITUTED, exchangedWith });
  return status === 'held' ? holding : null;
}

/** For a copy that left with no place to take. */
function writeOff(context: StockContext, copy: Copy, packageId: string, news: News): void {
  const { stock } = context;
  const status = stock.statusOf(copy);
  const what = `The platform shipped a copy (${copy.isbn}, ${copy.condition}, ${copy.warehouse}) that the order had no place for.`;
  stock.overrule(copy);
  if (status === 'shipped' || status === 'written-off') {
    return context.flag(
      packageId,
      copy._id,
      `${what} It was ${status} already: ask the warehouse which copy really left. Resolving this sends what its requests lack.`,
    );
  }
  const loser = takeOffSale(context, copy, null);
  if (loser) news.add(loser.hold, copy, null, false);
  stock.saveCopy(Object.assign(copy, { writtenOff: true }));
  context.logMoved('written-off', copy, null, { packageId, reason: 'shipped-by-mistake' });
  context.flag(
    packageId,
    copy._id,
    `${what} It is written off: ask the recipient for it, and run \`outbound stock restore\` when it is back.`,
  );
}
