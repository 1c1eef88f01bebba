// Ends a hold: its copies go back on sale, leave the warehouse, or are found missing.
import { required } from '../../../src/collections.js';
import type { Release, Ship, Shipment } from '../../../src/contract/types.js';
import { holdIdOf, listingOf, poolIdOf, type HeldCopy, type Hold } from '../records.js';
import type { StockContext } from './context.js';
import { serveBackorders } from './reserving.js';

export function copiesToRelease(hold: Hold, { sns }: Release): HeldCopy[] {
  const named = sns && new Set(sns);
  return hold.copies.filter((copy) => copy.status === 'held' && (!named || named.has(copy.sn)));
}

export function onRelease(context: StockContext, release: Release): void {
  const { stock } = context;
  const { requestId, attempt, reason } = release;
  const hold = stock.holds.get(holdIdOf(release, context.partition));
  const released = hold ? copiesToRelease(hold, release) : [];
  if (hold) {
    if (release.sns === null) leaveQueues(context, hold);
    stock.unclaim(hold, new Set(released.map((held) => held.sn)));
    const poolIds = new Set<string>();
    for (const held of released) {
      const copy = required(stock.copy(held.sn), 'held copy');
      stock.loadedPool(poolIdOf(copy)).add(listingOf(copy));
      context.logMoved('released', copy, { hold, copy: held }, { reason });
      poolIds.add(poolIdOf(copy));
    }
    for (const poolId of poolIds) serveBackorders(context, poolId);
  }
  context.reply({ kind: 'Settled', requestId, attempt, released: released.length });
}

function leaveQueues({ stock }: StockContext, hold: Hold): void {
  for (const isbn of hold.waitingFor) {
    const loaded = stock.loadedPool(stock.poolIdFor(hold, isbn));
    loaded.setBackorders(loaded.backorders.filter((backorder) => backorder.holdId !== hold._id));
    stock.changedLevels.add(loaded.pool._id);
  }
  hold.waitingFor = [];
}

/** Shipped and missing copies stay in their hold, so the unique index goes on refusing them to others. */
export function onShip(context: StockContext, ship: Ship): void {
  const { stock } = context;
  const { requestId, attempt, packageId } = ship;
  const hold = stock.holds.get(holdIdOf(ship, context.partition));
  const leave = (sn: string, status: 'shipped' | 'quarantined', shipment: Shipment | null) => {
    const holding = stock.holdings.get(sn);
    if (!holding || holding.hold !== hold || holding.copy.status !== 'held') return;
    Object.assign(holding.copy, { status, packageId, leftAt: context.now });
    stock.saveHold(hold);
    const reason = status === 'quarantined' ? 'short-shipment' : null;
    context.logHeld(status, hold, holding.copy, { ...shipment, packageId, reason });
  };
  for (const shipment of ship.shipments) for (const sn of shipment.sns) leave(sn, 'shipped', shipment);
  for (const sn of ship.missing) leave(sn, 'quarantined', null);
  context.reply({ kind: 'Settled', requestId, attempt, released: 0 });
}
