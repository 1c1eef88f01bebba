// Ends a hold: its copies go back on sale, leave the warehouse, or are found missing.
import { required } from '../../../src/collections.js';
import type { Release, Ship } from '../../../src/contract/types.js';
import { flagIdOf } from '../../../src/obstacles.js';
import { holdIdOf, type HeldCopy, type Hold } from '../records.js';
import { leaveQueues } from './backorders.js';
import type { StockContext } from './context.js';
import { exchange, type Place } from './exchanging.js';
import { restockIfBack } from './reports.js';
import { newHold } from './reserving.js';

/** The held copies by the SNs that a message may name them by: their own, and those whose place they took. */
function heldByName(hold: Hold): Map<string, HeldCopy> {
  const held = hold.copies.filter(({ status }) => status === 'held');
  const byName = new Map<string, HeldCopy>();
  for (const copy of held) if (copy.replaces) for (const sn of copy.replaces) byName.set(sn, copy);
  for (const copy of held) byName.set(copy.sn, copy);
  return byName;
}

function copiesToRelease(hold: Hold, { sns, except }: Release): HeldCopy[] {
  const byName = heldByName(hold);
  const named = new Set((sns ?? except).map((sn) => byName.get(sn)));
  return hold.copies.filter((copy) => copy.status === 'held' && named.has(copy) === (sns !== null));
}

export function onRelease(context: StockContext, release: Release): void {
  const { stock } = context;
  const { requestId, attempt, reason } = release;
  const hold = stock.holds.get(holdIdOf(release, context.partition));
  const released = hold ? copiesToRelease(hold, release) : [];
  if (hold) {
    if (release.sns === null) leaveQueues(stock, hold, hold.waitingFor);
    stock.unhold(hold, released);
    for (const held of released) {
      const copy = required(stock.copy(held.sn), 'held copy');
      stock.list(copy);
      context.logMoved('released', copy, { hold, copy: held }, { reason });
    }
  }
  context.reply({ kind: 'Settled', requestId, attempt, released: released.length, part: null, missing: [], flags: [] });
}

/** The SNs of the part, as its request knew them. */
function placesIn({ shipments, substitutes, missing }: Ship): string[] {
  const foreign = new Set(substitutes);
  return shipments.flatMap(({ sns }) => sns.filter((sn) => !foreign.has(sn))).concat(missing);
}

export function onShip(context: StockContext, ship: Ship): void {
  const { requestId, attempt, packageId, part } = ship;
  const holdId = holdIdOf(ship, context.partition);
  const hold =
    context.stock.holds.get(holdId) ??
    newHold(holdId, { ...ship, ...required(ship.terms, 'terms for a hold that has lost all its copies') });
  const left = new Map(ship.shipments.flatMap((shipment) => shipment.sns.map((sn) => [sn, shipment])));
  const byName = heldByName(hold);
  const open: Place[] = [];
  for (const sn of placesIn(ship)) {
    const held = byName.get(sn);
    const shipment = held && left.get(held.sn);
    if (shipment && left.delete(held.sn)) context.settle(hold, held, 'shipped', { ...shipment, packageId });
    else open.push({ sn: held?.sn ?? sn, held });
  }
  const isKnownAsGone = (sn: string) => context.stock.holding(sn)?.copy.status === 'shipped';
  const unfilled = left.size > 0 ? exchange(context, hold, ship, open, left) : open;
  // A copy that has since taken the place of a refused one is not to blame.
  const named = new Set(ship.missing);
  const isMissing = ({ sn }: HeldCopy) => ship.final && (!ship.isRefused || named.has(sn));
  const missing = unfilled.flatMap(({ held }) => held ?? []).filter(isMissing);
  const reason = ship.isRefused ? 'platform-refused' : 'short-shipment';
  for (const held of missing) context.settle(hold, held, 'quarantined', { packageId, reason });
  const flags = [...left.keys()].filter(isKnownAsGone).map((sn) => flagIdOf(packageId, 'foreign-sn', [sn]));
  context.reply({
    kind: 'Settled',
    requestId,
    attempt,
    released: 0,
    part,
    missing: missing.map(({ sn }) => sn),
    flags,
  });
  for (const { sns } of ship.shipments)
    for (const sn of sns) restockIfBack(context, required(context.stock.copy(sn), 'copy of a shipment'), packageId);
}
