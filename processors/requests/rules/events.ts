import { chunked, groupBy, sumOf } from '../../../src/collections.js';
import type { EventLine, EventPackage, OutboundEvent, Tracking } from '../../../src/contract/types.js';
import { stillStands, type Notice, type Request } from '../request.js';
import { cancelledCopies, visibleLines } from './copies.js';

/** One unit is an SN or as much other text. So many keep a part well under Kafka's default limit of 1 MB. */
const UNITS_PER_PART = 5_000;
const ITEMS_PER_PIECE = 500;

export const SUBSTITUTED = 'substituted';
export const MOVED = 'moved';
export const PARTLY_CANCELLED = 'partly-cancelled';

type Lists = Pick<OutboundEvent, 'lines' | 'packages' | 'exchanges' | 'sns' | 'cancelledSns'>;

/** With these reasons, the request has other copies than before. */
const NEW_COPIES = new Set<string | null>([SUBSTITUTED, MOVED, 'copy-withdrawn', 'short-shipment', 'platform-refused']);
const WITH_LINES = new Set<Notice['type']>(['backordered', 'reserved', 'rejected', 'shipped', 'partially-shipped']);

/** The records that publish a notice: one, unless it lists very many copies. */
export function eventsFor(
  request: Request,
  notice: Notice,
  epoch: number,
  inReplyTo: string | null = null,
): OutboundEvent[] {
  // An answer from before the reserve may go to another team that happened on the same request id.
  const own = request.state !== 'unknown' && notice.source === request.terms.source;
  const aboutState = notice.type === notice.state;
  const hasNewLines = aboutState && (notice.command === 'amend' || NEW_COPIES.has(notice.reason) || notice.exchanges);
  const endsShort = notice.type === 'cancelled' && request.givenUp !== 'cancel' && request.givenUp !== 'ending';
  const hasLines =
    WITH_LINES.has(notice.type) || endsShort || Boolean(hasNewLines) || notice.reason === PARTLY_CANCELLED;
  const pieces = split({
    lines: hasLines ? visibleLines(request) : [],
    packages: notice.parcel ? [notice.parcel] : aboutState ? packagesOf(request) : [],
    exchanges: notice.exchanges ?? [],
    sns: notice.sns ?? [],
    cancelledSns: hasLines ? cancelledCopies(request) : [],
  });
  const metadata = own ? Object.fromEntries(request.terms.metadata.map(({ key, value }) => [key, value])) : {};
  // Versions go back when a backup is restored without the changelog. The epoch keeps ids apart.
  const id = `${request._id}/${epoch}.${notice.version}`;
  return pieces.map(({ lines, packages, exchanges, sns, cancelledSns }, index) => ({
    eventId: `${id}.${index + 1}`,
    requestId: request._id,
    version: notice.version,
    type: notice.type,
    state: notice.state,
    attempt: notice.attempt,
    at: notice.at,
    source: notice.source,
    businessType: own ? request.terms.businessType : null,
    command: notice.command,
    commandId: notice.commandId,
    reason: notice.reason,
    detail: notice.detail,
    lines,
    packages,
    exchanges,
    sns,
    cancelledSns,
    paused: own ? (notice.paused ?? null) : null,
    inReplyTo,
    traceparent: null,
    metadata,
    part: index + 1,
    parts: pieces.length,
  }));
}

export function packagesOf({ parts }: Request): EventPackage[] {
  return parts.flatMap(({ status, packageId, orderId, warehouse, tracking }) =>
    packageId && stillStands(status) ? [withTracking({ packageId, orderId, warehouse }, tracking)] : [],
  );
}

export function withTracking(
  { packageId, orderId, warehouse }: Pick<EventPackage, 'packageId' | 'orderId' | 'warehouse'>,
  shipments: Tracking[],
): EventPackage {
  return {
    packageId,
    orderId,
    warehouse,
    trackingNumbers: shipments.map(({ trackingNumber }) => trackingNumber),
    shipments,
  };
}

const weighLine = ({ sns, grades, shortage }: EventLine) =>
  1 + sns.length * (grades.length > 0 ? 2 : 1) + 4 * (shortage?.refusedSns.length ?? 0);

function weigh({ lines, packages, exchanges, sns, cancelledSns }: Lists): number {
  const ofPackages = sumOf(packages, ({ shipments }) => 4 + 6 * shipments.length);
  return sumOf(lines, weighLine) + ofPackages + 3 * exchanges.length + sns.length + cancelledSns.length;
}

function split(all: Lists): Lists[] {
  if (weigh(all) <= UNITS_PER_PART) return [all];
  const none: Lists = { lines: [], packages: [], exchanges: [], sns: [], cancelledSns: [] };
  const pieces = [
    ...all.lines.flatMap(splitLine).map((line) => ({ ...none, lines: [line] })),
    ...all.packages.flatMap(splitPackage).map((item) => ({ ...none, packages: [item] })),
    ...chunked(all.exchanges, ITEMS_PER_PIECE).map((exchanges) => ({ ...none, exchanges })),
    ...chunked(all.sns, ITEMS_PER_PIECE).map((sns) => ({ ...none, sns })),
    ...chunked(all.cancelledSns, ITEMS_PER_PIECE).map((cancelledSns) => ({ ...none, cancelledSns })),
  ];
  return chunked(pieces, UNITS_PER_PART, weigh).map((some) => ({
    lines: some.flatMap(({ lines }) => lines),
    packages: some.flatMap(({ packages }) => packages),
    exchanges: some.flatMap(({ exchanges }) => exchanges),
    sns: some.flatMap(({ sns }) => sns),
    cancelledSns: some.flatMap(({ cancelledSns }) => cancelledSns),
  }));
}

function splitLine(line: EventLine): EventLine[] {
  const { shortage } = line;
  const sns = chunked(line.sns, ITEMS_PER_PIECE);
  const gradeOf = new Map(line.grades.flatMap(({ grade, sns }) => sns.map((sn) => [sn, grade])));
  const gradesOf = (some: string[]) =>
    [...groupBy(some, (sn) => gradeOf.get(sn))].flatMap(([grade, sns]) => (grade ? { grade, sns } : []));
  const refused = chunked(shortage?.refusedSns ?? [], ITEMS_PER_PIECE);
  return Array.from({ length: Math.max(1, sns.length, refused.length) }, (_, index) => ({
    ...line,
    sns: sns[index] ?? [],
    grades: gradesOf(sns[index] ?? []),
    shortage: shortage && { ...shortage, refusedSns: refused[index] ?? [] },
  }));
}

function splitPackage(item: EventPackage): EventPackage[] {
  const pieces = chunked(item.shipments, ITEMS_PER_PIECE);
  return pieces.length > 1 ? pieces.map((shipments) => withTracking(item, shipments)) : [item];
}
