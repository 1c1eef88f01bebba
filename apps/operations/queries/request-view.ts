import type { Db } from 'mongodb';
import { visibleLines } from '../../../processors/requests/rules/copies.js';
import { packagesOf } from '../../../processors/requests/rules/events.js';
import { isAtRest, type Request } from '../../../processors/requests/request.js';

export type RequestView = ReturnType<typeof viewOf>;

export const iso = (time: number) => new Date(time).toISOString();
const isoOrNull = (time: number | null) => (time === null ? null : iso(time));

export function requestCollection(db: Db) {
  return db.collection<Request>('requests');
}

export async function findRequest(db: Db, requestId: string): Promise<RequestView | null> {
  const request = await requestCollection(db).findOne({ _id: requestId });
  return request && viewOf(request);
}

/** A request as `outbound show` and the HTTP API give it. It is public: fields may be added, never changed. */
export function viewOf(request: Request) {
  const { _id: requestId, state, attempt, version, terms, announcement, parts } = request;
  const known = state !== 'unknown';
  return {
    requestId,
    state,
    attempt,
    lines: visibleLines(request),
    reason: announcement?.reason ?? null,
    detail: announcement?.detail ?? null,
    atRest: isAtRest(request),
    version,
    since: iso(request.since),
    expiresAt: state === 'reserved' || state === 'backordered' ? isoOrNull(request.deadline) : null,
    source: terms.source,
    businessType: known ? terms.businessType : null,
    fill: known ? terms.fill : null,
    warehouse: known ? terms.warehouse : null,
    metadata: Object.fromEntries(terms.metadata.map(({ key, value }) => [key, value])),
    packages: packagesOf(request),
    missingSns: parts.flatMap((part) => part.missing),
    waitingCommands: request.intents.map(({ command }) => ({
      command: command.kind.toLowerCase(),
      attempt: command.attempt,
      commandId: command.commandId,
    })),
    timeline: request.timeline.map((notice) => ({ ...notice, at: iso(notice.at) })),
    compensations: request.compensations.map((entry) => ({
      ...entry,
      at: iso(entry.at),
      finishedAt: isoOrNull(entry.finishedAt),
    })),
  };
}
