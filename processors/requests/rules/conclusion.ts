// What becomes of an attempt once matching has answered: it goes on, waits, makes do or is rejected.
import { hasParts, isFilled, isMakingGood, isTravelling, owedOf } from '../request.js';
import type { Request, RequestLine } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import { awaitsPacking, describeShortage, hasUnpacked, snsIn } from './copies.js';
import { deadlineIn } from './deadlines.js';
import { beginEnding } from './ending.js';
import { planGathering } from './moves.js';
import { allowedFor, isUnbound, warehousesInUse } from './routing.js';
import { explained, HOPELESS, seeks, withShortageWaived } from './wants.js';

export function conclude(context: RequestContext): void {
  const { request } = context;
  const { terms } = request;
  if (request.lines.every(isFilled)) return reserveIfTogether(context);
  if (isMakingGood(request) || terms.fill === 'partial')
    request.lines = request.lines.map((it) => explained(request, it));
  const { lines } = request;
  const reasons = lines.flatMap((line) => line.shortage?.reason ?? []);
  // All that it lacks is named copies, which nothing replaces.
  const isContent = terms.fill === 'backorder' && !request.givenUp && !seeks(request);
  if (isContent && (hasParts(request) || hasUnpacked(request))) return reserveIfTogether(context);
  if (terms.fill === 'backorder' && mayWait(context, reasons)) return backorder(context);
  if (isMakingGood(request)) return makeDo(context, reasons);
  switch (terms.fill) {
    case 'partial':
      request.lines = lines.map(withShortageWaived);
      return snsIn(lines).length > 0 ? reserve(context) : reject(context, reasons[0]);
    case 'backorder':
      return reject(context, reasons.find((reason) => HOPELESS.includes(reason)) ?? reasons[0]);
    case 'all':
      if (reasons.length > 0) return reject(context, reasons[0]);
      // It has lost a copy meanwhile.
      return matchAgain(context, lines.filter(owedOf));
  }
}

function mayWait({ request, warehouses }: RequestContext, reasons: string[]): boolean {
  const allowed = allowedFor(request, warehouses);
  const isBound = !request.terms.split && !isUnbound(request);
  const among = isBound ? warehousesInUse(request).slice(0, 1) : allowed;
  const hasWarehouse = among.some((warehouse) => !request.ruledOut.includes(warehouse));
  return hasWarehouse && seeks(request) && !reasons.some((reason) => HOPELESS.includes(reason));
}

function backorder(context: RequestContext): void {
  const { request } = context;
  request.deadline ??= deadlineIn(context, request.terms.backorderMs);
  if (request.state !== 'backordered') context.enter('backordered', shortageIn(context));
}

/** It ships what it has, unless it may not be split and another of its warehouses has everything. */
function makeDo(context: RequestContext, reasons: string[]): void {
  const { request } = context;
  if (request.terms.fill === 'backorder' && (seeks(request) || request.watches)) {
    // It must first leave its queues.
    Object.assign(request, { givenUp: request.givenUp ?? 'hopeless', watches: false });
    return matchAgain(context, request.lines);
  }
  if (!hasParts(request) && (!hasUnpacked(request) || isScattered(request))) {
    if (request.givenUp !== 'backorder-deadline') return reject(context, reasons[0]);
    return beginEnding(context, { state: 'expired', reason: request.givenUp, detail: null, cancel: null });
  }
  if (!request.terms.split && isUnbound(request) && hasUnpacked(request) && seeks(request)) planGathering(context);
  reserve(context);
}

/** Only a backorder takes copies in several warehouses when it may not be split. */
function isScattered(request: Request): boolean {
  const { split, fill } = request.terms;
  return !split && fill === 'backorder' && isUnbound(request) && warehousesInUse(request).length > 1;
}

function reserveIfTogether(context: RequestContext): void {
  const { request } = context;
  if (isScattered(request) !== request.watches) {
    request.watches = !request.watches;
    return matchAgain(context, request.lines);
  }
  if (!request.watches) return reserve(context);
  backorder(context);
  planGathering(context);
}

function reserve(context: RequestContext): void {
  const { request } = context;
  const asked = (request.holdUntil ?? 0) - deadlineIn(context, 0);
  request.deadline = deadlineIn(context, asked > 0 ? asked : request.terms.holdMs);
  request.obstacles = [];
  request.reservedAt ??= context.now;
  if (awaitsPacking(request)) return context.enter('reserved', shortageIn(context));
  // Its parts say which state it is in.
  Object.assign(request, { state: 'reserved', deadline: null });
  if (request.setback && request.parts.some(isTravelling)) context.announce({ reason: request.setback.reason });
}

/** Only when there is more to say than the lines do. */
function shortageIn({ request, warehouses }: RequestContext) {
  const isTelling = ({ shortage, elsewhere }: RequestLine) =>
    shortage !== null && (elsewhere !== undefined || shortage.reason === 'unknown-warehouse');
  if (!request.lines.some(isTelling)) return {};
  return { detail: describeShortage(request.lines, allowedFor(request, warehouses), warehouses) };
}

function reject(context: RequestContext, reason = 'out-of-stock'): void {
  const { request, warehouses } = context;
  const detail = describeShortage(request.lines, allowedFor(request, warehouses), warehouses);
  beginEnding(context, { state: 'rejected', reason, detail, cancel: null });
}
