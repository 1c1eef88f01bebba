// What left the warehouse, which need not be what an order named. Matching exchanges the copies, and says what came of it.
import { required } from '../../../src/collections.js';
import type { Copies, Doubted, Exchange, Exchanged, Settled } from '../../../src/contract/types.js';
import { hasLeft, isFilled, isMakingGood, isTravelling, lackOf, openFlagsOf, type RequestLine } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesIn, copiesOf, keptIn, snsIn, takesGrade, withCopies } from './copies.js';
import type { PlacedCopy } from './copies.js';
import { SUBSTITUTED } from './events.js';
import { partAt, recall, updatePart } from './parts.js';
import { loseCopies } from './setbacks.js';

export function settleShipments(context: RequestContext): void {
  const { request } = context;
  request.parts.forEach(({ news, left }, index) => {
    // Which places an earlier shipment has filled must be known before the next is counted.
    if (news.length > 0 && (left.length === 0 || request.awaitedSettlements === 0)) ship(context, index);
  });
}

function addFlags(context: RequestContext, index: number, flags: string[]): void {
  if (flags.length > 0)
    updatePart(context, index, { flags: [...new Set([...(partAt(context, index).flags ?? []), ...flags])] });
}

function ship(context: RequestContext, index: number): void {
  const part = partAt(context, index);
  const shipments = part.news.flatMap((news) => news.shipments);
  const final = part.news.some((news) => news.final);
  const [leftBefore, leftNow] = [new Set(part.left), new Set(snsIn(shipments))];
  const places = [...part.copies, ...copiesByIsbn(part.lost)].map(({ isbn, sns }) => ({
    isbn,
    sns: sns.filter((sn) => !leftBefore.has(sn)),
  }));
  const own = new Set(snsIn(places));
  const books = [...places, ...part.news.flatMap((news) => news.copies)].filter(({ sns }) => sns.length > 0);
  for (const { key, items } of context.byPartition(books)) {
    const here = new Set(snsIn(items));
    const shares = shipments.map((shipment) => ({ ...shipment, sns: shipment.sns.filter((sn) => here.has(sn)) }));
    context.ship(key, index, {
      shipments: shares.filter((share) => share.sns.length > 0),
      substitutes: [...here].filter((sn) => !own.has(sn)),
      missing: [...here].filter((sn) => !leftNow.has(sn)),
      final,
    });
  }
  const carriers = new Map(
    [...part.tracking, ...shipments].map(({ trackingNumber, carrier }) => [trackingNumber, carrier ?? null]),
  );
  const tracking = [...carriers].flatMap(([trackingNumber, carrier]) =>
    trackingNumber ? { trackingNumber, carrier } : [],
  );
  updatePart(context, index, {
    news: [],
    tracking,
    ...(final ? { status: 'shipped', left: [] } : { left: [...part.left, ...leftNow] }),
  });
  addFlags(
    context,
    index,
    part.news.flatMap((news) => news.flags),
  );
}

export function onSettled(context: RequestContext, { part: index, missing, flags }: Settled): void {
  const { request } = context;
  if (request.awaitedSettlements === 0) return;
  if (index !== null) addFlags(context, index, flags);
  if (index !== null && missing.length > 0) {
    loseCopies(context, index, missing);
    const { packageId, status } = updatePart(context, index, {
      missing: partAt(context, index).missing.concat(missing),
    });
    const earlier = request.compensations.find(
      ({ action, part, outcome }) => action === 'quarantine-copies' && part === index && outcome === 'pending',
    );
    request.compensations = request.compensations.filter((other) => other !== earlier);
    context.compensate({
      action: 'quarantine-copies',
      cause: status === 'refused' ? 'platform-refused' : 'short-shipment',
      part: index,
      packageId,
      copies: missing.length + (earlier?.copies ?? 0),
    });
  }
  if (--request.awaitedSettlements > 0) return;
  context.finishCompensations('done', ({ action }) => action === 'release-copies' || action === 'quarantine-copies');
  if (index === null || request.givenUp || openFlagsOf(request).length === 0) return;
  context.announce({
    reason: 'unidentified-copy',
    detail: 'A copy has left that we cannot identify. An operator must resolve its flag.',
  });
}

/** The copy may have left in its order, so that is queried first. */
export function onDoubted({ request, out }: RequestContext, { news }: Doubted): void {
  const hasIt = ({ isbn, sns }: Copies) => isbn === news.isbn && sns.includes(news.sn);
  const packageId = request.parts.findLast((it) => it.status !== 'released' && it.copies.some(hasIt))?.packageId;
  out.push(
    packageId
      ? { to: 'dispatch', key: packageId, value: { kind: 'CheckOrder', packageId, movements: [news] } }
      : { to: 'matching', key: news.isbn, value: { kind: 'Reported', news, isChecked: true, leftFor: null } },
  );
}

export function onExchanged(context: RequestContext, { swaps, part: shipped, reason }: Exchanged): void {
  const { request } = context;
  const { terms, change, acquisition } = request;
  const lines = request.lines.concat(acquisition?.lines ?? []);
  const lineOf = new Map(lines.flatMap((line) => line.sns.map((sn) => [sn, line])));
  const partOf = new Map(request.parts.flatMap((part, index) => keptIn(part).map((sn) => [sn, index])));
  const edits = new Map<RequestLine, Edits>();
  const partEdits = new Map<number, Edits>();
  const exchanges: Exchange[] = [];

  // All swaps name the copies as they were before the first, so the lines are rewritten afterwards.
  for (const swap of swaps) {
    const { isbn, sn, by, left } = swap;
    // The copy that a part lost may have left in another part of the same request.
    const vacant = left && shipped !== null && partOf.get(sn) !== shipped ? partAt(context, shipped).lost : [];
    // A place that lost several copies in turn is named by the first, which the part has forgotten.
    const refills =
      vacant.find((it) => it.sn === sn || it.offered === sn) ??
      vacant.find((it) => it.isbn === isbn && !partOf.has(sn));
    const index = refills ? (shipped ?? undefined) : partOf.get(sn);
    const place = refills ? `\n${sn}` : sn;
    const part = index === undefined ? null : partAt(context, index);
    const hasRoom = (line: RequestLine) =>
      line.isbn === isbn && lackOf(line) > [...(edits.get(line)?.keys() ?? [])].filter((it) => !lineOf.has(it)).length;
    const lacking = refills ? request.lines.filter(hasRoom) : [];
    const line = lineOf.get(place) ?? lacking.find((line) => takesGrade(line, by?.grade ?? null)) ?? lacking[0];
    // A copy that is being released takes its replacement with it.
    if (!line || (!part && request.ending)) continue;

    const isFinal = left || part?.status === 'shipped' || (by !== null && part?.left.includes(by.sn));
    const suits =
      by && takesGrade(line, by.grade) && !line.named.includes(sn) && (terms.supplier ?? by.supplier) === by.supplier;
    const kept = by && (isFinal || suits) ? { isbn, ...by } : null;
    if (by && !kept) context.giveBack([{ isbn, sns: [by.sn] }], SUBSTITUTED);
    if (kept && part?.packageId && !takesGrade(line, kept.grade)) flagGrade(context, part.packageId, line, kept);
    editsOf(edits, line).set(place, kept);
    // A request that is still being matched for the first time has been promised nothing.
    const wasPromised = request.state !== 'matching' || isMakingGood(request);
    const isItsOwn = request.lines.includes(line) || (change?.command.kind === 'Amend' && change.phase === 'recalling');
    if (!kept && wasPromised && isItsOwn) request.setback = { reason, detail: null };
    exchanges.push({ isbn, sn, by: kept?.sn ?? null });
    if (index === undefined || !part) {
      if (!kept && (!change || request.lines.includes(line))) matchAgain(context, [swap]);
      continue;
    }
    const lost = kept
      ? part.lost.filter((it) => it !== refills)
      : [...part.lost, { isbn, sn, offered: by?.sn ?? null }];
    updatePart(context, index, { lost });
    editsOf(partEdits, index).set(place, kept);
    // Its order names a copy that has gone.
    if (!left && isTravelling(part) && !hasLeft(part) && part.recall === null) recall(context, index, reason);
  }

  const edited = (line: RequestLine) => {
    const own = edits.get(line);
    if (!own) return line;
    const after = withCopies(line, applied(own, copiesOf([line], terms)), terms);
    const excused = [...own].flatMap(([place, by]) =>
      by ? line.named.filter((sn) => sn === place.trimStart() && sn !== by.sn) : [],
    );
    if (excused.length > 0) after.excused = [...(line.excused ?? []), ...excused];
    const hasLost = after.sns.length < line.sns.length && request.state !== 'backordered';
    const shortage = hasLost || isFilled(after) ? null : line.shortage;
    return { ...after, shortage: shortage && { ...shortage, missing: lackOf(after) } };
  };
  request.lines = request.lines.map(edited);
  if (acquisition) request.acquisition = { ...acquisition, lines: acquisition.lines.map(edited) };
  for (const [index, own] of partEdits) {
    updatePart(context, index, { copies: copiesByIsbn(applied(own, copiesIn(partAt(context, index).copies))) });
  }
  if (exchanges.length > 0 && request.state !== 'matching') context.announce({ reason, exchanges });
}

/** By SN, the copy that takes its place, if any. An empty place has a key that no SN can be. */
type Edits = Map<string, PlacedCopy | null>;

function editsOf<Key>(all: Map<Key, Edits>, key: Key): Edits {
  return all.get(key) ?? required(all.set(key, new Map()).get(key), 'edits');
}

function applied<Copy extends { sn: string }>(edits: Edits, copies: Copy[]): (Copy | PlacedCopy)[] {
  const rest = new Map(edits);
  const edited = copies.flatMap<Copy | PlacedCopy>((copy) =>
    rest.delete(copy.sn) ? (edits.get(copy.sn) ?? []) : copy,
  );
  // These take the places of copies that were lost earlier.
  return edited.concat([...rest.values()].flatMap((by) => by ?? []));
}

function flagGrade(
  { out, request }: RequestContext,
  packageId: string,
  { grades = [] }: RequestLine,
  { sn, grade }: PlacedCopy,
): void {
  const detail = `Request ${request._id} asked for ${grades.join(' or ')}, and a copy that is ${grade ?? 'ungraded'} left: tell the buyer.`;
  out.push({
    to: 'dispatch',
    key: packageId,
    value: { kind: 'Flagged', packageId, reason: 'other-grade', detail, sns: [sn] },
  });
}
