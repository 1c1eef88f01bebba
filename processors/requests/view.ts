import { sumOf } from '../../src/collections.js';
import type { Paused } from '../../src/contract/types.js';
import { iso, isoOrNull } from '../../src/time.js';
import { awaitedBy, isAtRest, type Request, type RequestLine } from './request.js';
import { allowedCommands, waitingIn } from './rules/allowed.js';
import { cancelledCopies, leadOf, visibleLines } from './rules/copies.js';
import { deadlineOf } from './rules/deadlines.js';
import { packagesOf } from './rules/events.js';
import { attemptMeant } from './rules/judgement.js';

export type RequestView = ReturnType<typeof viewOf>;
export type RequestSummary = ReturnType<typeof summaryOf>;

/** A request as a list gives it. It is public, as the view is. */
export function summaryOf(request: Request) {
  const { _id: requestId, state, attempt, version, terms, announcement } = request;
  const known = state !== 'unknown';
  return {
    requestId,
    state,
    attempt,
    quantity: sumOf(request.lines, (line) => line.quantity),
    reason: announcement?.reason ?? null,
    detail: announcement?.detail ?? null,
    atRest: isAtRest(request),
    version,
    startedAt: iso(request.startedAt),
    since: iso(request.since),
    expiresAt: state === 'reserved' || state === 'backordered' ? isoOrNull(deadlineOf(request)) : null,
    source: terms.source,
    businessType: known ? terms.businessType : null,
    fill: known ? terms.fill : null,
    warehouse: known ? leadOf(request.lines, terms) : null,
    warehouses: terms.warehouses,
    split: terms.split,
    shipAvailable: terms.shipAvailable ?? false,
    express: request.express,
    paused: pausedView(request.paused),
    erasedAt: isoOrNull(request.erasedAt),
    metadata: Object.fromEntries(terms.metadata.map(({ key, value }) => [key, value])),
    shipping: request.shipping && { carrier: request.shipping.carrier, service: request.shipping.service },
    packages: packagesOf(request),
  };
}

/** A request as `outbound show` and the HTTP API give it. It is public: fields may be added, never changed. */
export function viewOf(request: Request) {
  const { parts } = request;
  return {
    ...summaryOf(request),
    lines: visibleLines({ ...request, lines: request.lines.concat(takenSoFar(request)) }),
    missingSns: parts.flatMap((part) => part.missing),
    cancelledSns: cancelledCopies(request),
    tries: request.tries,
    waitsFor: awaitedBy(request),
    allows: allowedCommands(request),
    waitingCommands: waitingIn(request).map((command) => ({
      command: command.kind.toLowerCase(),
      attempt: attemptMeant(command, request),
      commandId: command.commandId,
    })),
    timeline: request.timeline.map((notice) => ({
      ...notice,
      at: iso(notice.at),
      actor: notice.actor ?? null,
      paused: pausedView(notice.paused),
      exchanges: notice.exchanges ?? [],
      sns: notice.sns ?? [],
      parcel: notice.parcel ?? null,
    })),
    compensations: request.compensations.map((entry) => ({
      ...entry,
      at: iso(entry.at),
      finishedAt: isoOrNull(entry.finishedAt),
    })),
  };
}

/** What an amend is getting is not the request's until the amend applies. */
function takenSoFar({ acquisition, change }: Request): RequestLine[] {
  const taken = change ? [] : (acquisition?.lines.filter(({ sns }) => sns.length > 0) ?? []);
  return taken.map((line) => ({ ...line, quantity: 0, shortage: null }));
}

const pausedView = (paused?: Paused | null) => (paused ? { since: iso(paused.since), reason: paused.reason } : null);
