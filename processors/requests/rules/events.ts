import { chunked, sumOf } from '../../../src/collections.js';
import type { EventLine, EventPackage, OutboundEvent, Tracking } from '../../../src/contract/types.js';
import type { Notice, Request } from '../request.js';
import { visibleLines } from './copies.js';

/** One unit is an SN or as much other text. So many keep a part well under Kafka's default limit of 1 MB. */
const UNITS_PER_PART = 5_000;
const ITEMS_PER_PIECE = 500;

const WITH_LINES = new Set<Notice['type']>(['backordered', 'reserved', 'rejected', 'shipped', 'partially-shipped']);

/** The records that publish a notice: one, unless it lists very many copies. */
export function eventsFor(request: Request, notice: Notice, epoch: number): OutboundEvent[] {
  // A refusal may go to another team that happened on the same request id. It learns nothing of this request.
  const own = request.state !== 'unknown' && notice.source === request.terms.source;
  const aboutState = notice.type === notice.state;
  const pieces = split(WITH_LINES.has(notice.type) ? visibleLines(request) : [], aboutState ? packagesOf(request) : []);
  const metadata = own ? Object.fromEntries(request.terms.metadata.map(({ key, value }) => [key, value])) : {};
  // Versions go back when a backup is restored. The epoch keeps ids apart.
  const id = `${request._id}/${epoch}.${notice.version}`;
  return pieces.map(({ lines, packages }, index) => ({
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
    metadata,
    part: index + 1,
    parts: pieces.length,
  }));
}

export function packagesOf({ parts }: Request): EventPackage[] {
  return parts.flatMap(({ status, packageId, orderId, tracking }) =>
    packageId && status !== 'released' ? [withTracking({ packageId, orderId }, tracking)] : [],
  );
}

function withTracking(
  { packageId, orderId }: Pick<EventPackage, 'packageId' | 'orderId'>,
  shipments: Tracking[],
): EventPackage {
  return { packageId, orderId, trackingNumbers: shipments.map(({ trackingNumber }) => trackingNumber), shipments };
}

function weigh(item: EventLine | EventPackage): number {
  if ('packageId' in item) return 4 + 6 * item.shipments.length;
  return 1 + item.sns.length + 4 * (item.shortage?.refusedSns.length ?? 0);
}

function split(lines: EventLine[], packages: EventPackage[]): Pick<OutboundEvent, 'lines' | 'packages'>[] {
  if (sumOf(lines, weigh) + sumOf(packages, weigh) <= UNITS_PER_PART) return [{ lines, packages }];
  const items = [...lines.flatMap(splitLine), ...packages.flatMap(splitPackage)];
  return chunked(items, UNITS_PER_PART, weigh).map((chunk) => ({
    lines: chunk.filter((item) => 'isbn' in item),
    packages: chunk.filter((item) => 'packageId' in item),
  }));
}

function splitLine(line: EventLine): EventLine[] {
  const { shortage } = line;
  const sns = chunked(line.sns, ITEMS_PER_PIECE);
  const refused = chunked(shortage?.refusedSns ?? [], ITEMS_PER_PIECE);
  return Array.from({ length: Math.max(1, sns.length, refused.length) }, (_, index) => ({
    ...line,
    sns: sns[index] ?? [],
    shortage: shortage && { ...shortage, refusedSns: refused[index] ?? [] },
  }));
}

function splitPackage(item: EventPackage): EventPackage[] {
  const pieces = chunked(item.shipments, ITEMS_PER_PIECE);
  return pieces.length > 1 ? pieces.map((shipments) => withTracking(item, shipments)) : [item];
}
