// Sends a request's copies from another warehouse: out of one that is closed, or into the one that has them all.
import { groupBy } from '../../../src/collections.js';
import { emptied, hasLeft, isFilled, isTravelling, openFlagsOf } from '../request.js';
import type { Change, Move, Part, Request } from '../request.js';
import { beginAcquisition, endAcquisition, matchAgain, receive, tellDecided } from './acquisition.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesOf, snsIn, unpackedCopies, withoutCopies } from './copies.js';
import { MOVED } from './events.js';
import { isRecalling, recall } from './parts.js';
import { hasSentAny, usableFor, warehousesInUse } from './routing.js';
import { soughtOf } from './wants.js';

/** Tries each warehouse in turn for all that the request wants. */
export function planGathering(context: RequestContext): void {
  const inUse = warehousesInUse(context.request);
  context.request.moves = usableFor(context.request, context.warehouses).flatMap((warehouse): Move | [] => {
    const from = inUse.filter((other) => other !== warehouse);
    return from.length > 0 ? { kind: 'Move', from, warehouses: [warehouse], fills: true } : [];
  });
}

export function planMoveFrom(context: RequestContext, closed: string[]): void {
  const { request } = context;
  const inUse = warehousesInUse(request);
  const from = closed.filter((warehouse) => inUse.includes(warehouse));
  const others = usableFor(context.request, context.warehouses).filter((warehouse) => !closed.includes(warehouse));
  if (from.length === 0 || others.length === 0) return;
  const choices = request.terms.split ? [others] : others.map((warehouse) => [warehouse]);
  request.moves = choices.map((warehouses) => ({ kind: 'Move', from, warehouses, fills: false }));
}

const isMovable = (part: Part, { from }: Move) =>
  isTravelling(part) && from.includes(part.warehouse) && !hasLeft(part) && part.cancelRefusal === null;

/** A request that may not be split moves whole or not at all. */
const isPinned = ({ terms, parts }: Request, move: Move) =>
  !terms.split && parts.some((part) => hasSentAny(part) || (isTravelling(part) && !isMovable(part, move)));

/** Says whether it has taken the next move off the list. */
export function moveIfDue(context: RequestContext): boolean {
  const { request } = context;
  const { moves, state, change, ending, toMatch, awaitedSettlements, parts, lines } = request;
  const [move, ...rest] = moves;
  if (!move || change || ending || state === 'matching' || toMatch.length + awaitedSettlements > 0) return false;
  request.moves = rest;
  const copies = unpackedCopies(request).filter(({ warehouse }) => move.from.includes(warehouse));
  const leaving = new Set([
    ...copies.map(({ sn }) => sn),
    ...snsIn(parts.filter((it) => isMovable(it, move)).flatMap((it) => it.copies)),
  ]);
  const isNamed = lines.some(
    (line) => line.named.some((sn) => leaving.has(sn)) || (move.fills && soughtOf(request, line).named.length > 0),
  );
  const isOver = request.givenUp === 'cancel' || request.givenUp === 'ending' || openFlagsOf(request).length > 0;
  if (leaving.size === 0 || isNamed || isOver || isPinned(request, move)) return true;
  const wanted = lines.map((line) => {
    const quantity =
      line.sns.filter((sn) => leaving.has(sn)).length + (move.fills ? soughtOf(request, line).quantity : 0);
    return emptied({ ...line, quantity, named: [] });
  });
  request.change = { command: move, phase: 'acquiring' };
  beginAcquisition(
    context,
    wanted.filter(({ quantity }) => quantity > 0),
  );
  return true;
}

/** The new copies are held before any order is withdrawn, so a move never leaves a request with less. */
export function advanceMove(context: RequestContext, move: Move, { phase }: Change): void {
  const { request } = context;
  const added = request.acquisition?.lines ?? [];
  if (!added.every(isFilled)) return dropMove(context);
  if (phase === 'acquiring') {
    request.change = { command: move, phase: 'recalling' };
    request.parts.forEach((part, index) => isMovable(part, move) && recall(context, index, MOVED));
  }
  if (isRecalling(request) || request.awaitedSettlements > 0) return;
  const unpacked = groupBy(unpackedCopies(request), ({ warehouse }) => move.from.includes(warehouse));
  const leaving = unpacked.get(true) ?? [];
  if (leaving.length === 0 || isPinned(request, move)) return dropMove(context);

  context.giveBack(copiesByIsbn(leaving), MOVED);
  context.compensate({ action: 'release-copies', cause: MOVED, part: null, packageId: null, copies: leaving.length });
  const lines = withoutCopies(request, new Set(leaving.map(({ sn }) => sn)));
  request.lines = receive(
    context,
    lines,
    added.map(({ shortage, ...line }) => line),
  );
  Object.assign(request, { change: null, moves: [], watches: false });
  endAcquisition(context);
  const isWaiting = request.state === 'backordered';
  if (!isWaiting) request.obstacles = [];
  if (!isWaiting && !request.parts.some(isTravelling)) request.state = 'reserved';
  // A backorder must leave its queues.
  if (isWaiting) matchAgain(context, request.lines);
  const into = new Set(copiesOf(added, request.terms).map(({ warehouse }) => warehouse));
  context.announce({
    reason: MOVED,
    detail: `Copies in ${[...into].join(', ')} replace those in ${move.from.join(', ')}.`,
  });
}

/** Lets later backorders have the copies that this one heard of, once it has tried to gather. */
export function endLooking(context: RequestContext): void {
  const { looks, change, moves } = context.request;
  if (looks.length === 0 || (change ? change.command.kind === 'Move' : moves.length > 0)) return;
  tellDecided(
    context,
    looks.map((isbn) => ({ isbn })),
  );
  context.request.looks = [];
}

export function dropMove(context: RequestContext): void {
  context.request.change = null;
  context.giveBack(context.request.acquisition?.lines ?? [], 'amend-failed');
  endAcquisition(context);
}
