// What the relay and PostgreSQL behind Kafka publish: the same records as the service.
import type { EventLine, LogRow, OutboundEvent } from '../../src/contract/types.js';

/** The collection of the relay's requests. */
export const RELAYED = 'relayed';

type Origin = Pick<LogRow, 'warehouse' | 'grade'>;

interface ReservedLine extends Pick<EventLine, 'isbn' | 'quantity' | 'sns'> {
  grades?: EventLine['grades'];
  /** One for each SN. */
  origins?: Origin[];
}

export interface Reserved {
  requestId: string;
  lines: ReservedLine[];
}

export function logRowFor(requestId: string, sn: string, isbn: string, at: number, origin?: Origin): LogRow {
  return {
    logId: `${sn}/1`,
    sn,
    isbn,
    sequence: 1,
    at,
    movement: 'reserved',
    status: 'held',
    warehouse: origin?.warehouse ?? 'main',
    condition: 'good',
    supplier: null,
    requestId,
    attempt: 1,
    businessType: 'purchase',
    source: null,
    packageId: null,
    trackingNumber: null,
    carrier: null,
    grade: origin?.grade ?? null,
    exchangedWith: null,
    operationId: null,
    reason: null,
    receivedAt: 0,
  };
}

export function eventFor({ requestId, lines }: Reserved, at: number): OutboundEvent {
  const state = lines.some(({ sns }) => sns.length > 0) ? 'reserved' : 'rejected';
  return {
    eventId: `${requestId}/1.1.1`,
    requestId,
    version: 1,
    type: state,
    state,
    attempt: 1,
    at,
    source: null,
    businessType: 'purchase',
    command: null,
    commandId: null,
    reason: state === 'reserved' ? null : 'out-of-stock',
    detail: null,
    lines: lines.map(({ isbn, quantity, sns, grades = [] }) => ({ isbn, quantity, sns, shortage: null, grades })),
    packages: [],
    exchanges: [],
    sns: [],
    cancelledSns: [],
    paused: null,
    inReplyTo: null,
    traceparent: null,
    metadata: {},
    part: 1,
    parts: 1,
  };
}
