// A copy that leaves after its order has closed short takes its place back, if its replacement can still be stopped.
import type { ShippedLate } from '../../../src/contract/types.js';
import { hasEnded, hasLeft, isTravelling, owedOf } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesIn, unpackedCopies, withoutCopies } from './copies.js';
import { announceParcel, isRecalling, partAt, recall, updatePart } from './parts.js';

const LATE = 'late-shipment';

export function onShippedLate(context: RequestContext, late: ShippedLate): void {
  context.request.late = [...context.request.late, late];
}

/** Says whether it has got on with the first that waits. */
export function settleLate(context: RequestContext): boolean {
  const { request } = context;
  const [late, ...rest] = request.late;
  if (!late) return false;
  const isLive = late.attempt === request.attempt && !hasEnded(request.state);
  if (isLive && (request.change ?? request.acquisition ?? (request.awaitedSettlements > 0 || isRecalling(request))))
    return false;
  const outcome = isLive ? makeRoom(context, late) : 'too-late';
  if (outcome === 'recalling') return false;
  request.late = rest;
  if (outcome === 'room') accept(context, late);
  else flag(context, late);
  return true;
}

function makeRoom(context: RequestContext, { isbn, sn }: ShippedLate): 'room' | 'recalling' | 'too-late' {
  const { request } = context;
  const lines = request.lines.filter((line) => line.isbn === isbn);
  // The copy that left may be the very one that was matched as the replacement.
  const isOwn = lines.some(({ sns }) => sns.includes(sn));
  if (!isOwn && lines.some(owedOf)) return 'room';
  // Of several lines for one book, nothing tells whose replacement to stop.
  const mayGo = (copy: { isbn: string; sn: string }) =>
    isOwn ? copy.sn === sn : copy.isbn === isbn && lines.length === 1 && !lines[0]?.named.includes(copy.sn);
  const spare = unpackedCopies(request).findLast(mayGo);
  if (spare) {
    request.lines = withoutCopies(request, new Set([spare.sn]));
    context.giveBack([{ isbn, sns: [spare.sn] }], LATE);
    return 'room';
  }
  for (const [index, { status, copies, count }] of request.parts.entries()) {
    const cancelled = status === 'released' && copiesIn(copies).findLast(mayGo);
    if (!cancelled) continue;
    request.lines = withoutCopies(request, new Set([cancelled.sn]));
    const others = copiesIn(copies).filter(({ sn }) => sn !== cancelled.sn);
    updatePart(context, index, { copies: copiesByIsbn(others), count: count - 1 });
    return 'room';
  }
  const index = request.parts.findLastIndex(
    (part) => isTravelling(part) && !hasLeft(part) && part.cancelRefusal === null && copiesIn(part.copies).some(mayGo),
  );
  if (index < 0) return 'too-late';
  recall(context, index, LATE);
  return 'recalling';
}

/** Matching takes it for a copy that fills an empty place. */
function accept(context: RequestContext, { part: index, isbn, sn, trackingNumber, carrier }: ShippedLate): void {
  const part = partAt(context, index);
  const shipment = { trackingNumber, carrier, sns: [sn] };
  const vacant = part.lost.findIndex((it) => it.isbn === isbn);
  const isKnown = trackingNumber === null || part.tracking.some((it) => it.trackingNumber === trackingNumber);
  updatePart(context, index, {
    lost: [...part.lost.filter((_, at) => at !== vacant), { isbn, sn, offered: null }],
    count: part.count + Number(vacant < 0),
    missing: part.missing.filter((other) => other !== sn),
    tracking: isKnown ? part.tracking : [...part.tracking, { trackingNumber, carrier }],
  });
  announceParcel(context, part, shipment);
  context.ship(isbn, index, { shipments: [shipment], substitutes: [sn], missing: [sn] });
  if (!context.request.ending) matchAgain(context, [{ isbn }]);
}

/** Matching writes the copy off, and tells an operator. */
function flag({ request, out }: RequestContext, { attempt, packageId, isbn, sn }: ShippedLate): void {
  out.push({ to: 'matching', key: isbn, value: { kind: 'Departed', packageId, sn, partitions: null } });
  if (attempt === request.attempt && hasEnded(request.state)) request.givenUp = LATE;
}
