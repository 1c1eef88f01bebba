import { chunked, groupBy, sumOf } from '../../../src/collections.js';
import type { EventLine, EventPackage, Exchange, OutboundEvent, Tracking } from '../../../src/contract/types.js';
import type { Notice, Request } from '../request.js';
import { visibleLines } from './copies.js';

/** One unit is an SN or as much other text. So many keep a part well under Kafka's default limit of 1 MB. */
const UNITS_PER_PART = 5_000;
const ITEMS_PER_PIECE = 500;

export const SUBSTITUTED = 'substituted';

const WITH_LINES = new Set<Notice['type']>(['backordered', 'reserved', 'rejected', 'shipped', 'partially-shipped']);

/** The records that publish a notice: one, unless it lists very many copies. */
export function eventsFor(
  request: Request,
  notice: Notice,
  epoch: number,
  inReplyTo: string | null = null,
): OutboundEvent[] {
  // A refusal may go to another team that happened on the same request id. It learns nothing of this request.
  const own = request.state !== 'unknown' && notice.source === request.terms.source;
  const aboutState = notice.type === notice.state;
  const hasNewLines = aboutState && (notice.command === 'amend' || notice.reason === SUBSTITUTED || notice.exchanges);
  const lines = WITH_LINES.has(notice.type) || hasNewLines ? visibleLines(request) : [];
  const pieces = split(lines, aboutState ? packagesOf(request) : [], notice.exchanges ?? []);
  const metadata = own ? Object.fromEntries(request.terms.metadata.map(({ key, value }) => [key, value])) : {};
  // Versions go back when a backup is restored without the changelog. The epoch keeps ids apart.
  const id = `${request._id}/${epoch}.${notice.version}`;
  return pieces.map(({ lines, packages, exchanges }, index) => ({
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
    paused: own ? (notice.paused ?? null) : null,
    inReplyTo,
    metadata,
    part: index + 1,
    parts: pieces.length,
  }));
}

export function packagesOf({ parts }: Request): EventPackage[] {
  return parts.flatMap(({ status, packageId, orderId, warehouse, tracking }) =>
    packageId && status !== 'released' ? [withTracking({ packageId, orderId, warehouse }, tracking)] : [],
  );
}

function withTracking(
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

function weigh(item: EventLine | EventPackage | Exchange): number {
  if ('by' in item) return 3;
  if ('packageId' in item) return 4 + 6 * item.shipments.length;
  return 1 + item.sns.length * (item.grades.length > 0 ? 2 : 1) + 4 * (item.shortage?.refusedSns.length ?? 0);
}

function split(
  lines: EventLine[],
  packages: EventPackage[],
  exchanges: Exchange[],
): Pick<OutboundEvent, 'lines' | 'packages' | 'exchanges'>[] {
  if (sumOf(lines, weigh) + sumOf(packages, weigh) + sumOf(exchanges, weigh) <= UNITS_PER_PART)
    return [{ lines, packages, exchanges }];
  const items = [...lines.flatMap(splitLine), ...packages.flatMap(splitPackage), ...exchanges];
  return chunked(items, UNITS_PER_PART, weigh).map((chunk) => ({
    lines: chunk.filter((item) => 'sns' in item),
    exchanges: chunk.filter((item) => 'by' in item),
    packages: chunk.filter((item) => 'packageId' in item),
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
